"""The product integral behind competing risks and multi-state curves, and its infinitesimal jackknife."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import group_column, labels
from tausurv.curves.jackknife import SPARE_VISITS
from tausurv.curves.rmst import MAX_ROBUST_HORIZONS
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly
from tausurv.risksets.ordering import partition

MAX_STORED = 4 * 10**8
"""The most doubles that the transition matrices of one fit may take."""
# A variance this far below the terms that were summed to make it is their rounding error.
NOISE = 1e-13


@dataclass(frozen=True, eq=False)
class Moves:
    """Sorted rows as moves between states. The *live* states, in which some row is at risk, are numbered first."""

    sets: RiskSets
    n_states: int
    origin: Ints
    target: Ints
    """A row that ends without a move has its origin here."""
    cluster: Ints
    n_risk: Floats
    """A row per live state, a column per slot."""
    n_stay: Floats
    begin: float
    initial: Floats
    """The probabilities at time `begin`: a row per group, a column per live state."""
    share: Floats
    """Each row's share in the estimate of `initial`. All are 0 where it is known."""

    def probabilities(self) -> tuple[Floats, Floats, Floats]:
        """Each state's probability and its standard error in every slot, and each group's standard errors at first."""
        sets, live, m = self.sets, len(self.n_risk), self.n_states
        moments = int(np.count_nonzero(np.logical_or.reduceat(self.origin != self.target, sets.first[:-1])))
        n_clusters = int(self.cluster.max()) + 1
        if (2 * live * moments + n_clusters) * (live + m) > MAX_STORED:
            raise InputError(
                f"{m} states with moves at {moments:,} distinct times need more than the limit of "
                f"{8 * MAX_STORED / 1e9:g} GB. Merge states, or round the times."
            )
        p, variance = np.empty((2, m, len(sets.time)))
        at_first = np.zeros((m, len(self.initial)))
        z, maps = np.zeros((n_clusters, live + m)), np.zeros((2 * live * moments, live + m))
        sums = np.empty((2 * live, live + m)), np.empty((2, live, live)), np.empty(live + m), np.empty((3, m))
        links = np.arange(1, moments + 1), np.full(n_clusters, -1)
        _forward(*self._arguments(), z, maps, *links, sums, p, variance, at_first)
        certain = (p == 0) | (np.count_nonzero(p, axis=0) == 1)
        p[certain], variance[certain] = p[certain] > 0, 0.0
        return p, np.sqrt(variance), np.sqrt(at_first)

    def time_table(
        self, p: Floats, tau: Floats, groups: tuple[str, ...] | None, key: str, shown: dict[str, int], level: float
    ) -> pd.DataFrame:
        """∫ p dt from `begin` to each `tau`, for the states that `shown` names, given the live rows of p."""
        if len(tau) > MAX_ROBUST_HORIZONS:
            raise InputError(f"tau can have at most {MAX_ROBUST_HORIZONS:,} values, not {len(tau):,}.")
        if tau.min() < self.begin:
            raise InputError(f"tau = {tau.min():g} is before the curves begin, at {self.begin:g}. Use a later one.")
        sums = np.zeros((2, len(tau), len(self.initial), self.n_states))
        arguments, influence = self._arguments(), np.zeros((int(self.cluster.max()) + 1, self.n_states))
        for horizon, area, variance in zip(tau, sums[0], sums[1], strict=True):
            _backward(*arguments, p, self.sets.time, self.begin, horizon, influence, area, variance)
        area, variance = np.moveaxis(sums[..., list(shown.values())], 1, -1)
        _, state, place = np.indices(area.shape).reshape(3, -1)
        keys = group_column(groups, len(shown) * len(tau)) | {key: labels(state, tuple(shown)), "tau": tau[place]}
        estimate, std_err = area.ravel(), np.sqrt(variance).ravel()
        limits = {
            side: estimate + sign * critical_value(level) * std_err for side, sign in (("lower", -1), ("upper", 1))
        }
        return pd.DataFrame(keys | {"estimate": estimate, "std_err": std_err} | limits)

    def _arguments(self) -> tuple[Rows, Slots, Floats]:
        sets = self.sets
        weight = np.ones(len(sets.order)) if sets.weight is None else sets.weight
        entering = sets.entering or partition(sets.bounds[sets.stratum], len(sets.time))
        origin, target, cluster = (each.astype(np.int64) for each in (self.origin, self.target, self.cluster))
        counts = np.array(self.n_risk, order="C"), np.array(self.n_stay, order="C")
        return (
            (origin, target, cluster, weight, self.share),
            (sets.first, sets.bounds, *entering, *counts),
            self.initial,
        )


