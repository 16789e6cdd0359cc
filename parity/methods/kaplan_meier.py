"""Kaplan-Meier against `survfit`."""

from dataclasses import replace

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
    tables = survival_tables("Survival", analysis, settings, values)
    # R has no option for SAS's rules, so the script applies them to R's values.
    for name, by_rule in (("quantile", settings["quantile_rule"] == "sas"), ("at", settings["past_end"] == "missing")):
        if by_rule and name in tables:
            quantities = tables[name].quantities
            derived = {key: replace(quantities[key], basis="derived") for key in values if key in quantities}
            tables[name] = replace(tables[name], quantities={**quantities, **derived})
    return tables


METHOD = Method(ts.kaplan_meier, "Kaplan-Meier", declare, read_survival, EXTRAS, known=KNOWN)
