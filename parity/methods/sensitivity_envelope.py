"""The sensitivity envelope against its definition."""

from dataclasses import replace
from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._censoring import DEFINED, read_bounds
from parity.methods._curves import curve_tables, grouped
from parity.quantities import Quantity, Table, one
from parity.tolerances import CLOSED_FORM, FIT
from tausurv.sensitivity.sensitivity_envelope import Envelope


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    bounds = dict.fromkeys(("lower", "upper", "peterson_lower", "peterson_upper"), DEFINED)
    profile = {"kendall_tau": replace(DEFINED, scale=one), "tau": DEFINED, "rmst": DEFINED, "survival": DEFINED}
    points = {
        "difference": Quantity(CLOSED_FORM, _horizon_or_one, "definition"),
        "kendall_tau": Quantity(FIT, one, "definition"),
        "tau": DEFINED,
    }
    return curve_tables("Survival", settings, {"estimate": Quantity(CLOSED_FORM)} | bounds) | {
        "rmst": Table(
            ("group",), {"tau": DEFINED, "estimate": Quantity(CLOSED_FORM, basis="derived")} | bounds, show=True
        ),
        "profile": Table(("group",), profile),
        "tipping_points": Table(("group", "estimand", "dependent_in"), points, show=True),
    }


def _horizon_or_one(table: dict[str, Any]) -> Any:
    """A difference can cancel, and is judged against the most that its two terms can be."""
    return table["tau"] ** (table["estimand"] == "rmst")


def read(fit: Envelope, settings: Settings) -> dict[str, Any]:
    tables = {"rmst": grouped(fit.rmst), "profile": grouped(fit.profile), "tipping_points": fit.tipping_points}
    return read_bounds(fit, settings) | tables


METHOD = Method(ts.sensitivity_envelope, "Sensitivity envelope", declare, read, {"times": None})
