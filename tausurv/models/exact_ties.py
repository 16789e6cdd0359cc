"""Cox's conditional likelihood for tied times: the chance that just these d rows failed, given that d did."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.models.by_row import row_products
from tausurv.models.newton import Point
from tausurv.models.partial_likelihood import PartialLikelihood
from tausurv.risksets import count

MAX_WORK = 10**9
"""The limit on rows × tied events × (columns + 2)², which is about the cost of one iteration."""
_NO_ENTRY = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class ExactLikelihood(PartialLikelihood):
    """Only the likelihood is exact. As in R, the hazard and the martingale residuals are Breslow's."""

    def __call__(self, beta: Floats) -> Point:
        sets, tied, p = self.sets, self._tied, len(beta)
        single = self.scaled(beta, (tied == 0) * 1.0)
        score, information, gross = single.score, single.information, np.zeros(p)
        eta = row_products(self.x, beta, self.offset)
        rows = (self.x, eta, sets.status, _NO_ENTRY if sets.entry is None else sets.entry)
        loglik = _tied_times(*rows, sets.first, sets.bounds, tied, score, information, gross)
        return Point(single.loglik + loglik, score, information, np.add(gross, np.asarray(single.gross)))

    @cached_property
    def _tied(self) -> Ints:
        """The events in each slot that has several, and 0 elsewhere."""
        sets, counts, cost = self.sets, count(self.sets), (self.x.shape[1] + 2) ** 2
        tied = np.where(counts.n_event > 1, counts.n_event, 0)
        size = np.diff(sets.first[sets.bounds])
        if sets.entry is None:
            work = cost * size @ np.maximum.reduceat(tied, sets.bounds[:-1])
        else:
            work = cost * counts.n_risk @ tied + size.repeat(np.diff(sets.bounds)) @ (tied > 0)
        if work > MAX_WORK:
            raise InputError(
                f"Exact ties would take {work:.1e} operations an iteration, with up to {tied.max():,.0f} events at one "
                f'time, and the limit is {MAX_WORK:.0e}. Use ties="efron".'
            )
        return tied.astype(np.int64)


@kernel
def _add_row(x: Floats, risk: float, depth: int, ratio: Floats, mean: Floats, spread: Floats, gap: Floats) -> None:
    """Let one more row into the subsets of each size k ≤ depth.

    With eₖ the sum over subsets of size k of their product of risks, `ratio[k]` is eₖ / eₖ₋₁, which cannot overflow as
    eₖ does. `mean[k]` and `spread[k]` are the mean and the covariance of a subset's Σx. A subset either has the new row
    or lacks it, so each is updated as a mixture of two parts, and nothing cancels.
    """
    for k in range(depth, 0, -1):
        total = ratio[k] + risk
        has, lacks = risk / total, ratio[k] / total
        ratio[k] = total if k == 1 else total * (ratio[k - 1] / (ratio[k - 1] + risk))
        for a in range(len(x)):
            gap[a] = x[a] + mean[k - 1, a] - mean[k, a]
            mean[k, a] += has * gap[a]
            for b in range(a + 1):
                spread[k, a, b] = lacks * (spread[k, a, b] + has * gap[a] * gap[b]) + has * spread[k - 1, a, b]


@kernel
def _tied_times(
    x: Floats,
    eta: Floats,
    status: Ints,
    entry: Ints,
    first: Ints,
    bounds: Ints,
    tied: Ints,
    score: Floats,
    information: Floats,
    gross: Floats,
) -> float:
    """Add the terms of the tied slots. A risk set grows from the later one, unless delayed entry takes rows out."""
    p, most, loglik = x.shape[1], tied.max() + 1, 0.0
    ratio, mean, spread, gap = np.zeros(most), np.zeros((most, p)), np.zeros((most, p, p)), np.zeros(p)
    for stratum in range(len(bounds) - 1):
        depth = int(tied[bounds[stratum] : bounds[stratum + 1]].max())
        end = first[bounds[stratum + 1]]
        pending, members = end, 0
        for j in range(bounds[stratum + 1] - 1, bounds[stratum] - 1, -1):
            d = tied[j]
            if d == 0:
                continue
            if len(entry):
                depth = d
                pending, members = end, 0
            if members == 0:
                ratio[: depth + 1], mean[: depth + 1], spread[: depth + 1] = 0.0, 0.0, 0.0
            for i in range(first[j], pending):
                if not len(entry) or entry[i] <= j:
                    members += 1
                    _add_row(x[i], max(np.exp(eta[i]), 1e-300), min(depth, members), ratio, mean, spread, gap)
            pending = first[j]
            for i in range(first[j], first[j + 1]):
                loglik += status[i] * eta[i]
                for a in range(p):
                    score[a] += status[i] * x[i, a]
                    gross[a] += status[i] * x[i, a] ** 2
            for k in range(1, d + 1):
                loglik -= np.log(ratio[k])
            for a in range(p):
                score[a] -= mean[d, a]
                gross[a] += spread[d, a, a]
                for b in range(p):
                    information[a, b] += spread[d, max(a, b), min(a, b)]
    return loglik
