"""Cox's partial likelihood, with Efron's or Breslow's handling of ties."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Indices, Ints
from tausurv.core.kernels import kernel
from tausurv.core.products import Products, add_row_products
from tausurv.models.by_row import add_rows, row_products
from tausurv.models.denominators import Denominators
from tausurv.models.newton import Point, Solution, maximize
from tausurv.models.sweep import FRESH, MARKED, Sweep
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """`x` and `offset` are in the risk sets' order, and centred within each stratum."""

    sets: RiskSets
    sweep: Sweep
    x: Floats
    offset: Floats | None

    def __call__(self, beta: Floats) -> Point:
        return self.scaled(beta, None)

    def solve(self, *, gradient_rule: bool = False) -> Solution:
        """The maximum, from β = 0."""
        weight, events = float(self.sweep.events.sum()), np.count_nonzero(self.sets.status)
        return maximize(self, np.zeros(self.x.shape[1]), weight, weight / events, gradient_rule=gradient_rule)

    def scaled(self, beta: Floats, scale: Floats | None) -> Point:
        """The likelihood with the terms of each slot multiplied by its `scale` ≥ 0."""
        sets, sweep, p = self.sets, self.sweep, len(beta)
        weight, events = sets.weight, sweep.events
        if scale is not None:
            weight, events = scale[sets.exit] * (1.0 if weight is None else weight), events * scale[sweep.slot]
        by_row, between, gross = np.empty((2, len(self.x))), Products(p), Products(p, 1)
        expected, risk = by_row
        linear = self._risk(beta, weight, risk)
        at = Denominators.of(sweep, risk, events, room=expected)  # which is filled only once the units are done with
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            at.to_leaning(batch, marks)
            add_row_products(batch, at.factor[marks].reshape(1, -1), between.parts)
        sweep.exposure(at.hazard, expected)
        _observed_less_expected(sets.status, weight, expected, risk)
        add_row_products(self.x, by_row, gross.parts)
        sums = gross.sums()
        return Point(linear - at.logs, sums[p], sums[:p] - between.sums(), sums.diagonal())

    def hazard(self, beta: Floats) -> Floats:
        """Each slot's increment of the hazard at the stratum's centre, and the variance of that for a known β."""
        sweep, at = self.sweep, self._at(beta)[1]
        return np.array([np.bincount(sweep.slot, each, len(self.sets.time)) for each in (at.hazard, at.variance())])

    def deviations(self, beta: Floats, events: Ints) -> Floats:
        """x − x̄(t) for the rows that have an event, given in the order of their slots."""
        sweep, (risk, at), deviations = self.sweep, self._at(beta), self.x.take(events, 0)
        slots, mark = self.sets.exit[events], np.zeros(len(self.sets.time), np.int64)
        mark[sweep.slot] = np.arange(len(sweep.slot))
        mark[sweep.slot[sweep.pairs]] = sweep.pairs
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            at.to_means(batch, marks)
            low, high = slots.searchsorted([int(sweep.slot[marks.stop - 1]), int(sweep.slot[marks.start]) + 1])
            deviations[low:high] -= batch.take(mark[slots[low:high]] - marks.start, 0)
        return deviations

    def drift(self, beta: Floats) -> Floats:
        """Each slot's Σ x̄ dΛ₀."""
        sweep, (risk, at), drift = self.sweep, self._at(beta), np.zeros((len(self.sets.time), len(beta)))
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            at.to_drifts(batch, marks)
            add_rows(batch, sweep.slot[marks].astype(np.int64), drift)
        return drift

    def expected(self, beta: Floats) -> Floats:
        """The events that each row was expected to have, in the risk sets' order."""
        (risk, at), exposure = self._at(beta), np.empty(len(self.x))
        self.sweep.exposure(at.hazard, exposure)
        return risk * exposure / (1.0 if self.sets.weight is None else self.sets.weight)

    def score_residuals(self, beta: Floats) -> Floats:
        """Each row's share of the score, times its weight, in the risk sets' order."""
        sets, sweep, (risk, at) = self.sets, self.sweep, self._at(beta)
        exposure, residuals = np.empty(len(self.x)), np.zeros(self.x.shape)
        sweep.exposure(at.hazard, exposure)
        observed = sets.status * (np.ones(1) if sets.weight is None else sets.weight)
        steps, errors = (sweep.row, sweep.sign, sweep.flags), np.zeros_like(self.x if sweep.delayed else self.x[:1])
        mean, drift = np.empty((2, len(sweep.slot), len(beta)))
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            mean[marks] = drift[marks] = batch
            at.to_means(mean[marks], marks)
            at.to_drifts(drift[marks], marks)
        _score_residuals(*steps, self.x, observed, risk, exposure, mean, drift, residuals, errors)
        return residuals

    def _risk(self, beta: Floats, event_weight: Floats | None, risk: Floats) -> float:
        """Fill in each row's weight × exp(η), and return the events' weighted sum of η."""
        linear = _sum_over_events(row_products(self.x, beta, self.offset, out=risk), self.sets.status, event_weight)
        np.exp(risk, out=risk)
        if self.sets.weight is not None:
            risk *= self.sets.weight
        return linear

    def _at(self, beta: Floats) -> tuple[Floats, Denominators]:
        self._risk(beta, self.sets.weight, risk := np.empty(len(self.x)))
        return risk, Denominators.of(self.sweep, risk, self.sweep.events, np.empty(len(risk)))


