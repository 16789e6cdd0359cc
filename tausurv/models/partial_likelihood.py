"""Cox's partial likelihood, with Efron's or Breslow's handling of ties."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Indices, Ints
from tausurv.core.kernels import kernel
from tausurv.core.products import Products, add_row_products
from tausurv.models.by_row import row_products
from tausurv.models.newton import Point, Solution, maximize
from tausurv.models.sandwich import add_rows
from tausurv.models.sweep import FRESH, MARKED, Sweep
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

_RUN = 2**15
_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Denominators:
    """The sums of risk S at one β, by mark. A time's terms add up to Σ w log S, Σ w / S, and Σ w x̄ x̄ᵀ.

    With v and u the sums of risk × x at a pair's marks, times `unit`, its x̄ x̄ᵀ add up to a matrix of rank two:
    that of v at the first mark and that of u + `lean` × v at the second, each times its `factor`.
    """

    logs: float
    unit: Floats
    """1 / S. Both marks of a pair have that of the second."""
    hazard: Floats
    factor: Floats
    lean: Floats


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
        at = self._denominators(risk, events)
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            _lean(batch, marks.start, sweep.pairs, at.lean)
            add_row_products(batch, at.factor[marks].reshape(1, -1), between.parts)
        sweep.exposure(at.hazard, expected)
        _observed_less_expected(sets.status, weight, expected, risk)
        add_row_products(self.x, by_row, gross.parts)
        sums = gross.sums()
        return Point(linear - at.logs, sums[p], sums[:p] - between.sums(), sums.diagonal())

    def hazard(self, beta: Floats) -> Floats:
        """Each slot's increment of the hazard at the stratum's centre, and the variance of that for a known β."""
        sweep, at = self.sweep, self._at(beta)[1]
        squares = at.factor.copy()
        squares[sweep.pairs] *= (1 + at.lean) ** 2
        with np.errstate(all="ignore"):
            parts = at.hazard, squares * at.unit * at.unit
        return np.array([np.bincount(sweep.slot, each, len(self.sets.time)) for each in parts])

    def means(self, beta: Floats) -> Floats:
        """Each slot's risk-weighted mean of x, where it has events."""
        return self._by_slot(self._means(*self._at(beta))[0])

    def drift(self, beta: Floats) -> Floats:
        """Each slot's Σ x̄ dΛ₀."""
        return self._by_slot(self._means(*self._at(beta))[1])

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
        mean, drift = self._means(risk, at)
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
        return risk, self._denominators(risk, self.sweep.events)

    def _denominators(self, risk: Floats, events: Floats) -> Denominators:
        sweep, total = self.sweep, self.sweep.totals(risk)
        hazard, factor, lean = events.copy(), events.copy() if len(sweep.pairs) else events, np.empty(len(sweep.pairs))
        logs = _efron(sweep.pairs, sweep.tied, total, hazard, factor, lean)
        with np.errstate(all="ignore"):
            for begin in range(0, len(total), _RUN):
                logs += (events[begin : begin + _RUN] * np.log(total[begin : begin + _RUN])).sum()
            unit = np.reciprocal(total, out=total)
            hazard *= unit
        return Denominators(logs, unit, hazard, factor, lean)

    def _means(self, risk: Floats, at: Denominators) -> Floats:
        """Two tables with a row per mark: the time's x̄, or 0 at a pair's first; and Σ x̄ dΛ₀ over the mark's share."""
        sweep = self.sweep
        tables = np.empty((2, len(at.unit), self.x.shape[1]))
        for marks, batch in sweep.sums(self.x, risk, at.unit):
            terms = (sweep.events, at.unit, at.hazard, at.factor, at.lean)
            _mean_tables(batch, marks.start, sweep.pairs, *terms, *tables)
        return tables

    def _by_slot(self, table: Floats) -> Floats:
        sums = np.zeros((len(self.sets.time), table.shape[1]))
        add_rows(table, self.sweep.slot.astype(np.int64), sums)
        return sums


def centre(sets: RiskSets, x: Floats) -> Floats:
    """Subtract, in place, the mean of each stratum's events, or of a sample of them, and return those means.

    The likelihood is unchanged. At its maximum that is also the mean of the risk sets' means, so the information loses
    the least to cancellation, and exp(η) stays far from overflow.
    """
    centres = np.zeros((len(sets.bounds) - 1, x.shape[1]))
    _centre(x, sets.status, sets.first[sets.bounds], centres)
    return centres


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
def _lean(batch: Floats, begin: int, pairs: Indices, lean: Floats) -> None:
    for pair in range(np.searchsorted(pairs, begin), np.searchsorted(pairs, begin + len(batch))):
        t, share = pairs[pair] - begin, lean[pair]
        for a in range(batch.shape[1]):
            batch[t, a] += share * batch[t - 1, a]


@kernel
def _observed_less_expected(status: Ints, weight: Floats | None, exposure: Floats, risk: Floats) -> None:
    """In place, `exposure` becomes each row's expected events, and `risk` its residual."""
    for i in range(len(risk)):
        exposure[i] *= risk[i]
        risk[i] = status[i] * (1.0 if weight is None else weight[i]) - exposure[i]


@kernel
def _mean_tables(
    batch: Floats,
    begin: int,
    pairs: Indices,
    events: Floats,
    unit: Floats,
    hazard: Floats,
    factor: Floats,
    lean: Floats,
    mean: Floats,
    drift: Floats,
) -> None:
    end, p = begin + len(batch), batch.shape[1]
    for t in range(begin, end):
        for a in range(p):
            mean[t, a] = batch[t - begin, a]
            drift[t, a] = factor[t] * unit[t] * batch[t - begin, a]
    for pair in range(np.searchsorted(pairs, begin), np.searchsorted(pairs, end)):
        t = pairs[pair]
        with_events, without = hazard[t] / unit[t] / events[t], hazard[t - 1] / unit[t] / events[t]
        for a in range(p):
            drift[t, a] += factor[t] * unit[t] * lean[pair] * mean[t - 1, a]
            drift[t - 1, a] += lean[pair] * drift[t, a]
            mean[t - 1, a], mean[t, a] = 0.0, with_events * mean[t, a] + without * mean[t - 1, a]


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
