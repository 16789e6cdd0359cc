"""Who is at risk when."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.data.columns import Factor, read_only
from tausurv.data.surv import Outcome
from tausurv.risksets.ordering import merge_near_ties, regroup, sort_with_order, unsorted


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
    entering: tuple[Ints, Ints] | None
    """With delayed entry: the rows by entry slot, and where each slot's entrants start and end among them."""
    time: Floats
    """Each slot's time."""
    first: Ints
    """Slot j's rows are those from first[j] up to first[j + 1]."""
    bounds: Ints
    """Stratum s's slots are those from bounds[s] up to bounds[s + 1]."""

    @cached_property
    def exit(self) -> Ints:
        return np.repeat(np.arange(len(self.time)), np.diff(self.first))

    @property
    def stop(self) -> Floats:
        """Each row's time of exit."""
        return self.time.take(self.exit)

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

    def units(self, clusters: Ints) -> Ints:
        """The sorted rows' clusters, numbered as they come, so that a sweep meets them in the order of its memory."""
        units = np.asarray(clusters, np.int64).take(self.order)
        _renumber(units, np.full(units.max() + 1, -1, np.int32))
        return units

    def unsort[Scalar: np.generic](self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """Values over sorted rows, back in the data's order."""
        return unsorted(values, self.order)


def risk_sets(
    outcome: Outcome, strata: Factor | None = None, weights: Floats | None = None, *, merge: bool = True
) -> RiskSets:
    """Sort the rows, after merging near ties over all strata as R's survival does. Every stratum must have a row."""
    n, delayed = len(outcome.time), outcome.start is not None
    # Entries are sorted together with exits, as the rows from n on.
    joint = None if outcome.start is None else np.concatenate([outcome.time, outcome.start, np.zeros(2)])
    times, order = sort_with_order(outcome.time if joint is None else joint[:-2])
    if merge:
        merge_near_ties(times)
    bounds = np.array([0, len(order)])
    if strata is not None:
        codes = np.tile(strata.values, 2) if delayed else strata.values
        times, order, bounds = regroup(codes, len(strata.levels), times, order)
    first, status = np.empty(n + 1, np.int64), np.empty(n, outcome.status.dtype)
    # Fresh memory costs more than filling it, so entries go into the room that sorting them has left.
    starting = None if joint is None else (np.empty(n + 1, np.int64), joint[: n + 1].view(np.int64), joint[n + 1 :])
    slots = _cut(times, order, read_only(outcome.status), bounds, first, status, starting)
    start = entry = entering = None
    if starting is None:
        times = times[:slots] if 4 * slots > 3 * n else times[:slots].copy()  # a view keeps the whole alive
    else:
        times, start, order, entry = times[:slots], times[n:], order[:n], order[n:]
        entering = starting[0][:n], np.zeros(slots + 1, np.int64)
        if empty := _enter(times, first, order, *starting[1:], np.empty(n, np.uint32), start, entry, *entering):
            raise InputError(
                f"In {empty} rows, start and stop differ only by rounding error. Correct or drop those rows."
            )
    weight = None if weights is None else weights.take(order)
    return RiskSets(order, status, weight, start, entry, entering, times, first[: slots + 1], bounds)


@kernel
def _renumber(codes: Ints, numbers: Ints) -> None:
    count = 0
    for i in range(len(codes)):
        known = numbers[np.uint64(codes[i])]
        number = known + (known < 0) * (count + 1)
        numbers[np.uint64(codes[i])], codes[i], count = number, number, count + (known < 0)


@kernel
def _cut(
    times: Floats,
    order: Ints,
    given: Ints,
    bounds: Ints,
    first: Ints,
    status: Ints,
    starting: tuple[Ints, Ints, Floats] | None,
) -> int:
    """Find the slots. In place, `times` becomes the slots' times, `order` the exits and `bounds` a count of slots.

    `starting` gets each entry's row, the slots before it and its time. Nothing here could be predicted, so each value
    is written wherever it may belong, and a counter decides whether it stays.
    """
    n = len(given)
    slots = rows = entries = np.uint64(0)
    begin = 0
    for stratum in range(1, len(bounds)):
        end, last_exit = bounds[stratum], -np.inf
        for i in range(np.uint64(begin), np.uint64(end)):
            time, row, leaves = times[i], order[i], True
            if starting is not None:
                starting[0][entries], starting[1][entries], starting[2][entries] = row - n, slots, time
                leaves = row < n
                entries += np.uint64(not leaves)
            times[slots], first[slots], order[rows] = time, rows, row
            slots += np.uint64(leaves & (time != last_exit))
            rows, last_exit = rows + np.uint64(leaves), time if leaves else last_exit
        begin, bounds[stratum] = end, slots
    first[slots] = rows
    for i in range(n):
        status[i] = given[np.uint64(order[i])]
    return np.int64(slots)  # type: ignore[return-value]


@kernel
def _enter(
    time: Floats,
    first: Ints,
    order: Ints,
    slots_before: Ints,
    starts: Floats,
    position: Ints,
    start: Floats,
    entry: Ints,
    entrants: Ints,
    entered: Ints,
) -> int:
    """Give the sorted rows their entries, which come in order. Returns how many rows are never at risk."""
    for i in range(len(order)):
        position[np.uint64(order[i])] = i
    for k in range(len(order)):
        entrants[k] = position[np.uint64(entrants[k])]
    empty, last = 0, len(time) - 1
    for k in range(len(order)):
        # A row is not at risk at its own start, so it skips the slot of a tied exit that was sorted after it.
        row, slot = np.uint64(entrants[k]), slots_before[k]
        slot += (slot <= last) & (time[np.uint64(min(slot, last))] == starts[k])
        start[row], entry[row] = starts[k], slot
        entered[np.uint64(min(slot, last) + 1)] = k + 1
        empty += first[np.uint64(slot)] > entrants[k]
    for j in range(len(time)):
        entered[j + 1] = max(entered[j + 1], entered[j])
    return empty
