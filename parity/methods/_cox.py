"""What the Cox and cause-specific Cox methods share. The R side is `_cox_coefficients.R`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from parity.analysis import Analysis
from parity.known import Known
from parity.method import Settings
from parity.methods._regression import read_regression, regression_tables
from parity.quantities import Columns, Output, Quantity, Table, one
from parity.tolerances import FIT
from reports.evidence import Basis, KnownDifference
from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.models.regression import Regression

_AT_THE_START = ("fit.loglik_null", "fit.n_events", "rows.n", "rows.n_dropped", "means.mean")


def no_maximum(declared: Mapping[str, Table]) -> Known:
    """It covers what depends on where iteration stopped."""
    names = [*declared, *(f"{name}.{each}" for name, table in declared.items() for each in table.quantities)]
    description = KnownDifference(
        id="no-finite-maximum",
        title="The partial likelihood has no maximum, and the two sides stop at different places",
        condition="Both sides warn, tausurv reports an infinite coefficient, and its log-likelihood is not below R's.",
        cause="When covariates order the events perfectly, the likelihood rises for ever. R then runs out of "
        "iterations, overflows, or reports such a coefficient as aliased. Neither side's estimates mean anything.",
        proof="With times 1, 2, 3, all events, and x = 3, 2, 1, each term of the partial likelihood rises to 1 as "
        "the coefficient grows, and no finite coefficient attains that.",
    )
    return Known(description, tuple(name for name in names if name not in _AT_THE_START), _runs_away)


def _runs_away(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    infinite = np.isinf(ours.tables["coefficients"]["estimate"]).any()
    said = any("infinite" in warning or "did not converge" in warning for warning in theirs.warnings)
    lower = ours.tables["fit"]["loglik"][0] < theirs.tables["fit"]["loglik"][0] - np.sqrt(FIT)
    return bool(infinite and said and not lower)


RUNNING_SUMS = Known(
    KnownDifference(
        id="score-running-sums",
        title="R's score residuals and robust variance lose digits where hazards differ widely",
        condition="Fitted hazards that differ by a factor above 10,000, where R's values are off in the tenth digit, "
        "and by no more than 1e-13 times that factor.",
        cause="R takes a row's score residual as a difference of running sums over all event times. For a row of high "
        "risk, those sums are larger than their difference by that factor.",
        proof="The R script sums the residuals again from R's coefficients, one risk set at a time. The other tables "
        "hold those values and agree, and their basis is then definition. A test works out a robust variance of "
        "five rows to 50 digits: tausurv has 12 of them, and coxph fewer than 9.",
    ),
    ("running_sums.lost",),
    lambda analysis, ours, theirs: theirs.tables["running_sums"]["lost"][0] <= 1e-13,
)
NOTHING_LOST: dict[str, Any] = {"running_sums": {"lost": 0.0}}


def with_running_sums(tables: Mapping[str, Table]) -> dict[str, Table]:
    """The tables, and the one in which `_cox_scores.R` says whether it had to replace R's score residuals."""

    def replaced(theirs: dict[str, Columns]) -> bool:
        return bool(np.any(theirs.get("running_sums", {}).get("lost", 0)))

    marked = {name: table if name == "rows" else replace(table, recomputed=replaced) for name, table in tables.items()}
    return marked | {"running_sums": Table((), {"lost": Quantity(basis="definition")})}


def fit_tables() -> dict[str, Table]:
    fit = dict.fromkeys(("loglik", "loglik_null", "aic"), Quantity(FIT, one))
    return regression_tables("hazard_ratio", FIT) | {
        "fit": Table((), fit | {"df": Quantity(), "n_events": Quantity()}),
        "term_tests": Table(("term",), chi_square("r", "derived")),
    }


def chi_square(statistic: Basis, p_value: Basis) -> dict[str, Quantity]:
    return {
        "statistic": Quantity(FIT, one, statistic),
        "df": Quantity(),
        "p_value": Quantity(FIT, _steep_near_zero, p_value, p_value=True),
    }


def _steep_near_zero(table: Columns) -> Any:
    """On one degree of freedom, p falls as √(2s / π) from s = 0, and so magnifies the error of a small statistic."""
    statistic = np.maximum(table["statistic"], FIT)
    return np.where((table["df"] == 1) & (statistic < 1), 1 / np.sqrt(2 * np.pi * statistic), 0)


def read_fit(fit: Regression) -> dict[str, Any]:
    summary = {name: getattr(fit, name) for name in ("loglik", "loglik_null", "aic", "df", "n_events")}
    tests = fit.term_tests
    if fit.solution.infinite.any():  # they depend on where iteration stopped
        tests[["statistic", "p_value"]] = np.nan
    return read_regression(fit) | {"fit": summary, "term_tests": tests}


def chosen_times(event_times: Floats, settings: Settings) -> Floats:
    """The option `times`, or else the first and last event times and two between."""
    if settings["times"] is not None:
        return np.unique(options.vector("times", settings["times"]))
    times = np.unique(event_times)
    return np.unique(times[((len(times) - 1) * np.array([0, 0.25, 0.5, 1])).astype(int)])


def empty_tables(declared: Mapping[str, Table]) -> dict[str, Any]:
    """Tables without rows, for what a fit cannot give. R must have none either."""
    return {name: {each: np.empty(0) for each in (*table.keys, *table.quantities)} for name, table in declared.items()}
