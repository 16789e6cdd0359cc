"""Kaplan-Meier against `survfit`."""

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._survfit import EXTRAS, KNOWN, read_survival, survival_tables
from parity.quantities import Quantity, Table, column
from parity.tolerances import CLOSED_FORM


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value = Quantity(CLOSED_FORM)
    # On these two scales the lower limit is a difference, which can cancel.
    lower = Quantity(CLOSED_FORM, column("estimate")) if settings["conf_type"] in ("plain", "arcsin") else value
    values = {"estimate": value, "std_err": value, "lower": lower, "upper": value}
    return survival_tables("Survival", analysis, settings, values)


METHOD = Method(ts.kaplan_meier, "Kaplan-Meier", declare, read_survival, EXTRAS, known=KNOWN)
