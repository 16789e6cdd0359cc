"""The life table: how many were at risk, had each kind of event or were censored, at each time."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.risksets.sets import RiskSets


@dataclass(frozen=True, eq=False)
class Counts:
    """Sums of weights per slot. `exits` has a row per status: censored first, then each cause."""

    time: Floats
    bounds: Ints
    n_risk: Floats
    n_left: Floats
    """Those at risk who had no event. It is summed, not subtracted, so it is exactly 0 when all had one."""
    exits: Floats

    @property
    def n_censor(self) -> Floats:
        return self.exits[0]

    @property
    def n_event(self) -> Floats:
        return self.exits[1] if len(self.exits) == 2 else self.exits[1:].sum(axis=0)

    def take(self, slots: Ints) -> Counts:
        """Only these slots, which increase."""
        bounds, exits = np.searchsorted(slots, self.bounds), self.exits.take(slots, axis=1)
        return Counts(self.time.take(slots), bounds, self.n_risk.take(slots), self.n_left.take(slots), exits)

    def accumulate(self, steps: Floats, *, product: bool = False, in_place: bool = False) -> Floats:
        """The running sum, or product, of a value per slot, starting afresh in each stratum."""
        running = steps if in_place else np.empty(len(steps))
        _accumulate(steps, self.bounds, product, running)
        return running

    def previous(self, values: Floats, initial: float) -> Floats:
        """A curve's value just before each slot."""
        shifted = np.empty_like(values)
        shifted[1:], shifted[self.bounds[:-1]] = values[:-1], initial
        return shifted

    def upto(self, times: Floats) -> Ints:
        """Where each stratum's slots up to and including each time end, in a row per stratum."""
        ends = np.empty((len(self.bounds) - 1, len(times)), np.int64)
        _search(self.time, self.bounds, np.array(times, float), ends)
        return ends


def count(sets: RiskSets, n_causes: int = 1) -> Counts:
    block = np.empty((n_causes + 3, len(sets.time)))  # one large array takes fewer page faults than several
    n_risk, n_left, exits = block[0], block[1], block[2:]
    if sets.weight is None:
        entered = None if sets.entering is None else sets.entering[1]
        running = np.empty(len(sets.status) + 1, np.int32)
        _count(sets.status, sets.first, sets.bounds, entered, running, n_risk, n_left, exits)
    else:
        exits.fill(0.0)
        _weigh(sets.status, sets.weight, sets.first, sets.bounds, sets.entering, n_risk, n_left, exits)
    return Counts(sets.time, sets.bounds, n_risk, n_left, exits)


@kernel
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Add to a sum that carries its own rounding error (Knuth's two-sum), so that terms can be taken out again."""
    new = total + term
    part = new - total
    return new, error + ((total - (new - part)) + (term - part))


@kernel
def _count(
    status: Ints,
    first: Ints,
    bounds: Ints,
    entered: Ints | None,
    running: Ints,
    n_risk: Floats,
    n_left: Floats,
    exits: Floats,
) -> None:
    """Whole numbers subtract exactly, so each count is a difference of positions, and no loop runs within a slot."""
    following = first[1:]
    for kind in range(len(exits)):
        total, line = 0, exits[kind]
        if kind == len(exits) - 1:  # the last kind is whatever is left
            for j in range(len(line)):
                line[j] = following[j] - first[j]
            for other in range(kind):
                for j in range(len(line)):
                    line[j] -= exits[other, j]
            break
        for i in range(len(status)):
            total += status[i] == kind
            running[i + 1] = total
        before = 0
        for j in range(len(line)):
            total = running[np.uint64(following[j])]
            line[j], before = total - before, total
    for stratum in range(len(bounds) - 1):
        end = first[bounds[stratum + 1]]
        for j in range(np.uint64(bounds[stratum]), np.uint64(bounds[stratum + 1])):
            present = end if entered is None else entered[j + np.uint64(1)]
            n_risk[j] = present - first[j]
            n_left[j] = present - following[j] + exits[0, j]


@kernel
def _weigh(
    status: Ints,
    weight: Floats,
    first: Ints,
    bounds: Ints,
    entering: tuple[Ints, Ints] | None,
    n_risk: Floats,
    n_left: Floats,
    exits: Floats,
) -> None:
    for stratum in range(len(bounds) - 1):
        total, error, members = 0.0, 0.0, 0
        for slot in range(bounds[stratum + 1] - 1, bounds[stratum] - 1, -1):
            j, leaving = np.uint64(slot), 0.0
            for i in range(np.uint64(first[j]), np.uint64(first[np.uint64(slot + 1)])):
                w = weight[i]
                exits[np.uint8(status[i]), j] += w
                leaving += w
                if entering is not None:
                    members += int(w > 0)
            n_left[j] = total + error + exits[0, j]
            total, error = add_exactly(total, error, leaving)
            n_risk[j] = total + error
            if entering is not None:
                for place in range(entering[1][slot], entering[1][slot + 1]):
                    w = weight[entering[0][place]]
                    total, error = add_exactly(total, error, -w)
                    members -= int(w > 0)
                if members == 0:
                    total = error = 0.0


@kernel
def _accumulate(steps: Floats, bounds: Ints, product: bool, running: Floats) -> None:
    for stratum in range(len(bounds) - 1):
        value = 1.0 if product else 0.0
        for j in range(bounds[stratum], bounds[stratum + 1]):
            value = value * steps[j] if product else value + steps[j]
            running[j] = value


@kernel
def search(time: Floats, low: int, high: int, asked: float) -> int:
    """The first slot from `low` up to `high` whose time is past the one asked for, or `high`."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if time[middle] <= asked else (low, middle)
    return low


@kernel
def _search(time: Floats, bounds: Ints, asked: Floats, ends: Ints) -> None:
    for stratum in range(len(ends)):
        for k in range(len(asked)):
            ends[stratum, k] = search(time, bounds[stratum], bounds[stratum + 1], asked[k])
