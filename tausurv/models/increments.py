"""The least-squares increments of Aalen's model, in one sweep over the risk sets."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.linalg import ALIASED
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

_LANES, _CELLS = 96, 2**16  # how many event times' matrices are inverted together, and a bound on their size


@dataclass(frozen=True, eq=False)
class Increments:
    """What each event adds to the cumulative regression functions. The first column is the intercept's."""

    time: Floats
    """The distinct event times."""
    n_risk: Floats
    n_event: Floats
    first: Ints
    """The events at time j are those from first[j] up to first[j + 1]."""
    by_event: Floats
    """(XᵀWX)⁻¹ w x for each event, with X the rows at risk. It is 0 where XᵀWX is singular."""
    precision: Floats
    """1 / diag((XᵀWX)⁻¹) at each time, or 0 where it is singular."""

    def take(self, times: Ints) -> "Increments":
        """Some of the times, in order. The usual case, a run from the first, copies nothing."""
        ties = np.diff(self.first)
        run = times[-1] == len(times) - 1
        kept: slice | Ints = slice(len(times)) if run else times
        events = slice(self.first[len(times)]) if run else np.isin(np.arange(len(ties)), times).repeat(ties)
        by_time = (self.time[kept], self.n_risk[kept], self.n_event[kept], np.append(0, np.cumsum(ties[kept])))
        return Increments(*by_time, self.by_event[events], self.precision[kept])

    def clear_noise(self) -> None:
        """Set to 0 a function that is only rounding error, as the intercept is when the reference group has no events.

        An event's squared increment is at most w × diag((XᵀWX)⁻¹), which gives the scale.
        """
        noise = np.einsum("ij,ij->j", self.by_event, self.by_event) < ALIASED**2 * (self.n_event @ (1 / self.precision))
        self.by_event[:, np.flatnonzero(noise)] = 0

    def by_time(self, values: Floats) -> Floats:
        """The sums of a row per event over tied events."""
        return values if len(values) == len(self.time) else np.add.reduceat(values, self.first[:-1])

    def weighted_sums(self, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """With a weight K per time and term: U = Σ K dB, its covariance, and Σ t U(t) over the events."""
        ties = np.diff(self.first)
        terms = weight.repeat(ties, axis=0)
        terms *= self.by_event
        later_times = np.cumsum(self.time.repeat(ties)[::-1])[::-1].copy()
        total, moment = np.stack([np.ones(len(terms)), later_times]) @ terms
        return total, terms.T @ terms, moment

    def prediction_std_err(self, x: Floats, events: Ints) -> Floats:
        """√Σ ((1, x) · dB)² over the first so many events, for each row and each of some increasing counts."""
        std_err = np.empty((len(events), len(x)))
        _norms(np.column_stack([np.ones(len(x)), x]), self.by_event[: events[-1]].copy(), events, std_err)
        return std_err.T


def least_squares(sets: RiskSets, x: Floats) -> Increments:
    """Regress each event's indicator on the covariates of those at risk. `x` is in the risk sets' order."""
    before = np.append(0, np.cumsum(sets.status, dtype=np.int64))[sets.first]
    slots = np.flatnonzero(before[1:] > before[:-1])
    first, width = np.append(before[slots], before[-1]), x.shape[1] + 1
    n_risk, n_event = np.empty(len(slots)), np.zeros(len(slots))
    by_event, precision = np.zeros((first[-1], width)), np.zeros((len(slots), width))
    weight = np.ones(len(x)) if sets.weight is None else sets.weight
    _sweep(x, sets.status, weight, sets.first, sets.entering, before, n_risk, n_event, by_event, precision)
    return Increments(sets.time[slots], n_risk, n_event, first, by_event, precision)


@kernel
def _sweep(
    x: Floats,
    status: Ints,
    weight: Floats,
    first: Ints,
    entering: tuple[Ints, Ints] | None,
    before: Ints,
    n_risk: Floats,
    n_event: Floats,
    by_event: Floats,
    precision: Floats,
) -> None:
    """From the last time to the first, keep Σ w z zᵀ over the risk set, with z = (1, x − origin).

    The origin is the last row, which is in every risk set unless entry is delayed: a column that has become constant
    is then exactly 0. With delayed entry the sums carry their rounding error, so that rows can be taken out again.
    """
    width, k = x.shape[1] + 1, len(n_risk)
    sums, errors = np.zeros((width, width)), np.zeros((width, width))
    z, zero, peak = np.ones(width), np.ones(width), np.zeros(width)
    for a in range(1, width):
        zero[a] = -x[-1, a - 1]  # z at x = 0
    lanes = max(min(_LANES, _CELLS // width**2), 8)
    work, floor, slots, used = np.ones((width, width, lanes)), np.ones((width, lanes)), np.empty(lanes, np.int64), 0
    for j in range(len(first) - 2, -1, -1):
        for i in range(first[j], first[j + 1]):
            for a in range(1, width):
                z[a] = x[i, a - 1] + zero[a]
            if entering is None:
                for a in range(width):
                    wz = weight[i] * z[a]
                    for b in range(a + 1):
                        sums[a, b] += wz * z[b]
            else:
                _add(z, weight[i], sums, errors)
                for a in range(width):
                    peak[a] = max(peak[a], sums[a, a])
        if before[j + 1] > before[j]:
            k -= 1
            n_risk[k] = sums[0, 0] + errors[0, 0]
            for a in range(width):
                for b in range(a + 1):
                    work[a, b, used] = sums[a, b] + errors[a, b]
                floor[a, used] = ALIASED * (work[a, a, used] + ALIASED * peak[a])
            slots[used] = j
            used += 1
            if used == lanes or k == 0:
                regular = _invert(work, floor)
                rows = (x, status, weight, first, before)
                _solve(*rows, slots[:used], k + used - 1, regular, work, zero, n_event, by_event, precision)
                used = 0
        if entering is not None:
            for place in range(entering[1][j], entering[1][j + 1]):
                i = entering[0][place]
                for a in range(1, width):
                    z[a] = x[i, a - 1] + zero[a]
                _add(z, -weight[i], sums, errors)


@kernel
def _solve(
    x: Floats,
    status: Ints,
    weight: Floats,
    first: Ints,
    before: Ints,
    slots: Ints,
    last: int,
    regular: Bools,
    inverse: Floats,
    zero: Floats,
    n_event: Floats,
    by_event: Floats,
    precision: Floats,
) -> None:
    """The results at some slots, which are the event times from the `last` down. Each has a lane of `inverse`."""
    width, lanes = len(zero), inverse.shape[2]
    at_zero, column = np.zeros(lanes), np.empty(width)  # the intercept's variance is that of the fit at x = 0
    for a in range(width):
        for b in range(width):
            line, product = inverse[a, b], zero[a] * zero[b]
            for lane in range(lanes):
                at_zero[lane] += product * line[lane]
    for lane in range(len(slots)):
        j, k = slots[lane], last - lane
        if regular[lane]:
            precision[k, 0] = 1.0 / at_zero[lane]
            for a in range(1, width):
                precision[k, a] = 1.0 / inverse[a, a, lane]
        event = before[j]
        for i in range(first[j], first[j + 1]):
            n_event[k] += status[i] * weight[i]
            if status[i] and regular[lane]:
                for a in range(1, width):
                    column[a] = x[i, a - 1] + zero[a]
                intercept = 0.0
                for b in range(width):
                    step = inverse[b, 0, lane]
                    for a in range(1, width):
                        step += column[a] * inverse[b, a, lane]
                    by_event[event, b] = weight[i] * step
                    intercept += zero[b] * step
                by_event[event, 0] = weight[i] * intercept
            event += status[i]


@kernel
def _add(z: Floats, weight: float, sums: Floats, errors: Floats) -> None:
    for a in range(len(z)):
        wz = weight * z[a]
        for b in range(a + 1):
            sums[a, b], errors[a, b] = add_exactly(sums[a, b], errors[a, b], wz * z[b])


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
            for lane in range(lanes):
                work[b, a, lane] = work[a, b, lane]
        # A small pivot magnifies the noise in later ones. What all the other columns leave of a column is not misled.
        for lane in range(lanes):
            regular[lane] &= work[a, a, lane] * floor[a, lane] < 1
    return regular


@kernel
def _norms(z: Floats, by_event: Floats, events: Ints, std_err: Floats) -> None:
    """Keep a triangular root of Σ dB dBᵀ by Givens rotations. The sum itself would lose half the digits near 0."""
    width = z.shape[1]
    root, done = np.zeros((width, width)), 0
    for j in range(len(events)):
        for step in by_event[done : events[j]]:
            for a in range(width):
                if step[a] != 0:
                    length = np.hypot(root[a, a], step[a])
                    cos, sin = root[a, a] / length, step[a] / length
                    for b in range(a, width):
                        root[a, b], step[b] = cos * root[a, b] + sin * step[b], cos * step[b] - sin * root[a, b]
        done = events[j]
        for i in range(len(z)):
            total = 0.0
            for a in range(width):
                part = 0.0
                for b in range(a, width):
                    part += root[a, b] * z[i, b]
                total += part * part
            std_err[j, i] = np.sqrt(total)


def first_crossing(x: Floats, cumulative: Floats, level: float) -> Ints:
    """For each row, the first j with (1, x) · cumulative[j] ≥ level, or −1.

    The path is not monotone, so it cannot be bisected. A binary tree of each function's range over spans of time rules
    out whole spans instead. Covariates are centred first, which keeps those bounds tight.
    """
    origin, leaves = x.mean(axis=0), 1 << (len(cumulative) - 1).bit_length()
    ranges = np.empty((2 * leaves, 2, cumulative.shape[1]))
    ranges[leaves:] = cumulative[np.minimum(np.arange(leaves), len(cumulative) - 1), None]
    ranges[leaves:, :, 0] += ranges[leaves:, :, 1:] @ origin
    found = np.empty(len(x), np.int64)
    _search(x - origin, ranges, level, found)
    return found


@kernel
def _search(x: Floats, ranges: Floats, level: float, found: Ints) -> None:
    leaves = len(ranges) // 2
    for node in range(leaves - 1, 0, -1):
        for a in range(ranges.shape[2]):
            ranges[node, 0, a] = min(ranges[2 * node, 0, a], ranges[2 * node + 1, 0, a])
            ranges[node, 1, a] = max(ranges[2 * node, 1, a], ranges[2 * node + 1, 1, a])
    for i in range(len(x)):
        node, found[i] = 1, -1
        while node:
            bound = ranges[node, 1, 0]
            for a in range(x.shape[1]):
                bound += max(x[i, a] * ranges[node, 0, a + 1], x[i, a] * ranges[node, 1, a + 1])
            if bound < level:
                while node & 1:
                    node >>= 1
                node += int(node > 0)
            elif node < leaves:
                node *= 2
            else:
                found[i] = node - leaves
                break
