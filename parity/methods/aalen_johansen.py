"""Aalen-Johansen against `cuminc` for Aalen's variance, and against multi-state `survfit` for the rest."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._curves import grouped, read_curve
from parity.methods._multistate import EXTRAS, state_tables, time_table
from parity.methods._refusals import NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS
from parity.quantities import Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from tausurv.curves.aalen_johansen import AalenJohansen
from tausurv.data.terms import expand


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    beyond_cuminc = any(settings[key] for key in ("weights", "cluster", "id"))
    beyond_cuminc |= bool(expand(analysis.tree, tuple(analysis.columns)).special("cluster"))
    aalen = settings["variance"] == "aalen" or (settings["variance"] is None and not beyond_cuminc)
    tables = state_tables(
        "Cumulative incidence", settings, "cause", "definition" if aalen and analysis.delayed else "r"
    )
    difference = Quantity(CLOSED_FORM, one, "derived")  # R's is 1 minus a survival probability
    versus = {"estimate": Quantity(CLOSED_FORM), "one_minus_km": difference, "overstatement": difference}
    return tables | {"versus": Table(("group", "cause", "time"), versus), "time_lost": time_table("cause")}


def read(fit: AalenJohansen, settings: Settings) -> dict[str, Any]:
    versus = fit.versus_kaplan_meier(None if settings["times"] is None else np.unique(settings["times"]))
    return read_curve(fit, settings) | {"versus": grouped(versus), "time_lost": grouped(fit.time_lost(settings["tau"]))}


METHOD = Method(
    ts.aalen_johansen, "Aalen-Johansen", declare, read, EXTRAS, known=(NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS)
)
