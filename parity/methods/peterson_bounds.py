"""Peterson's bounds against their definition, with the life table and Kaplan-Meier from `survfit`."""

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._censoring import DEFINED, read_bounds
from parity.methods._curves import curve_tables
from parity.quantities import Quantity, Table
from parity.tolerances import CLOSED_FORM


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    return curve_tables("Survival", settings, {"estimate": Quantity(CLOSED_FORM), "lower": DEFINED, "upper": DEFINED})


METHOD = Method(ts.peterson_bounds, "Peterson's bounds", declare, read_bounds, {"times": None})
