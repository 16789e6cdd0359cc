"""The sums behind R_E: at each event time, how far those who failed stand from the null model's rank.

With a the step from the null model's rank to a row's own and b the step to the perfect model's, both over G, each slot
gets the sums of a and b over the events that happened, and their `Moments` over those that a model expected.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.core.progress import track
from tausurv.metrics.pairs import count_pairs
from tausurv.metrics.rank_moments import rank_moments
from tausurv.risksets import Counts, RiskSets

OverTime = Callable[[Ints, Floats], Floats]
"""Given rows, numbered in the data's order, and increasing times: a line per row and a column per time."""
Moments = Floats
"""A column per slot, and the lines Σa, Σb, Σa², Σab and Σb². Before they are scaled, Σ1 follows."""

MAX_CELLS = 2 * 10**10
"""The most pairs of a row and an event time that are visited one by one."""
_BLOCK_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Ranking:
    """What is ranked, and how it is weighted. Arrays over rows are in the order of `sets`."""

    sets: RiskSets
    counts: Counts
    score: Floats | OverTime
    observed: Floats | OverTime
    """G, per slot or per row and time."""
    exits_fail: bool
    """Whether the perfect model ranks first every row that ends at an event time, and not only those that fail."""

    @property
    def cells(self) -> int:
        """The work of visiting, at each event time, every row that has not yet left."""
        sets = self.sets
        remaining = np.repeat(sets.first[sets.bounds[1:]], np.diff(sets.bounds)) - sets.first[:-1]
        return int(remaining[self.counts.n_event > 0].sum())


@dataclass(frozen=True, eq=False)
class RankSums:
    happened: Floats
    """Σa and Σb over the events, with a column per slot."""
    slopes: Floats
    """Per row, the derivatives of Σa and Σb over all events by the logarithm of its case weight."""
    expected: Moments
    """Over those at risk, in proportion to their intensity. Empty unless every row had to be visited anyway."""


def rank_sums(ranking: Ranking, intensity: Floats | OverTime) -> RankSums:
    """`intensity` is per row if it changes with time only by a factor common to the risk set."""
    score, observed = ranking.score, ranking.observed
    if callable(score) or callable(observed):
        sums = _visit_all(ranking, intensity)
    else:
        sums = _from_pairs(ranking, score, observed)
    if ranking.sets.weight is not None:
        sums.slopes[:] *= ranking.sets.weight
    return sums


def expected_moments(ranking: Ranking, intensity: Floats | OverTime) -> Moments:
    score, observed = ranking.score, ranking.observed
    if callable(score) or callable(observed) or callable(intensity):
        return _visit_all(ranking, intensity).expected
    (scale, b), (total, first, second) = _scales(ranking, observed), rank_moments(ranking.sets, score, intensity)
    return np.array([scale * first, b * total, scale**2 * second, scale * b * first, b * b * total, total])


def _scales(ranking: Ranking, observed: Floats) -> tuple[Floats, Floats]:
    """1 / G² and b. With one G for all, a is c / G², where c is half of (the weight ranked below − that above)."""
    counts = ranking.counts
    scale = np.divide(1, observed**2, out=np.zeros(len(observed)), where=counts.n_event > 0)
    return scale, scale * (counts.n_left - counts.n_censor * ranking.exits_fail) / 2


def _from_pairs(ranking: Ranking, score: Floats, observed: Floats) -> RankSums:
    """O(n log n). Events at one time cancel from each other's c, which leaves the pairs of a concordance."""
    sets, counts, (scale, b) = ranking.sets, ranking.counts, _scales(ranking, observed)
    pairs = count_pairs(sets, counts, score, scale / 2, lead=True)
    lead = np.add.reduceat(pairs.lead if sets.weight is None else pairs.lead * sets.weight, sets.first[:-1])
    if ranking.exits_fail:  # an event and a row that is censored with it are then no pair
        partners = np.where(sets.status, counts.n_censor[sets.exit], counts.n_event[sets.exit])
        pairs.comparable[:] -= partners * scale[sets.exit] / 2
    happened = np.array([scale * lead / 2, b * counts.n_event])
    return RankSums(happened, np.array([pairs.balance, pairs.comparable]), np.empty(0))


