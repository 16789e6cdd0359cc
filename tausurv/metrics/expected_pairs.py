"""What a Cox model expects of pairs whose order is not seen: the authors' summaries `Re.fix` and `Re.imp`."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.metrics.rank_sums import Ranking
from tausurv.risksets.ordering import sort_with_order


def over_all_pairs(ranking: Ranking, score: Floats) -> float:
    """The mean of tanh(|ηᵢ − ηₖ| / 2) over the pairs within strata. It needs one row per subject."""
    sets = ranking.sets
    if sets.start is not None:
        return np.nan
    weight = np.ones(len(score)) if sets.weight is None else sets.weight
    gain, pairs = _pair_sums(score, weight, sets.first[sets.bounds])
    return gain / pairs


def after_last_event(ranking: Ranking, score: Floats, *, weighted: bool) -> tuple[float, float, int]:
    """What those who outlast their stratum's last event would add to Σa and to Σb, and how many they are."""
    sets, observed = ranking.sets, ranking.observed
    slots = np.where(ranking.counts.n_event > 0, np.arange(len(sets.time)), -1)
    last = np.maximum.reduceat(slots, sets.bounds[:-1])[sets.stratum]
    entered = last >= (0 if sets.entry is None else sets.entry)
    rows = np.flatnonzero(entered & (sets.exit >= last) & (sets.status == 0))
    if not len(rows):
        return 0.0, 0.0, 0
    weight, last = np.ones(len(rows)) if sets.weight is None else sets.weight[rows], last[rows]
    if weighted and callable(observed):
        slots, starts = np.unique(last, return_index=True)
        parts = zip(np.split(sets.order[rows], starts[1:]), sets.time[slots, None], strict=True)
        weight = weight / np.concatenate([observed(*part)[:, 0] for part in parts])
    elif weighted and not callable(observed):
        weight = weight / observed[last]
    gain, pairs = _pair_sums(score[rows], weight, np.searchsorted(rows, sets.first[sets.bounds]))
    return gain / 2, pairs / 2, len(rows)


def _pair_sums(score: Floats, weight: Floats, bounds: Ints) -> tuple[float, float]:
    """Σ wᵢwₖ tanh(|ηᵢ − ηₖ| / 2) and Σ wᵢwₖ over the pairs within strata, in linear time after a sort.

    With x = exp(−|ηᵢ − ηₖ|), tanh is 2 / (1 + x) − 1, and the sum of a power of x over pairs is a running sum. The
    series 1 − x + x² − … is cut after 22 terms, with the weights of Cohen, Rodriguez Villegas and Zagier (2000) that
    leave an error under 1e-16.
    """
    terms = 22
    size = np.cosh(terms * np.arccosh(3.0))
    step, tail, series = -1.0, -size, np.empty(terms)
    for k in range(terms):
        tail = step - tail
        series[k], step = tail / size, step * (k + terms) * (k - terms) / ((k + 0.5) * (k + 1))
    ordered, order = sort_with_order(score, bounds)
    return _sum_powers(ordered, weight.take(order), bounds, series)


@kernel
def _sum_powers(score: Floats, weight: Floats, bounds: Ints, series: Floats) -> tuple[float, float]:
    gain, pairs, powers = 0.0, 0.0, np.empty(len(series))
    for stratum in range(len(bounds) - 1):
        powers[:] = 0.0  # Σ w xᵐ over the lower scores
        tied, mean = 0.0, 0.0
        for i in range(bounds[stratum], bounds[stratum + 1]):
            if i > bounds[stratum] and score[i] > score[i - 1]:
                x, decay, total = np.exp(score[i - 1] - score[i]), 1.0, 0.0
                for m in range(len(series)):
                    powers[m] = (powers[m] + tied) * decay
                    total, decay = total + series[m] * powers[m], decay * x
                tied, mean = 0.0, 2 * total - powers[0]
            gain, pairs = gain + weight[i] * mean, pairs + weight[i] * (powers[0] + tied)
            tied += weight[i]
    return gain, pairs
