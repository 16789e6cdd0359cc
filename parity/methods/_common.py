"""Declarations that methods of every kind share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from parity.quantities import Columns, Quantity, Table
from reports.evidence import Basis
from tausurv.core.result import Result

ROWS = Table((), {"n": Quantity(), "n_dropped": Quantity()})


def rows(result: Result) -> dict[str, int]:
    """The table that `ROWS` declares. In R it is `rows_used(n)`."""
    return {"n": result.n, "n_dropped": result.n_dropped}


def covariance(tolerance: float, basis: Basis = "r") -> Table:
    """Each element is judged against the product of its two standard errors."""

    def scale(table: Columns) -> Any:
        std_err = np.sqrt(np.abs(table["value"][:: round(np.sqrt(len(table["value"]))) + 1]))
        return np.outer(std_err, std_err).ravel()

    return Table(("row", "column"), {"value": Quantity(tolerance, scale, basis)})


def matrix_table(matrix: Any, names: Sequence[str]) -> dict[str, Any]:
    """The table that `covariance` declares. R has a helper of the same name."""
    labels = np.array(names, dtype=object)
    return {"row": labels.repeat(len(names)), "column": np.tile(labels, len(names)), "value": np.ravel(matrix)}
