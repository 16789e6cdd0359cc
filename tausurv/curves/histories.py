"""Subjects' rows read as paths through states, and checked."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Bools, Ints
from tausurv.core.errors import InputError, warn
from tausurv.curves.life_table import LifeTable, previous_rows
from tausurv.data.columns import as_factor

ENTRY_STATE = "(s0)"


@dataclass(frozen=True, eq=False)
class Histories:
    """Arrays are over the risk sets' sorted rows."""

    states: tuple[str, ...]
    """Those that only `istate` names, and then the status's, as in R."""
    origin: Ints
    target: Ints
    """A row that ends without an event has its origin here."""
    previous: Ints
    """The subject's row before this one, or −1."""


def read_histories(table: LifeTable) -> Histories:
    """Find each row's state. Refuses overlaps, gaps, and an `istate` that the subject's earlier rows contradict."""
    frame, sets, causes = table.frame, table.sets, table.frame.outcome.causes
    given = as_factor(frame.extras["istate"]) if "istate" in frame.extras else None
    states = (*(state for state in (given.levels if given else [ENTRY_STATE]) if state not in causes), *causes)
    origin = given.with_levels(states).values[sets.order].astype(np.int64) if given else np.zeros(frame.n, np.int64)
    happened, reached = sets.status > 0, sets.status.astype(np.int64) + (len(states) - len(causes) - 1)
    previous = np.full(frame.n, -1)

    if (subject := frame.codes("id")) is not None:
        previous = previous_rows(sets, subject)
        follows, start, stopped = previous >= 0, -np.inf if sets.start is None else sets.start, sets.stop.take(previous)
        cure = "Give (start, stop] rows that do not overlap; for related subjects, use cluster and not id."
        refuse(table, follows & (start < stopped), "overlaps the subject's previous row", cure)
        cure = "Fill the gap, or give what follows it another id, with its istate."
        cure += " Rows dropped for missing values leave gaps too." * (frame.complete is not None)
        refuse(table, follows & (start > stopped), "starts after a gap in the subject's follow-up", cure)

        # A row's state was set by the subject's last event, or else by its first row. Each round doubles the reach.
        after_event = follows & happened.take(previous)
        state, source = np.where(after_event, reached.take(previous), origin), np.arange(frame.n)
        waiting = np.flatnonzero(inherits := follows & ~after_event)
        source[waiting] = previous[waiting]
        while len(waiting := waiting[inherits[source[waiting]]]):
            source[waiting] = source[source[waiting]]
        current = state.take(source)
        if given:
            cure = "A subject changes state only by an event. Correct istate or the status."
            refuse(table, current != origin, "has an istate other than the one in which the subject then was", cure)
        origin = current
        units = frame.units if frame.clustered else None
        if units is not None and ((units := units[sets.order]) != units[previous])[follows].any():
            warn("Some subjects have rows in several clusters, although clusters are taken to be independent.")
    return Histories(states, origin, np.where(happened, reached, origin), previous)


def refuse(table: LifeTable, faulty: Bools, fault: str, cure: str) -> None:
    """Refuse the data if any sorted row is marked. The message points at a row by its position, never by its id."""
    if faulty.any():
        rows = table.frame.position[table.sets.order[faulty]]
        others = f", as do {len(rows) - 1:,} more" * (len(rows) > 1)
        raise InputError(f"The row at position {rows.min()} (from 0) {fault}{others}. {cure}")
