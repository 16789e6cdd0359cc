"""Multi-state curves against `survfit`."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._common import rows
from parity.methods._curves import grouped
from parity.methods._multistate import EXTRAS, state_tables, time_table
from parity.methods._refusals import NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS
from parity.quantities import Output, Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.curves.multistate import MultiState


def _begins_at_first_event(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's default is no later than the first event that has weight, and we begin where R was told to."""
    start, curve = theirs.tables["start"], theirs.tables["curve"]
    first_event = curve["time"][curve["n_event"] > 0].min(initial=np.inf)
    return bool(ours.tables["start"]["start_time"][0] == start["start_time"][0] < start["by_default"][0] <= first_event)


LATE_START = Known(
    KnownDifference(
        id="late-start",
        title="survfit begins at the first event when subjects enter together in several states",
        condition="(start, stop] rows with istate, where all subjects enter at one time but not in one state.",
        cause="survfit begins such curves at the first event. Its mean times in state then leave out the time before "
        "that event, and its initial distribution leaves out anyone censored before it. tausurv begins at entry.",
        proof="With start.time set to the time of entry, R agrees on every value here. Without it, R's mean times in "
        "state add up to less than the time from entry to tau.",
    ),
    ("start.by_default",),
    _begins_at_first_event,
)


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tables = state_tables("State probability", settings, "state")
    limit = Quantity(
        CLOSED_FORM, one, "derived"
    )  # the script takes the logarithm of a probability, which may be near 1
    intensity = {name: each for name, each in tables["curve"].quantities.items() if name != "n_censor"}
    return tables | {
        "intensity": Table(
            ("group", "from", "to", "time"),
            intensity | {"lower": limit, "upper": limit},
            recomputed=tables["curve"].recomputed,
        ),
        "transitions": Table(("from", "to"), {"n": Quantity()}, show=True),
        "start": Table((), {"start_time": Quantity(), "by_default": Quantity()}),
        "time_in_state": time_table("state"),
    }


def read(fit: MultiState, settings: Settings) -> dict[str, Any]:
    tables = {
        "curve": fit.table,
        "intensity": fit.cumulative_intensity(),
        "time_in_state": fit.time_in_state(settings["tau"]),
    }
    if settings["times"] is not None:
        tables["at"] = fit.at(np.unique(settings["times"]))
    start = dict.fromkeys(("start_time", "by_default"), fit.start_time)
    others = {"transitions": fit.transitions, "start": start, "rows": rows(fit)}
    return {name: grouped(table) for name, table in tables.items()} | others


METHOD = Method(
    ts.multistate,
    "Multi-state",
    declare,
    read,
    EXTRAS,
    known=(NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS, LATE_START),
)
