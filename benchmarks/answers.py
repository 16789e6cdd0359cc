"""The few numbers that each side reads from its result, and what the tasks of several modules share."""

from bisect import bisect_right
from typing import Any

import numpy as np

from benchmarks.task import Late
from benchmarks.workload import Workload

ts = Late("tausurv")
TIMES, R_TIMES = [200.0, 400.0, 800.0], "c(200, 400, 800)"
PLAIN, BY_ARM, BY_GROUP = (f"Surv(time, status) ~ {right}" for right in ("1", "arm", "group"))
CAUSES, CAUSES_BY_GROUP = (f"Surv(time, cause) ~ {right}" for right in ("1", "group"))
R_COX = "f <- coxph(Surv(time, status) ~ {covariates}, d, model = TRUE, x = TRUE)"
R_WEIBULL = "f <- survreg(Surv(time, status) ~ {covariates}, d, model = TRUE, x = TRUE)"
ONLY_SMALL = {"R": 1_000}
"""For R where it is quadratic, or where a faster peer stands for it on more rows."""


def cox(d: Workload) -> Any:
    return ts.cox(f"Surv(time, status) ~ {d.covariates}", d.frame)


def weibull(d: Workload) -> Any:
    return ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame)


def read(table: Any, *columns: str) -> list[Any]:
    return [table[column].to_numpy() for column in columns or ("estimate", "std_err")]


def sums(table: Any, *columns: str) -> list[float]:
    return [np.nansum(column) for column in read(table, *columns)]


def squares(values: Any) -> list[Any]:
    """Each column's sum of squares, which does not depend on the order of the rows."""
    values = np.asarray(values, float)
    return [np.einsum("i...,i...->...", values, values)]


def at_middle(time: Any, *columns: Any) -> list[float]:
    """A curve's values at time 800."""
    return [column[bisect_right(time, 800) - 1] for column in columns]


def our_curve(fit: Any) -> list[float]:
    return at_middle(fit.counts.time, fit.estimate, fit.std_err)


def our_fit(fit: Any) -> list[Any]:
    return [fit.coef.to_numpy(), fit.std_err.to_numpy()]


def shown(result: Any, *names: str) -> Any:
    """The result, once it has been printed and the properties of these names have been read."""
    for name in names:
        getattr(result, name)
    repr(result)
    return result