Rows = tuple[Ints, Ints, Ints, Floats, Floats]
Slots = tuple[Ints, Ints, Ints, Ints, Floats, Floats]

# A cluster is a vector z = (W, U): its weight at risk in each live state, and its influence on each probability.
# Between its own entries and exits, z changes by a linear map that all clusters share, and that depends only on its
# first 2 × live elements. A map is stored as the images of those unit vectors.


@kernel
def _apply(vectors: Floats, row: int, maps: Floats, node: int, live: int, old: Floats) -> None:
    for r in range(2 * live):
        old[r] = vectors[row, r]
    for k in range(live, vectors.shape[1]):
        total = vectors[row, k] if k >= 2 * live else 0.0
        for r in range(2 * live):
            total += old[r] * maps[2 * live * node + r, k]
        vectors[row, k] = total


@kernel
def _catch_up(z: Floats, c: int, node: int, now: int, maps: Floats, link: Ints, live: int, old: Floats) -> None:
    """Apply every map from `node` on. Maps can be singular, so a range is never a quotient of running products.

    Each map that is used absorbs the one after it. That is path halving, which takes amortized logarithmic time.
    """
    while node < now:
        following = link[node]
        if following < now:
            for r in range(2 * live):
                _apply(maps, 2 * live * node + r, maps, following, live, old)
            link[node] = link[following]
        _apply(z, c, maps, node, live, old)
        node = link[node]


@kernel
def _shift(z: Floats, c: int, a: int, change: float, live: int, cross: Floats, exact: Floats, square: Floats) -> None:
    """Add to element a of a cluster, and keep the sums of products over all clusters in step."""
    square[a] += change * (2 * z[c, a] + change)
    for r in range(2 * live):
        cross[r, a] += change * z[c, r]
    if a < live:  # the sums of W × W shrink with the risk set, and their rounding error must not stay behind
        for r in range(live):
            exact[0, r, a], exact[1, r, a] = add_exactly(exact[0, r, a], exact[1, r, a], change * z[c, r])
    z[c, a] += change
    if a < 2 * live:
        for k in range(z.shape[1]):
            cross[a, k] += change * z[c, k]
    if a < live:
        for r in range(live):
            exact[0, a, r], exact[1, a, r] = add_exactly(exact[0, a, r], exact[1, a, r], change * z[c, r])


@kernel
def _step_sums(cross: Floats, square: Floats, maps: Floats, node: int, live: int, old: Floats) -> None:
    """What one map does to Σ z zᵀ, of which `cross` is the first 2 × live rows, and `square` the diagonal."""
    top, width = 2 * live * node, cross.shape[1]
    for r in range(2 * live):
        for k in range(2 * live, width):
            square[k] += maps[top + r, k] * cross[r, k]
        _apply(cross, r, maps, node, live, old)
        for k in range(2 * live, width):
            square[k] += maps[top + r, k] * cross[r, k]
    for k in range(width):
        for r in range(2 * live):
            old[r] = cross[r, k]
        for a in range(live, 2 * live):
            cross[a, k] = 0.0
            for r in range(2 * live):
                cross[a, k] += maps[top + r, a] * old[r]
    for a in range(live, 2 * live):
        square[a] = cross[a, a]


