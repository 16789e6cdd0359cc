"""Aalen-Johansen against `cuminc`, with the life table from `survfit`."""

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._curves import curve_tables, read_curve
from parity.quantities import Quantity, Table, column
from parity.tolerances import CLOSED_FORM


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value, limit = Quantity(CLOSED_FORM), Quantity(CLOSED_FORM, column("estimate"), "derived")
    values = {"estimate": value, "std_err": value, "lower": limit, "upper": limit}
    return curve_tables("Cumulative incidence", settings, values, "cause")


METHOD = Method(ts.aalen_johansen, "Aalen-Johansen", declare, read_curve, {"times": None})
