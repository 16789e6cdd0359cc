"""The least squares of Aalen's model at every event time, in one sweep over the risk sets.

The matrices of a batch of times lie side by side, each in a *lane*, so that the processor works on several at once.
"""

import numpy as np

from tausurv.core.arrays import Bools, Floats, Indices, Ints
from tausurv.core.kernels import kernel
from tausurv.core.linalg import ALIASED
from tausurv.core.prefetch import prefetch_row
from tausurv.core.products import TILE, aligned, empty_lines
from tausurv.models.increments import Increments
from tausurv.models.sweep import MARKED, Sweep
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

_LANES, _CELLS = 120, 2**17  # how many event times' matrices are inverted together, and a bound on their size


def least_squares(sets: RiskSets, x: Floats) -> Increments:
    """Regress each event's indicator on the covariates of those at risk. `x` is in the risk sets' order.

    The sums are of z = (1, x − origin). The origin is the last row, which is in every risk set unless entry is delayed:
    a column that has become constant is then exactly 0.
    """
    sweep, events, width = Sweep.of(sets, efron=False), np.flatnonzero(sets.status > 0), x.shape[1] + 1
    slots, zero = sweep.slot[::-1], np.append(1.0, -x[-1])  # zero is z at x = 0
    first = np.append(np.append(0, np.cumsum(sets.status, dtype=np.int64))[sets.first[slots]], len(events))
    n_risk, by_event, precision = np.empty(len(slots)), np.empty((len(events), width)), np.empty((len(slots), width))
    weight = np.ones(len(x)) if sets.weight is None else sets.weight
    lanes = max(min(_LANES, _CELLS // width**2) // 8, 1) * 8
    work, floor, lines = aligned(width, width, lanes), aligned(width, lanes), empty_lines(2 * width + 2, TILE)
    work[:], floor[:], lines[0] = 1, 0, 1
    sums, steps, step = np.zeros((3, width, width)), (sweep.row, sweep.sign, sweep.flags), 0
    for end in range(len(slots), 0, -lanes):
        begin = max(end - lanes, 0)
        step = _moments(*steps, step, sweep.delayed, x, weight, zero, end - begin, sums, lines, work, floor)
        n_risk[begin:end] = work[0, 0, : end - begin][::-1]
        regular = _invert(work, floor)
        _solve(x, weight, zero, events, first, begin, end, regular, work, lines, by_event, precision)
    return Increments(sets.time[slots], n_risk, sweep.events[::-1].copy(), first, by_event, precision)


@kernel
def _moments(
    row: Indices,
    sign: Ints,
    flags: Ints,
    step: int,
    delayed: bool,
    x: Floats,
    weight: Floats,
    zero: Floats,
    count: int,
    state: Floats,
    z: Floats,
    work: Floats,
    floor: Floats,
) -> int:
    """Go on from `step`, and put Σ w z zᵀ at each of the next `count` marks in a lane. Return the next step.

    `state` holds the sums, their rounding errors and their peaks. The last two are for delayed entry, where rows are
    taken out again. `floor` gets the least that a pivot can be, if it is more than rounding error.
    """
    sums, errors, peak = state[0], state[1], state[2, 0]
    width, t, lane = len(zero), 0, np.empty(TILE, np.uint32)
    amount, left = z[width], z[width + 1]
    while t < count:
        size, start = 0, np.uint32(step)
        while size < TILE and t < count:
            amount[size], lane[size] = sign[start + size] * weight[row[start + size]], t
            prefetch_row(x, row[min(step + size + TILE, len(row) - 1)])
            t, size = t + (flags[start + size] & MARKED), size + 1
        for a in range(1, width):
            for i in range(size):
                z[a, i] = x[row[start + i], a - 1] + zero[a]
        for a in range(width):
            for i in range(size):
                left[i] = amount[i] * z[a, i]
            if not delayed:
                _run_plainly(left, z, lane, size, a, sums[a], work[a])
                continue
            total = sums[a, a]
            for i in range(size):
                total += left[i] * z[a, i]
                floor[a, lane[i]] = peak[a] = max(peak[a], total)
            for b in range(a + 1):
                total, error = sums[a, b], errors[a, b]
                for i in range(size):
                    total, error = add_exactly(total, error, left[i] * z[b, i])
                    work[a, b, lane[i]] = total + error
                sums[a, b], errors[a, b] = total, error
        step += size
    for a in range(width):
        for t in range(count):
            floor[a, t] = ALIASED * (work[a, a, t] + ALIASED * floor[a, t] * delayed)
    return step


@kernel
def _run_plainly(left: Floats, z: Floats, lane: Indices, size: int, last: int, sums: Floats, work: Floats) -> None:
    """The running sums of `left` times each line of z up to the `last`, four at a time, since each waits for itself."""
    for a in range(0, last + 1, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        s, t, u, v = sums[a], sums[b], sums[c], sums[d]
        for i in range(size):
            w, k = left[i], lane[i]
            s, t, u, v = s + w * z[a, i], t + w * z[b, i], u + w * z[c, i], v + w * z[d, i]
            work[a, k], work[b, k], work[c, k], work[d, k] = s, t, u, v
        sums[a], sums[b], sums[c], sums[d] = s, t, u, v


@kernel
def _solve(
    x: Floats,
    weight: Floats,
    zero: Floats,
    events: Ints,
    first: Ints,
    begin: int,
    end: int,
    regular: Bools,
    inverse: Floats,
    z: Floats,
    by_event: Floats,
    precision: Floats,
) -> None:
    """The results at the event times from `begin` to `end`, whose inverses are in the lanes from the last time down."""
    width, at_zero, lane = len(zero), np.zeros(end - begin), np.empty(TILE, np.uint32)
    steps = z[width:]
    for a in range(width):  # the intercept's variance is that of the fit at x = 0
        for b in range(a + 1):
            product = zero[a] * zero[b] * (1 + (b < a))
            for t in range(end - begin):
                at_zero[t] += product * inverse[a, b, t]
    for t in range(end - begin):
        for a in range(width):
            variance = inverse[a, a, t] if a else at_zero[t]
            precision[np.uint32(end - 1 - t), a] = 1.0 / variance if regular[t] else 0.0
    time = begin
    for tile in range(first[begin], first[end], TILE):
        size, start = min(TILE, first[end] - tile), np.uint32(tile)
        for i in range(size):
            time += tile + i == first[np.uint32(time + 1)]
            lane[i] = end - 1 - time
        for a in range(width):
            for i in range(size if a else 0):
                z[a, i] = x[np.uint32(events[start + i]), a - 1] + zero[a]
            for i in range(size):
                steps[a, i] = inverse[a, a, lane[i]] * z[a, i]
            for b in range(a):
                for i in range(size):
                    entry = inverse[a, b, lane[i]]
                    steps[a, i] += entry * z[b, i]
                    steps[b, i] += entry * z[a, i]
        for a in range(1, width):
            for i in range(size):
                steps[0, i] += zero[a] * steps[a, i]
        for i in range(size):
            w, known = weight[np.uint32(events[start + i])], regular[lane[i]]
            for a in range(width):
                by_event[start + i, a] = w * steps[a, i] if known else 0.0


@kernel
def _invert(work: Floats, floor: Floats) -> Bools:
    """Invert in place, by the sweep operator, the symmetric matrices whose lower halves are in the lanes of `work`.

    The lanes move together, which the processor does several at a time. False marks a matrix that is singular.
    """
    width, lanes = floor.shape
    regular, unit = np.ones(lanes, np.bool_), np.empty(lanes)
    pivots, scaled = np.empty((width, lanes)), np.empty((width, lanes))
    for k in range(width):
        for lane in range(lanes):
            regular[lane] &= work[k, k, lane] > floor[k, lane]
            unit[lane] = 1.0 / work[k, k, lane]
        for a in range(width):
            for lane in range(lanes):
                pivots[a, lane] = work[max(a, k), min(a, k), lane]
                scaled[a, lane] = pivots[a, lane] * unit[lane]
        for a in range(width):
            for b in range(a + 1):
                for lane in range(lanes):
                    work[a, b, lane] -= pivots[a, lane] * scaled[b, lane]
        for a in range(width):
            for lane in range(lanes):
                work[max(a, k), min(a, k), lane] = -unit[lane] if a == k else scaled[a, lane]
    for a in range(width):
        for b in range(a + 1):
            for lane in range(lanes):
                work[a, b, lane] = -work[a, b, lane]
        # A small pivot magnifies the noise in later ones. What all the other columns leave of a column is not misled.
        for lane in range(lanes):
            regular[lane] &= work[a, a, lane] * floor[a, lane] < 1
    return regular