@kernel
def _resum(z: Floats, members: Ints, seen: Ints, live: int, cross: Floats, square: Floats) -> None:
    """Make the sums of products afresh, from clusters that are up to date. Each is counted once."""
    cross[:], square[:] = 0.0, 0.0
    for c in members:
        if seen[c] >= 0:
            seen[c] = -2 - seen[c]
            for k in range(z.shape[1]):
                square[k] += z[c, k] ** 2
                for r in range(2 * live):
                    cross[r, k] += z[c, r] * z[c, k]
    for c in members:
        if seen[c] < -1:
            seen[c] = -2 - seen[c]


@kernel
def _forward(
    rows: Rows,
    slots: Slots,
    initial: Floats,
    z: Floats,
    maps: Floats,
    link: Ints,
    seen: Ints,
    sums: tuple[Floats, Floats, Floats, Floats],
    p: Floats,
    variance: Floats,
    at_first: Floats,
) -> None:
    # The caller allocates, and no array is assigned to a slice, since both are slow to compile.
    origin, target, cluster, weight, share = rows
    first, bounds, entrants, entries, n_risk, n_stay = slots
    live, m = len(n_risk), len(p)
    cross, exact, square, states = sums
    current, peak, floor, now = states[0], states[1], states[2], min(live, 0)  # a literal 0 would compile callees twice
    old, each, visits = np.empty(2 * live), np.empty(live), 4 * len(origin) + SPARE_VISITS
    for group in range(len(bounds) - 1):
        cross[:], exact[:], square[:], states[:] = 0.0, 0.0, 0.0, 0.0
        members = cluster[first[bounds[group]] : first[bounds[group + 1]]]
        for s in range(live):
            current[s] = initial[group, s]
        for i in range(first[bounds[group]], first[bounds[group + 1]]):
            if share[i] > 0:
                seen[cluster[i]] = now
                for s in range(live):
                    change = share[i] * ((origin[i] == s) - current[s])
                    _shift(z, cluster[i], live + s, change, live, cross, exact, square)
                    peak[s] = max(peak[s], square[live + s])
        for s in range(live):
            at_first[s, group] = square[live + s] if square[live + s] > NOISE * peak[s] else 0.0

        for j in range(bounds[group], bounds[group + 1]):
            for e in range(entries[j], entries[j + 1]):
                i, c = entrants[e], cluster[entrants[e]]
                if seen[c] >= 0:
                    _catch_up(z, c, seen[c], now, maps, link, live, old)
                seen[c] = now
                _shift(z, c, origin[i], weight[i], live, cross, exact, square)

            top, moved = 2 * live * now, False
            for i in range(first[j], first[j + 1]):
                if origin[i] != target[i] and weight[i] > 0:
                    maps[top + live + origin[i], live + target[i]] += weight[i] / n_risk[origin[i], j]
                    moved = True
            if moved:
                for s in range(live):
                    n, leaving = n_risk[s, j], 0.0
                    each[s] = current[s] / n if n > 0 else 0.0
                    for k in range(live, live + m):
                        leaving += maps[top + live + s, k]
                        maps[top + s, k] = -each[s] * maps[top + live + s, k]
                    stay = n_stay[s, j] / n if leaving > 0 else 1.0
                    maps[top + s, s], maps[top + s, live + s] = 1.0, each[s] * leaving
                    maps[top + live + s, live + s] = stay
                    current[s] *= stay
                    peak[s], floor[s] = peak[s] * stay * stay, floor[s] * stay * stay
                    for r in range(live):
                        cross[s, r] = exact[0, s, r] + exact[1, s, r]
                _step_sums(cross, square, maps, now, live, old)
                now += 1
                for k in range(m):
                    peak[k] = max(peak[k], square[live + k])

            for i in range(first[j], first[j + 1]):
                c = cluster[i]
                _catch_up(z, c, seen[c], now, maps, link, live, old)
                seen[c] = now
                _shift(z, c, origin[i], -weight[i], live, cross, exact, square)
                if origin[i] != target[i] and weight[i] > 0:
                    flow = weight[i] * each[origin[i]]
                    current[target[i]] += flow
                    _shift(z, c, live + origin[i], -flow, live, cross, exact, square)
                    _shift(z, c, live + target[i], flow, live, cross, exact, square)
            cancelled = False
            for k in range(m):
                peak[k] = max(peak[k], square[live + k])
                cancelled |= (256 * square[live + k] < peak[k]) & (peak[k] > floor[k])
            if cancelled and visits > 0:  # the sums have lost digits that the clusters still hold
                for c in members:
                    if seen[c] >= 0:
                        _catch_up(z, c, seen[c], now, maps, link, live, old)
                        seen[c] = now
                _resum(z, members, seen, live, cross, square)
                visits -= len(members)
                for k in range(m):
                    floor[k], peak[k] = max(floor[k], NOISE**2 * peak[k]), square[live + k]
            for k in range(m):
                p[k, j] = min(current[k], 1.0)
                variance[k, j] = square[live + k] if square[live + k] > max(NOISE * peak[k], floor[k]) else 0.0

        for c in members:
            seen[c] = -1
            z[c] = 0.0


