"""Who is at risk when."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.data.columns import Factor
from tausurv.data.surv import Outcome
from tausurv.risksets.ordering import merge_near_ties, partition, regroup, sort_with_order

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True, eq=False)
class RiskSets:
    """Rows sorted by stratum and time, and cut into slots: one slot per distinct exit time in a stratum.

    A row is at risk from its `entry` slot to its `exit` slot, both included. Without delayed entry, it is at risk from
    its stratum's first slot. Arrays over rows are in sorted order, and none is shared with the user's data.
    """

    order: Ints
    """The data's row at each sorted position."""
    status: Ints
    weight: Floats | None
    start: Floats | None
    entry: Ints | None
    time: Floats
    """Each slot's time."""
    first: Ints
    """Slot j's rows are those from first[j] up to first[j + 1]."""
    bounds: Ints
    """Stratum s's slots are those from bounds[s] up to bounds[s + 1]."""

    @cached_property
    def exit(self) -> Ints:
        return np.repeat(np.arange(len(self.time)), np.diff(self.first))

    @cached_property
    def entering(self) -> tuple[Ints, Ints] | None:
        """With delayed entry: the rows by entry slot, and where each slot's entrants start and end among them."""
        return None if self.entry is None else partition(self.entry, len(self.time))

    @cached_property
    def stratum(self) -> Ints:
        """Each row's stratum."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.first[self.bounds]))

    def at_risk(self, times: Floats) -> Floats:
        """The weight with start < t ≤ stop at each of some increasing times, in a row per stratum."""
        width = len(times) + 1
        row = self.stratum * width
        enters = row if self.start is None else row + np.searchsorted(times, self.start, "right")
        leaves = row + np.searchsorted(times, self.time, "right")[self.exit]

        def running(weight: Floats | None) -> Floats:
            size = (len(self.bounds) - 1) * width
            change = np.bincount(leaves, weight, size) - np.bincount(enters, weight, size)
            return np.cumsum(change.reshape(-1, width)[:, :0:-1], axis=1, dtype=float)[:, ::-1]

        if self.weight is None:
            return running(None)
        return np.where(running(np.sign(self.weight)) > 0, running(self.weight), 0.0)  # empty is 0, not rounding error

    def unsort(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """Values over sorted rows, back in the data's order."""
        result = np.empty_like(values)
        result[self.order] = values
        return result


def risk_sets(
    outcome: Outcome, strata: Factor | None = None, weights: Floats | None = None, *, merge: bool = True
) -> RiskSets:
    """Sort the rows, after merging near ties over all strata as R's survival does. Every stratum must have a row."""
    n, delayed = len(outcome.time), outcome.start is not None
    # Entries are sorted together with exits, as the rows from n on.
    times, order = sort_with_order(outcome.time if outcome.start is None else np.append(outcome.time, outcome.start))
    if merge:
        merge_near_ties(times)
    bounds = np.array([0, len(order)])
    if strata is not None:
        codes = np.tile(strata.values, 2) if delayed else strata.values
        times, order, bounds = regroup(codes, len(strata.levels), times, order)
    first, entry, start = np.empty(n + 1, np.int64), np.empty(n * delayed, np.int64), np.empty(n * delayed)
    slots = _cut(times, order, n, bounds, first, entry, start)
    order = order[:n].copy() if delayed else order
    weight = None if weights is None else weights.take(order)
    starts, entries = (start.take(order), entry.take(order)) if delayed else (None, None)
    times = times[:slots] if 4 * slots > 3 * len(times) else times[:slots].copy()  # a view keeps the whole alive
    sets = RiskSets(order, outcome.status.take(order), weight, starts, entries, times, first[: slots + 1], bounds)
    if sets.entry is not None and (empty := int((sets.entry > sets.exit).sum())):
        raise InputError(f"In {empty} rows, start and stop differ only by rounding error. Correct or drop those rows.")
    return sets


@kernel
def _cut(times: Floats, order: Ints, n: int, bounds: Ints, first: Ints, entry: Ints, start: Floats) -> int:
    """Find the slots. In place, `times` becomes the slots' times, `order` the exits and `bounds` a count of slots."""
    slots = rows = begin = 0
    for stratum in range(1, len(bounds)):
        end, last_exit = bounds[stratum], -np.inf
        opens = begin  # the next position at which an exit may follow the entries seen so far
        for i in range(begin, end):
            time, row = times[np.uint64(i)], order[np.uint64(i)]
            if row < n:
                times[np.uint64(slots)], first[np.uint64(slots)], order[np.uint64(rows)] = time, rows, row
                slots += int(time != last_exit)
                rows, last_exit = rows + 1, time
                continue
            # A row is not at risk at its own start, so it skips the slot of a tied exit that is still to come.
            opens = max(opens, i)
            while opens < end and order[opens] >= n:
                opens += 1
            tied_exit = time != last_exit and opens < end and times[opens] == time
            entry[row - n], start[row - n] = slots + tied_exit, time
        begin, bounds[stratum] = end, slots
    first[slots] = rows
    return slots