def centre(sets: RiskSets, x: Floats) -> Floats:
    """Subtract, in place, the mean of each stratum's events, or of a sample of them, and return those means.

    The likelihood is unchanged. At its maximum that is also the mean of the risk sets' means, so the information loses
    the least to cancellation, and exp(η) stays far from overflow.
    """
    centres = np.zeros((len(sets.bounds) - 1, x.shape[1]))
    _centre(x, sets.status, sets.first[sets.bounds], centres)
    return centres


def uncentred(sets: RiskSets, x: Floats, centres: Floats) -> Floats:
    """The model matrix as it was before `centre`, in the data's order."""
    original = np.empty(x.shape)
    _uncentre(x, sets.order, sets.first[sets.bounds], np.array(centres), original)
    return original


@kernel
def _uncentre(x: Floats, order: Ints, rows: Ints, centres: Floats, original: Floats) -> None:
    for stratum in range(len(centres)):
        for i in range(rows[stratum], rows[stratum + 1]):
            for k in range(x.shape[1]):
                original[order[i], k] = x[i, k] + centres[stratum, k]


@kernel
def _centre(x: Floats, status: Ints, rows: Ints, centres: Floats) -> None:
    for stratum in range(len(centres)):
        begin, end, mean = rows[stratum], rows[stratum + 1], centres[stratum]
        anchor, events = begin + np.argmax(status[begin:end]), 0
        for i in range(anchor, end, 1 + status[begin:end].sum() // _SAMPLE):
            events += status[i]
            for k in range(x.shape[1]):
                mean[k] += status[i] * (x[i, k] - x[anchor, k])  # so that a constant column becomes exactly 0
        for k in range(x.shape[1]):
            mean[k] = x[anchor, k] + mean[k] / max(events, 1)
        for i in range(begin, end):
            for k in range(x.shape[1]):
                x[i, k] -= mean[k]


@kernel
def _sum_over_events(values: Floats, status: Ints, weight: Floats | None) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * (status[i] * (1.0 if weight is None else weight[i]))
    return total


@kernel
def _observed_less_expected(status: Ints, weight: Floats | None, exposure: Floats, risk: Floats) -> None:
    """In place, `exposure` becomes each row's expected events, and `risk` its residual."""
    for i in range(len(risk)):
        exposure[i] *= risk[i]
        risk[i] = status[i] * (1.0 if weight is None else weight[i]) - exposure[i]


@kernel
def _score_residuals(
    row: Indices,
    sign: Ints,
    flags: Ints,
    x: Floats,
    observed: Floats,
    risk: Floats,
    exposure: Floats,
    mean: Floats,
    drift: Floats,
    residuals: Floats,
    errors: Floats,
) -> None:
    """Forward in time, with Σ x̄ dΛ₀ so far. A row's entry comes first, and leaves that sum in its place.

    A row that enters late may have far more risk than those before it, so the sum carries its rounding error.
    """
    p, t = x.shape[1], len(mean)
    seen, error = np.zeros(p), np.zeros(p)
    for s in range(len(row) - 1, -1, -1):
        i = row[s]
        if flags[s] & MARKED:
            t -= 1
            for a in range(p):
                seen[a], error[a] = add_exactly(seen[a], error[a], drift[t, a])
        if sign[s] < 0:
            for a in range(p):
                residuals[i, a], errors[i, a] = seen[a], error[a]
        elif sign[s]:
            now, entry = min(t, len(mean) - 1), min(i, len(errors) - 1)
            for a in range(p):
                own = (seen[a] - residuals[i, a]) + (error[a] - errors[entry, a])
                residuals[i, a] = observed[i] * (x[i, a] - mean[now, a]) - risk[i] * (x[i, a] * exposure[i] - own)
        if flags[s] & FRESH:
            for a in range(p):
                seen[a] = error[a] = 0.0
