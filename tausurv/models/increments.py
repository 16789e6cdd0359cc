"""The least-squares increments of Aalen's model, and what follows from them."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.linalg import ALIASED
from tausurv.core.products import TILE, Products, add_products
from tausurv.models.by_row import add_rows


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

    def take(self, times: Ints) -> Increments:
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
        scale = ALIASED**2 * (self.n_event @ (1 / self.precision))
        for k in np.flatnonzero((self.by_event[:100] ** 2).sum(axis=0) < scale):  # the first events clear most
            if (self.by_event[:, k] ** 2).sum() < scale[k]:
                self.by_event[:, k] = 0

    def by_time(self, values: Floats) -> Floats:
        """The sums of a row per event over tied events."""
        if len(values) == len(self.time):
            return values
        sums = np.zeros((len(self.time), values.shape[1]))
        add_rows(values, np.arange(len(sums)).repeat(np.diff(self.first)), sums)
        return sums

    def weighted_sums(self, weight: Floats) -> tuple[Floats, Floats, Floats]:
        """With a weight K per time and term: U = Σ K dB, its covariance, and Σ t U(t) over the events."""
        products = Products(width := weight.shape[1], 2)
        _add_terms(self.by_event, weight, self.time, self.first, products.parts)
        sums = products.sums()
        return sums[width], sums[:width], sums[width + 1]

    def prediction_std_err(self, x: Floats, events: Ints) -> Floats:
        """√Σ ((1, x) · dB)² over the first so many events, for each row and each of some increasing counts."""
        std_err = np.empty((len(events), len(x)))
        _norms(np.column_stack([np.ones(len(x)), x]), self.by_event[: events[-1]].copy(), events, std_err)
        return std_err.T


@kernel
def _add_terms(
    by_event: Floats, weight: Floats, time: Floats, first: Ints, parts: tuple[Floats, Floats, Floats]
) -> None:
    """The products of K dB with itself, with 1, and with the sum of the times of this event and all later ones."""
    width, tile, at = weight.shape[1], parts[2], np.empty(TILE, np.uint32)
    j, later = len(time) - 1, 0.0
    for begin in range((len(by_event) - 1) // TILE * TILE, -1, -TILE):
        size, start = min(TILE, len(by_event) - begin), np.uint32(begin)
        for i in range(size - 1, -1, -1):
            j -= begin + i < first[np.uint32(j)]
            later += time[np.uint32(j)]
            at[i], tile[width, i], tile[width + 1, i], tile[width + 2, i] = j, 1.0, 1.0, later
        for i in range(size):
            for a in range(width):
                tile[a, i] = weight[at[i], a] * by_event[start + i, a]
        add_products(tile[:width], begin - begin, size, tile[width:], parts)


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
