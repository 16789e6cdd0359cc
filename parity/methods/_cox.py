"""What the Cox and cause-specific Cox methods share. The R side is `_cox_coefficients.R`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parity.method import Settings
from parity.methods._regression import read_regression, regression_tables
from parity.quantities import Quantity, Table, one
from parity.tolerances import FIT
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.models.regression import Regression


def fit_tables() -> dict[str, Table]:
    fit = dict.fromkeys(("loglik", "loglik_null", "aic"), Quantity(FIT, one))
    return regression_tables("hazard_ratio", FIT) | {"fit": Table((), fit | {"df": Quantity(), "n_events": Quantity()})}


def read_fit(fit: Regression) -> dict[str, Any]:
    summary = {name: getattr(fit, name) for name in ("loglik", "loglik_null", "aic", "df", "n_events")}
    return read_regression(fit) | {"fit": summary}


def chosen_rows(position: Ints) -> Ints:
    """The rows whose curves are compared: the first, middle and last of those used."""
    return np.unique(position[[0, (len(position) - 1) // 2, -1]])


def chosen_times(event_times: Floats, settings: Settings) -> Floats:
    """The option `times`, or else the first and last event times and two between."""
    if settings["times"] is not None:
        return np.unique(options.vector("times", settings["times"]))
    times = np.unique(event_times)
    return np.unique(times[((len(times) - 1) * np.array([0, 0.25, 0.5, 1])).astype(int)])


def empty_tables(declared: Mapping[str, Table]) -> dict[str, Any]:
    """Tables without rows, for what a fit cannot give. R must have none either."""
    return {name: {each: np.empty(0) for each in (*table.keys, *table.quantities)} for name, table in declared.items()}
