"""The Python side of `_censoring.R`, which the methods for dependent censoring share."""

from dataclasses import replace
from typing import Any, cast

from parity.method import Settings
from parity.methods._curves import curve_tables, read_curve
from parity.quantities import Quantity, Table, column
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis
from tausurv.curves.curve import QUARTILES, Curve
from tausurv.sensitivity.peterson_bounds import Bounds

EXTRAS = {"times": None, "probs": QUARTILES}
DEFINED = Quantity(CLOSED_FORM, basis="definition")


def survival_tables(title: str, settings: Settings, basis: Basis, tolerance: float = CLOSED_FORM) -> dict[str, Table]:
    """`basis` is that of the estimate and its standard error, from which the script works out the rest."""
    value, further = Quantity(tolerance, basis=basis), "derived" if basis == "r" else basis
    limit = Quantity(tolerance, column("estimate"), further)
    tables = curve_tables(title, settings, {"estimate": value, "std_err": value, "lower": limit, "upper": limit})
    points = dict.fromkeys(tables["quantile"].quantities, Quantity(CLOSED_FORM, basis=further))
    return tables | {"quantile": replace(tables["quantile"], quantities=points)}


def read_bounds(fit: Bounds, settings: Settings) -> dict[str, Any]:
    """Bounds have a curve's `table` and `at`."""
    return read_curve(cast(Curve, fit), settings)
