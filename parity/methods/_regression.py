"""What the methods of regression models share."""

from typing import Any

import numpy as np

from parity.known import degenerate
from parity.methods._common import ROWS, covariance, matrix_table, rows
from parity.quantities import Columns, Quantity, Scale, Table, column, one
from reports.evidence import KnownDifference
from tausurv.core.arrays import Ints
from tausurv.data.columns import Factor
from tausurv.data.recipe import Rows
from tausurv.models.regression import Regression

DEGENERATE = degenerate(
    KnownDifference(
        id="degenerate-model",
        title="tausurv refuses a model that cannot be estimated, and R does not always",
        condition="The R script finds the model degenerate by a test of its own, and stops with its reason: too few "
        "events, causes or clusters, a weight that is not positive, a term that R's function does not take, or a "
        "constant or aliased column that it does not leave out.",
        cause="R then returns missing values or rounding noise, fails with an error about its own arithmetic, or never "
        "returns. tausurv names the cause.",
        proof="Without events the partial likelihood is constant, and a parametric one rises for ever. Yet coxph "
        "returns a fit, and survreg finite coefficients. aareg never returns if a column is constant.",
    )
)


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


def chosen_rows(fit: Regression) -> tuple[Rows, Ints]:
    """The rows whose curves are compared, which are the first, middle and last of those used; and their positions."""
    rows = fit.rows()
    k = np.unique([0, (rows.n - 1) // 2, rows.n - 1])
    strata = None if rows.strata is None else Factor(rows.strata.values[k], rows.strata.levels)
    offset = None if rows.offset is None else rows.offset[k]
    return Rows(rows.x[k], offset, strata, np.arange(len(k)), len(k)), rows.position[k]


def _exponential(name: str) -> Scale:
    """exp(x) turns an absolute error in x into a relative one."""

    def scale(table: Columns) -> Any:
        return table[name] * np.maximum(np.abs(np.log(table[name])), table["std_err"])

    return scale
