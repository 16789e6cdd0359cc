"""The risk sets as one list of steps, from the last time to the first, along which running sums give every set's total.

A step adds a row to the sums or takes one out, and may be *marked*: the sums after it are those of an event time.
Whether a row is an event cannot be predicted, so no loop over the steps branches on it. Each writes where the next mark
belongs, and a counter decides whether that stays.

Efron's k-th of d tied terms has the sums (1 − k/d) × (those with the events) + k/d × (those without). So such a time
gets a *pair* of marks, before and after its events are added.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Indices, Ints
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import AHEAD, prefetch, prefetch_row
from tausurv.core.products import TILE, aligned
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

MARKED, FRESH = 1, 2
"""A step's flags. The risk set is empty before a fresh one."""
_BATCH_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Sweep:
    row: Indices
    sign: Ints
    """1 if the row joins, −1 if it leaves, and 0 on a step that only bears a pair's first mark."""
    flags: Ints
    slot: Indices
    """Each mark's slot."""
    events: Floats
    """The weight of the events at each mark, which is 0 at a pair's first."""
    pairs: Indices
    """Each pair's second mark."""
    tied: Indices
    """Each pair's number of events."""
    delayed: bool

    @classmethod
    def of(cls, sets: RiskSets, *, efron: bool) -> Sweep:
        n, events, delayed = len(sets.status), int(np.count_nonzero(sets.status)), sets.entering is not None
        most_pairs, none = min(events // 2, n - len(sets.time)) * efron, np.empty(0, np.int64)
        size = n + n * delayed + most_pairs + 1
        row, sign, flags = np.empty(size, np.uint32), np.ones(size, np.int8), np.zeros(size, np.int8)
        slot, d = np.empty(events + 1, np.uint32), np.empty(events + 1)
        pairs, tied = np.empty((2, most_pairs), np.uint32)
        entrants, entered = sets.entering or (none, none)
        rows = (sets.status, np.empty(0) if sets.weight is None else sets.weight, sets.first, sets.bounds)
        s, t, k = _list_steps(*rows, entrants, entered, efron, row, sign, flags, slot, d, pairs, tied)
        return cls(row[:s], sign[:s], flags[:s], slot[:t], d[:t], pairs[:k], tied[:k], delayed)

    def totals(self, risk: Floats, room: Floats) -> Floats:
        """Σ risk at each mark. `room` has a place for each row, and holds the result."""
        _totals(self.row, self.sign, self.flags, risk, room[: len(self.slot)])
        return room[: len(self.slot)]

    def sums(self, x: Floats, risk: Floats, unit: Floats) -> Iterator[tuple[slice, Floats]]:
        """Σ risk × x, times `unit`, in batches of marks that split no pair. The next batch overwrites the rows."""
        p, count = x.shape[1], len(self.slot)
        size = max(_BATCH_CELLS // max(p, 1) // TILE, 1) * TILE
        batch, sums, step, begin = np.empty((min(size, count) + 1, p)), aligned(p), 0, 0
        errors = aligned(p) if self.delayed else None
        while begin < count:
            end = min(begin + size, count)
            end += bool(end < count and self.slot[end] == self.slot[end - 1])
            step = _sums(self.row, self.sign, self.flags, step, x, risk, unit[begin:end], sums, errors, batch)
            yield slice(begin, end), batch[: end - begin]
            begin = end

    def exposure(self, hazard: Floats, exposure: Floats) -> None:
        """Fill in, for each row, the `hazard` of the marks whose sums it is part of."""
        exposure.fill(0.0)
        errors = np.zeros(len(exposure) * self.delayed)
        _exposure(self.row, self.sign, self.flags, hazard, exposure, errors)
        if self.delayed:
            np.maximum(np.add(exposure, errors, out=exposure), 0, out=exposure)


@kernel
def _list_steps(
    status: Ints,
    weight: Floats,
    first: Ints,
    bounds: Ints,
    entrants: Ints,
    entered: Ints,
    efron: bool,
    row: Indices,
    sign: Ints,
    flags: Ints,
    slot: Indices,
    events: Floats,
    pairs: Indices,
    sizes: Indices,
) -> tuple[int, int, int]:
    s = t = k = 0
    for stratum in range(len(bounds) - 1, 0, -1):
        members = 0
        for j in range(bounds[stratum] - 1, bounds[stratum - 1] - 1, -1):
            begin, end, tied, d = first[j], first[j + 1], 0, 0.0
            flags[np.uint64(s)] = FRESH * (members == 0)
            members += end - begin
            rows = range(end - 1, begin - 1, -1)  # backwards like the slots, so that the processor can read ahead
            for i in rows:
                row[np.uint64(s)] = i
                s, tied = s + 1, tied + status[i]
                d += status[i] * (weight[i] if len(weight) else 1.0)
            if efron and tied > 1:
                s -= end - begin
                for i in rows:
                    row[np.uint64(s)] = i
                    s += 1 - status[i]
                row[s], sign[s], flags[s], slot[t], events[t] = begin, 0, flags[s] | MARKED, j, 0.0
                s, t, pairs[k], sizes[k], k = s + 1, t + 1, t + 1, tied, k + 1
                for i in rows:
                    row[np.uint64(s)] = i
                    s += status[i]
            flags[np.uint64(s - 1)] |= tied > 0
            slot[np.uint64(t)], events[np.uint64(t)] = j, d
            t += tied > 0
            if len(entered):
                members -= entered[j + 1] - entered[j]
                for place in range(np.uint64(entered[j]), np.uint64(entered[j + 1])):
                    row[np.uint64(s)], sign[np.uint64(s)] = entrants[place], -1
                    s += 1
    return s, t, k


@kernel
def _totals(row: Indices, sign: Ints, flags: Ints, risk: Floats, totals: Floats) -> None:
    total, error, t = 0.0, 0.0, 0
    for s in range(len(row)):
        prefetch(risk, row[min(s + AHEAD, len(row) - 1)])
        if flags[s] & FRESH:
            total = error = 0.0
        total, error = add_exactly(total, error, sign[s] * risk[row[s]])
        totals[np.uint64(t)] = total + error
        t += flags[s] & MARKED
        if t == len(totals):
            break


@kernel
def _sums(
    row: Indices,
    sign: Ints,
    flags: Ints,
    step: int,
    x: Floats,
    risk: Floats,
    unit: Floats,
    sums: Floats,
    errors: Floats | None,
    batch: Floats,
) -> int:
    """Go on from `step` for as many marks as `unit` has, and return the next step.

    With delayed entry the sums carry their rounding `errors`, because a row that has left may have been far larger than
    all that remain. Rows that leave or are tied come in an order that the processor cannot foresee.
    """
    p, t = x.shape[1], 0
    while t < len(unit):
        s, soon = np.uint64(step), row[np.uint64(min(step + AHEAD, len(row) - 1))]
        prefetch(risk, soon)
        prefetch_row(x, soon)
        i, mark = row[s], np.uint64(t)
        amount, scale = sign[s] * risk[i], unit[mark]
        if flags[s] & FRESH:
            for k in range(p):
                sums[k] = 0.0
                if errors is not None:
                    errors[k] = 0.0
        for k in range(p):
            if errors is None:
                sums[k] = total = sums[k] + amount * x[i, k]
            else:
                sums[k], errors[k] = total, error = add_exactly(sums[k], errors[k], amount * x[i, k])
                total += error
            batch[mark, k] = total * scale
        t, step = t + (flags[s] & MARKED), step + 1
    return step


@kernel
def _exposure(row: Indices, sign: Ints, flags: Ints, hazard: Floats, exposure: Floats, errors: Floats) -> None:
    """Forward in time: a row takes the cumulative hazard at its exit, less that at its entry."""
    total, error, t = 0.0, 0.0, len(hazard)
    for back in range(len(row)):
        s, soon = np.uint64(len(row) - 1 - back), row[np.uint64(max(len(row) - back - AHEAD, 0))]
        prefetch(exposure, soon)
        t -= flags[s] & MARKED
        step = hazard[np.uint64(min(t, len(hazard) - 1))]
        total, error = add_exactly(total, error, step * (flags[s] & MARKED))
        exposure[row[s]] += sign[s] * total
        if len(errors):
            prefetch(errors, soon)
            errors[row[s]] += sign[s] * error
        if flags[s] & FRESH:
            total = error = 0.0
