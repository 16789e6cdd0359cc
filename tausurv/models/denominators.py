"""What the denominators of a partial likelihood give each mark of a sweep, with Efron's correction for ties."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Indices
from tausurv.core.kernels import kernel
from tausurv.models.sweep import Sweep

_RUN = 2**15


@dataclass(frozen=True, eq=False)
class Denominators:
    """An event time has a term for each event, with a weight w, a sum of risk S and a mean x̄.

    Let v and u be the sums of risk × x at a pair's two marks, times `unit`. Each x̄ is a combination of those, so
    Σ w x̄ x̄ᵀ has rank two: it is v vᵀ at the first mark and the like of u + `lean` × v at the second, times `factor`.
    The methods turn a batch of u and v into something else, in place.
    """

    pairs: Indices
    events: Floats
    logs: float
    """Σ w log S."""
    unit: Floats
    """1 / S before any event is taken out."""
    hazard: Floats
    """Σ w / S. A pair's first mark has the part that the time's own events are not exposed to."""
    factor: Floats
    lean: Floats

    @classmethod
    def of(cls, sweep: Sweep, risk: Floats, events: Floats, room: Floats) -> Denominators:
        total, lean = sweep.totals(risk, room), np.empty(len(sweep.pairs))
        hazard, factor = events.copy(), events.copy() if len(lean) else events
        logs = _efron(sweep.pairs, sweep.tied, total, hazard, factor, lean)
        with np.errstate(all="ignore"):
            for begin in range(0, len(total), _RUN):
                logs += (events[begin : begin + _RUN] * np.log(total[begin : begin + _RUN])).sum()
            unit = np.reciprocal(total, out=total)
            hazard *= unit
        return cls(sweep.pairs, events, logs, unit, hazard, factor, lean)

    def variance(self) -> Floats:
        """Σ w / S², once a pair's marks are added up."""
        squares = self.factor.copy()
        squares[self.pairs] *= (1 + self.lean) ** 2
        with np.errstate(all="ignore"):
            return squares * self.unit * self.unit

    def to_leaning(self, batch: Floats, marks: slice) -> None:
        """The vectors whose squares add up to Σ w x̄ x̄ᵀ."""
        own, second = self._pairs_in(marks)
        _mix(batch, second, 0, self.lean[own])

    def to_means(self, batch: Floats, marks: slice) -> None:
        """The mean of the time's x̄, but at a pair's first mark."""
        second, hazard = self._pairs_in(marks)[1], self.hazard[marks]
        _mix(batch, second, 0, hazard[second - 1] / hazard[second])
        batch[second] *= (hazard[second] / self.unit[marks][second] / self.events[marks][second])[:, None]

    def to_drifts(self, batch: Floats, marks: slice) -> None:
        """Σ w x̄ / S, shared between a pair's marks as the hazard is."""
        own, second = self._pairs_in(marks)
        self.to_leaning(batch, marks)
        batch *= (self.factor[marks] * self.unit[marks])[:, None]
        _mix(batch, second, 1, self.lean[own])

    def _pairs_in(self, marks: slice) -> tuple[slice, Indices]:
        own = slice(*self.pairs.searchsorted(np.array([marks.start, marks.stop], np.uint32)))
        return own, self.pairs[own] - np.uint32(marks.start)


@kernel
def _efron(pairs: Indices, tied: Indices, total: Floats, hazard: Floats, factor: Floats, lean: Floats) -> float:
    """Share each pair's events between its marks, and return what that changes in Σ w log S.

    The k-th of d terms has the denominator S / q = g S + f × (S without the events), with f = k/d and g = 1 − f.
    """
    logs, product, shared = 0.0, 1.0, 1.0
    for pair in range(len(pairs)):
        t, step = pairs[pair], 1.0 / tied[pair]
        rest, weight = total[t - 1] / total[t], hazard[t] / tied[pair]
        if weight != shared:  # a logarithm costs more than the rest of a pair, so those of equal weight share one
            logs, product, shared = logs - shared * np.log(product), 1.0, weight
        g, f, gg, gf, ff = 1.0, 0.0, 1.0, 0.0, 0.0  # the sums of gq, fq and their products
        for k in range(1, tied[pair]):
            q = 1.0 / (1.0 - k * step * (1.0 - rest))
            fq, gq = k * step * q, (1.0 - k * step) * q
            g, f, gg, gf, ff = g + gq, f + fq, gg + gq * gq, gf + gq * fq, ff + fq * fq
            product *= q
            if product > 1e200:
                logs, product = logs - weight * np.log(product), 1.0
        lean[pair], total[t - 1] = gf / gg, total[t]
        hazard[t - 1], hazard[t] = weight * f, weight * g
        factor[t - 1], factor[t] = weight * max(ff - lean[pair] * gf, 0.0), weight * gg
    return logs - shared * np.log(product)


@kernel
def _mix(batch: Floats, second: Indices, back: int, shares: Floats) -> None:
    """Add a share of each pair's first row to its second, or the other way if `back` is 1."""
    for pair in range(len(second)):
        target, source = np.uint32(second[pair] - back), np.uint32(second[pair] - 1 + back)
        for a in range(batch.shape[1]):
            batch[target, a] += shares[pair] * batch[source, a]