@kernel
def _backward(
    rows: Rows,
    slots: Slots,
    initial: Floats,
    p: Floats,
    time: Floats,
    begin: float,
    tau: float,
    influence: Floats,
    area: Floats,
    variance: Floats,
) -> None:
    # ahead[s, k] is the time still to be spent in k by one who is now in s. A move from s to r is worth the difference
    # of those two rows, and a row's influence is the worth of its own move less that of the moves expected of it.
    origin, target, cluster, weight, share = rows
    first, bounds, entrants, entries, n_risk, _ = slots
    live, m = len(n_risk), area.shape[1]
    for group in range(len(bounds) - 1):
        ahead, expected, gain, later = np.zeros((m, m)), np.zeros((live, m)), np.zeros((live, m)), tau
        for j in range(bounds[group + 1] - 1, bounds[group] - 1, -1):
            if time[j] >= tau:
                continue
            for k in range(m):
                ahead[k, k] += later - max(time[j], begin)
            later = max(time[j], begin)
            for i in range(first[j], first[j + 1]):
                if weight[i] > 0:
                    s, part = origin[i], weight[i] / n_risk[origin[i], j]
                    before = p[s, j - 1] if j > bounds[group] else initial[group, s]
                    for k in range(m):
                        worth = part * (ahead[target[i], k] - ahead[s, k])
                        gain[s, k] += worth
                        influence[cluster[i], k] += before * worth + weight[i] * expected[s, k]
            for s in range(live):
                if n_risk[s, j] > 0:
                    before = p[s, j - 1] if j > bounds[group] else initial[group, s]
                    for k in range(m):
                        expected[s, k] += before * gain[s, k] / n_risk[s, j]
                        ahead[s, k] += gain[s, k]
                        gain[s, k] = 0.0
            for e in range(entries[j], entries[j + 1]):
                i = entrants[e]
                for k in range(m):
                    influence[cluster[i], k] -= weight[i] * expected[origin[i], k]
        for k in range(m):
            ahead[k, k] += later - begin
        for s in range(live):
            for k in range(m):
                area[group, k] += initial[group, s] * ahead[s, k]
        for i in range(first[bounds[group]], first[bounds[group + 1]]):
            for k in range(m):
                influence[cluster[i], k] += share[i] * (ahead[origin[i], k] - area[group, k])
        for i in range(first[bounds[group]], first[bounds[group + 1]]):
            for k in range(m):
                variance[group, k] += influence[cluster[i], k] ** 2
                influence[cluster[i], k] = 0.0