def _visit_all(ranking: Ranking, intensity: Floats | OverTime) -> RankSums:
    """Every row at every event time, a block of times at once, so that memory stays linear."""
    sets, n, score, observed = ranking.sets, len(ranking.sets.order), ranking.score, ranking.observed
    if (cells := ranking.cells) > MAX_CELLS:
        raise InputError(
            f"This needs each row's value at each event time: {cells:,} values, and the limit is {MAX_CELLS:,}. Round "
            'the times or score a sample. For a parametric model, variance="jackknife" has no such limit.'
        )
    weight, entry = np.ones(n) if sets.weight is None else sets.weight, np.zeros(n, np.int64)
    entry = entry if sets.entry is None else sets.entry
    moments, slopes, blocks = np.zeros((8, len(sets.time))), np.zeros((2, n)), []
    for begin, end in zip(sets.bounds[:-1], sets.bounds[1:], strict=True):
        slots, last = begin + np.flatnonzero(ranking.counts.n_event[begin:end]), sets.first[end]
        width = max(_BLOCK_CELLS // (last - sets.first[begin]), 8)
        blocks += [(slots[k : k + width], last) for k in range(0, len(slots), width)]
    for slots, last in track(blocks, "Ranking at each event time", slow=cells > 10**8):
        rows = sets.first[slots[0]] + np.flatnonzero(entry[sets.first[slots[0]] : last] <= slots[-1])
        scores, rates = (_block(values, sets, rows, slots) for values in (score, intensity))
        g = _block(observed, sets, rows, slots) if callable(observed) else observed[slots, None].repeat(len(rows), 1)
        span = (entry, sets.exit, sets.status, weight, ranking.exits_fail)
        if fault := _visit(slots, rows, scores, np.argsort(scores, axis=1), g, rates, *span, moments, slopes):
            what = "risk must be a finite number" if fault == 1 else "The chance of being observed must be positive"
            raise InputError(f"{what} for every row at risk at each event time.")
    return RankSums(moments[:2], slopes, moments[2:])


def _block(values: Floats | OverTime, sets: RiskSets, rows: Ints, slots: Ints) -> Floats:
    """A line per time, or one line for all times."""
    block = values(sets.order[rows], sets.time[slots]).T if callable(values) else values[None, rows]
    return np.ascontiguousarray(block, np.float64)


@kernel
def _visit(
    slots: Ints,
    rows: Ints,
    scores: Floats,
    orders: Ints,
    observed: Floats,
    intensities: Floats,
    entry: Ints,
    exit: Ints,
    status: Ints,
    weight: Floats,
    exits_fail: bool,
    moments: Floats,
    slopes: Floats,
) -> int:
    """Add a block's slots to `moments` and `slopes`. Returns 1 for an unusable score, 2 for an unusable G, else 0."""
    members, below = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
    for t, j in enumerate(slots):
        line = min(t, len(scores) - 1)
        score, g, intensity = scores[line], observed[t], intensities[min(t, len(intensities) - 1)]
        size, total, failing, perfect = 0, 0.0, 0.0, 0.0
        for k in orders[line]:
            i = rows[k]
            if entry[i] <= j <= exit[i]:
                if not (np.isfinite(score[k]) and 0 < g[k] < np.inf):
                    return 2 if np.isfinite(score[k]) else 1
                members[size], size, total = k, size + 1, total + weight[i]
                if exit[i] == j:
                    failing += status[i] * weight[i] / g[k]
                    perfect += (status[i] or exits_fail) * weight[i] / g[k] / 2

        # What ranks below each row, a tie counting half: the weight, that over G, and that of the events over G².
        begin, plain, inverse, events, null = 0, 0.0, 0.0, 0.0, 0.0
        while begin < size:
            end, before = begin, (plain, inverse, events)
            while end < size and score[members[end]] == score[members[begin]]:
                k = members[end]
                w, end = weight[rows[k]], end + 1
                plain, inverse = plain + w, inverse + w / g[k]
                if exit[rows[k]] == j and status[rows[k]]:
                    events += w / (g[k] * g[k])
            for m in range(begin, end):
                below[m, 0], below[m, 1] = (plain + before[0]) / 2, (inverse + before[1]) / 2
                below[m, 2] = (events + before[2]) / 2
            null += (total - below[begin, 0]) * (inverse - before[1]) / total
            begin = end
        room = null - perfect if abs(null - perfect) > 1e-13 * perfect else 0.0

        for m in range(size):
            k = members[m]
            i, u = rows[k], 1 / g[k]
            w, rank, ends = weight[i], (total - below[m, 0]) * u, exit[i] == j
            a, b, shift = (null - rank) * u, room * u, failing * (rank + below[m, 1] - null) / total
            failed, rate = ends and status[i] > 0, w * intensity[k]
            slopes[0, i] += shift - below[m, 2] + failed * a
            slopes[1, i] += shift - (failed or (ends and exits_fail)) * failing * u / 2 + failed * b
            moments[0, j] += failed * w * a
            moments[1, j] += failed * w * b
            for index, value in enumerate((a, b, a * a, a * b, b * b, 1.0)):
                moments[2 + index, j] += rate * value
    return 0
