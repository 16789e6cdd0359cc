"""The Python side of `_multistate.R`, which competing risks and multi-state curves share."""

from dataclasses import replace

import numpy as np

from parity.method import Settings
from parity.methods._curves import curve_tables
from parity.quantities import Columns, Quantity, Scale, Table, column
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis

EXTRAS = {"times": None, "tau": None}
LIMIT = Quantity(CLOSED_FORM, column("estimate"), "derived")


def state_tables(title: str, settings: Settings, key: str, basis: Basis = "r") -> dict[str, Table]:
    """`basis` is that of the standard errors. At requested times, the script counts those at risk from the rows.

    With weights, the script clears rounding error from the counts, and takes out events of weight 0.
    """
    limit = replace(LIMIT, basis="definition") if basis == "definition" else LIMIT
    values = {"estimate": Quantity(CLOSED_FORM), "std_err": Quantity(CLOSED_FORM, basis=basis)}
    tables = curve_tables(title, settings, values | {"lower": limit, "upper": limit}, key)
    weighted = bool(settings["weights"])
    tables["curve"] = replace(tables["curve"], recomputed=lambda theirs: weighted or _certain(theirs["curve"]))
    if "at" in tables:
        quantities = {
            name: replace(each, basis="definition" if name == "n_risk" or each.basis == "definition" else "derived")
            for name, each in tables["at"].quantities.items()
        }
        tables["at"] = replace(tables["at"], quantities=quantities)
    return tables


def _certain(curve: Columns) -> bool:
    """Whether some estimate has moved and yet has no variance. The script clears the rounding error that R leaves."""
    return bool(((curve["n_event"] > 0) & (curve["std_err"] == 0)).any())


def time_table(key: str) -> Table:
    """Restricted mean times in states. R gets a further row at the horizon, so they count as derived."""

    def horizon_if_zero(name: str) -> Scale:
        # A time that is 0 or certain comes of terms that cancel, and leave rounding error of the horizon's size.
        return lambda t: np.where(np.abs(t[name]) < 1e-14 * np.abs(t["tau"]), np.abs(t["tau"]), np.abs(t[name]))

    estimate, std_err = (Quantity(CLOSED_FORM, horizon_if_zero(name), "derived") for name in ("estimate", "std_err"))
    values = {"estimate": estimate, "std_err": std_err, "lower": estimate, "upper": estimate}
    return Table(("group", key, "tau"), values, show=True)
