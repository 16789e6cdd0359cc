"""The Python side of `_survfit.R`, which Kaplan-Meier and Nelson-Aalen share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parity.analysis import Analysis
from parity.known import Known
from parity.method import Settings
from parity.methods._curves import curve_tables, read_curve
from parity.quantities import Output, Quantity, Table
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.curves.curve import QUARTILES, SurvivalCurve

EXTRAS = {"times": None, "probs": QUARTILES}


def _counts_later_entrants(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's value is that of its table's next row, and ours is the count that R's script made from the rows."""
    if "at_risk" not in theirs.tables:
        return False
    curve, at = theirs.tables["curve"], theirs.tables["at"]
    following = [
        curve["n_risk"][(curve["group"] == g) & (curve["time"] >= t)]
        for g, t in zip(at["group"], at["time"], strict=True)
    ]
    as_described = np.allclose(at["n_risk"], [later[0] if len(later) else 0 for later in following], CLOSED_FORM, 0)
    return as_described and np.allclose(ours.tables["at"]["n_risk"], theirs.tables["at_risk"]["n_risk"], CLOSED_FORM, 0)


LATER_ENTRANTS = Known(
    KnownDifference(
        id="at-risk-between-exits",
        title="R counts subjects as at risk before they enter",
        condition="(start, stop] rows, at a requested time at which no row ends, if a row starts before the next ends.",
        cause="summary.survfit reports the number at risk at the next time in its table, so it includes those who "
        "enter in between. tausurv counts the rows with start < t ≤ stop. The curve is not affected.",
        proof="The R script counts those rows itself, as at_risk.n_risk, and tausurv matches that count. For the rows "
        "(0, 2] and (1, 3] at time 0.5, R reports 2 at risk, although the second has not entered.",
    ),
    ("at.n_risk",),
    _counts_later_entrants,
)


def _loses_events(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's one call has fewer events than we do. Its calls per group are compared with ours as the main tables."""
    lost = ours.tables["one_call"]["n_event"] - theirs.tables["one_call"]["n_event"]
    return len(lost) > 1 and bool(lost.min() > -CLOSED_FORM * ours.tables["one_call"]["n_event"].max())


LOST_EVENTS = Known(
    KnownDifference(
        id="lost-events",
        title="survfit loses events when it has both id and groups",
        condition="(start, stop] rows with id and two groups or more, where follow-up goes on after an event.",
        cause="In one call for several groups, survfit leaves the times of such events out of its table, and the "
        "events with them, so its curves are too high. It keeps them when it is called for one group at a time.",
        proof="The curves here are compared with R's calls for one group at a time, and agree. On the cgd data, "
        "survfit(Surv(tstart, tstop, status) ~ treat, cgd, id = id) counts fewer events than the 76 in the data.",
    ),
    ("one_call.n_event",),
    _loses_events,
)
KNOWN = (LATER_ENTRANTS, LOST_EVENTS)


def survival_tables(
    title: str, analysis: Analysis, settings: Settings, values: Mapping[str, Quantity]
) -> dict[str, Table]:
    """The tables of `_survfit.R`."""
    tables = curve_tables(title, settings, values)
    if "at" in tables and analysis.delayed:
        count = Quantity(tables["at"].quantities["n_risk"].tolerance, basis="definition")
        tables["at_risk"] = Table(("group", "time"), {"n_risk": count})
    if settings["id"] and analysis.delayed:
        tables["one_call"] = Table(("group",), {"n_event": tables["curve"].quantities["n_event"]}, show=True)
    return tables


def read_survival(fit: SurvivalCurve, settings: Settings) -> dict[str, Any]:
    tables = read_curve(fit, settings)
    if "at" in tables and fit.delayed:
        tables["at_risk"] = tables["at"][["group", "time", "n_risk"]]
    if settings["id"] and fit.delayed:
        tables["one_call"] = tables["curve"].groupby("group", observed=True, as_index=False)["n_event"].sum()
    return tables
