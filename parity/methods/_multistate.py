"""The Python side of `_multistate.R`, which competing risks and multi-state curves share."""

from dataclasses import replace
from typing import Any

import numpy as np

from parity.method import Settings
from parity.methods._curves import curve_tables
from parity.quantities import Columns, Quantity, Table, column
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis

EXTRAS = {"times": None, "tau": None}
LIMIT = Quantity(CLOSED_FORM, column("estimate"), "derived")


def state_tables(title: str, settings: Settings, key: str, basis: Basis = "r") -> dict[str, Table]:
    """`basis` is that of the standard errors. At requested times, the script counts those at risk from the rows."""
    limit = replace(LIMIT, basis="definition") if basis == "definition" else LIMIT
    values = {"estimate": Quantity(CLOSED_FORM), "std_err": Quantity(CLOSED_FORM, basis=basis)}
    tables = curve_tables(title, settings, values | {"lower": limit, "upper": limit}, key)
    if "at" in tables:
        quantities = {
            name: replace(each, basis="definition" if name == "n_risk" or each.basis == "definition" else "derived")
            for name, each in tables["at"].quantities.items()
        }
        tables["at"] = replace(tables["at"], quantities=quantities)
    return tables


def time_table(key: str) -> Table:
    """Restricted mean times in states."""

    def horizon_if_zero(table: Columns) -> Any:
        # The influences of a time that is certain cancel, and leave rounding error of the horizon's size.
        return np.where(table["std_err"] < 1e-14 * np.abs(table["tau"]), np.abs(table["tau"]), 0.0)

    values = {"estimate": Quantity(CLOSED_FORM), "std_err": Quantity(CLOSED_FORM, horizon_if_zero)}
    return Table(("group", key, "tau"), values | {"lower": LIMIT, "upper": LIMIT}, show=True)
