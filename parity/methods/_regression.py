"""What the methods of regression models share."""

from typing import Any

import numpy as np

from parity.methods._common import ROWS, covariance, matrix_table, rows
from parity.quantities import Columns, Quantity, Scale, Table, column, one
from tausurv.models.regression import Regression


def regression_tables(ratio: str, tolerance: float) -> dict[str, Table]:
    """A coefficient near zero is judged against its standard error."""
    coefficient = Quantity(tolerance, column("std_err"))
    quantities = {
        "estimate": coefficient,
        "std_err": Quantity(tolerance),
        "statistic": Quantity(tolerance, one),
        "p_value": Quantity(tolerance, p_value=True),
        "lower": coefficient,
        "upper": coefficient,
    }
    quantities |= {
        name: Quantity(tolerance, _exponential(name)) for name in (ratio, f"{ratio}_lower", f"{ratio}_upper")
    }
    return {"coefficients": Table(("term",), quantities, show=True), "vcov": covariance(tolerance), "rows": ROWS}


def read_regression(fit: Regression) -> dict[str, Any]:
    """An infinite coefficient's value only says where iteration stopped. So each side reports which of its
    coefficients it found infinite, and in which direction, with the rest of those rows missing."""
    infinite = fit.solution.infinite[: len(fit.names)]
    table, vcov = fit.table, fit.vcov.to_numpy(copy=True)
    direction = np.copysign(np.inf, table["estimate"].to_numpy()[infinite])
    table.loc[infinite, table.columns[1:]] = np.nan
    table.loc[infinite, "estimate"] = direction
    vcov[infinite] = vcov[:, infinite] = np.nan
    return {"coefficients": table, "vcov": matrix_table(vcov, fit.names), "rows": rows(fit)}


def _exponential(name: str) -> Scale:
    """exp(x) turns an absolute error in x into a relative one."""

    def scale(table: Columns) -> Any:
        return table[name] * np.maximum(np.abs(np.log(table[name])), table["std_err"])

    return scale
