"""Subjects' rows read as paths through states, and checked."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Bools, Ints
from tausurv.core.errors import InputError, warn
from tausurv.curves.life_table import LifeTable
from tausurv.data.columns import as_factor
from tausurv.risksets.ordering import partition, sort_with_order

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
        stop = sets.time[sets.exit]
        by_time = sort_with_order(stop)[1]
        by_subject, bounds = partition(subject[sets.order][by_time], int(subject.max()) + 1)
        path, place = by_time[by_subject], np.arange(frame.n)
        opens = np.isin(place, bounds, kind="table")
        previous[path] = np.where(opens, -1, np.roll(path, 1))
        follows, start = previous >= 0, -np.inf if sets.start is None else sets.start
        cure = "Give (start, stop] rows that do not overlap; for related subjects, use cluster and not id."
        refuse(table, follows & (start < stop[previous]), "overlaps the subject's previous row", cure)
        cure = "Fill the gap, or give what follows it another id, with its istate."
        cure += " Rows dropped for missing values leave gaps too." * (frame.complete is not None)
        refuse(table, follows & (start > stop[previous]), "starts after a gap in the subject's follow-up", cure)

        # A row's state was set by the subject's last event, or else by its first row.
        after_event = follows & happened[previous]
        state = np.where(after_event, reached[previous], origin)[path]
        current = np.empty_like(origin)
        current[path] = state[np.maximum.accumulate(np.where(opens | after_event[path], place, 0))]
        if given:
            cure = "A subject changes state only by an event. Correct istate or the status."
            refuse(table, current != origin, "has an istate other than the one in which the subject then was", cure)
        origin = current
        units = frame.units
        if units is not None and (units[sets.order] != units[sets.order[previous]])[follows].any():
            warn("Some subjects have rows in several clusters, although clusters are taken to be independent.")
    return Histories(states, origin, np.where(happened, reached, origin), previous)


def refuse(table: LifeTable, faulty: Bools, fault: str, cure: str) -> None:
    """Refuse the data if any sorted row is marked. The message points at a row by its position, never by its id."""
    if faulty.any():
        rows = table.frame.position[table.sets.order[faulty]]
        others = f", as do {len(rows) - 1:,} more" * (len(rows) > 1)
        raise InputError(f"The row at position {rows.min()} (from 0) {fault}{others}. {cure}")
