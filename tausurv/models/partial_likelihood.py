"""Cox's partial likelihood, with Efron's or Breslow's handling of ties."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.linalg import RUN, add_products
from tausurv.models.newton import Point, Solution, maximize
from tausurv.risksets import RiskSets
from tausurv.risksets.counts import add_exactly

_AHEAD = 128  # rows that are fetched together before they leave the risk set, so that their cache misses overlap


@dataclass(frozen=True, eq=False)
class PartialLikelihood:
    """`x` and `offset` are in the risk sets' order, and centred within each stratum."""

    sets: RiskSets
    x: Floats
    offset: Floats | None
    efron: bool

    def __call__(self, beta: Floats) -> Point:
        return self.with_event_weights(beta, self.sets.weight)

    def solve(self, *, gradient_rule: bool = False) -> Solution:
        """The maximum, from β = 0."""
        sets, events = self.sets, np.count_nonzero(self.sets.status)
        weight = float(events if sets.weight is None else sets.weight @ sets.status)
        return maximize(self, np.zeros(self.x.shape[1]), weight, weight / events, gradient_rule=gradient_rule)

    def with_event_weights(self, beta: Floats, weight: Floats | None) -> Point:
        """The likelihood with each event's term multiplied by `weight` ≥ 0. The risk sets keep their own weights."""
        sets, p = self.sets, len(beta)
        risk, linear = self._risk(beta, weight)
        hazard, between, gross, score = np.zeros((len(sets.time), 2)), np.zeros((p, p)), np.zeros((p, p)), np.zeros(p)
        logs = self._backward(risk, weight, hazard, between, None)
        risk *= self._exposure(hazard)
        second_moments(self.x, sets.status, weight, risk, score, gross)
        return Point(linear - logs, score, gross - between, gross.diagonal())

    def hazard(self, beta: Floats) -> Floats:
        """Each slot's increment of the hazard at the stratum's centre, and the variance of that for a known β."""
        return self._sweep(beta, None)[1][:, ::2].T

    def means(self, beta: Floats) -> tuple[Floats, Floats]:
        """Each slot's risk-weighted mean of x, and that mean times the slot's increment of the hazard."""
        means = np.zeros((len(self.sets.time), 3, len(beta)))
        self._sweep(beta, means)
        return means[:, 2], means[:, 0]

    def expected(self, beta: Floats) -> Floats:
        """The events that each row was expected to have, in the risk sets' order."""
        risk, hazard = self._sweep(beta, None)
        return risk * self._exposure(hazard) / (1.0 if self.sets.weight is None else self.sets.weight)

    def score_residuals(self, beta: Floats) -> Floats:
        """Each row's share of the score, times its weight, in the risk sets' order."""
        sets, means = self.sets, np.zeros((len(self.sets.time), 3, len(beta)))
        risk, hazard = self._sweep(beta, means)
        residuals = np.empty_like(self.x)
        rows = (self.x, sets.status, sets.weight, risk, self._exposure(hazard))
        _score_residuals(*rows, sets.first, sets.bounds, sets.entry, means, residuals)
        return residuals

    def _risk(self, beta: Floats, event_weight: Floats | None) -> tuple[Floats, float]:
        """Each row's weight × exp(η), and the events' weighted sum of η."""
        risk, sets = np.empty(len(self.x)), self.sets
        linear = _linear(self.x, beta, self.offset, sets.status, event_weight, risk)
        np.exp(risk, out=risk)
        if sets.weight is not None:
            risk *= sets.weight
        return risk, linear

    def _sweep(self, beta: Floats, means: Floats | None) -> tuple[Floats, Floats]:
        """The rows' risks and the slots' hazards, without the information."""
        risk, hazard = self._risk(beta, self.sets.weight)[0], np.zeros((len(self.sets.time), 3))
        self._backward(risk, self.sets.weight, hazard, np.zeros((0, 0)), means)
        return risk, hazard

    def _backward(
        self, risk: Floats, weight: Floats | None, hazard: Floats, between: Floats, means: Floats | None
    ) -> float:
        sets = self.sets
        rows = (self.x, sets.status, weight, risk)
        return _backward(*rows, sets.first, sets.bounds, sets.entering, self.efron, hazard, between, means)

    def _exposure(self, hazard: Floats) -> Floats:
        """The baseline hazard that each row was exposed to. `hazard` is used up."""
        sets, exposure = self.sets, np.empty(len(self.x))
        _exposure(sets.status, sets.first, sets.bounds, sets.entry, hazard, exposure)
        return exposure


def centre(sets: RiskSets, x: Floats) -> Floats:
    """Subtract, in place, the mean of each stratum's events, and return those means.

    The likelihood is unchanged. At its maximum this is also the mean of the risk sets' means, so the information loses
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
        for i in range(begin, end):
            events += status[i]
            for k in range(x.shape[1]):
                mean[k] += status[i] * (x[i, k] - x[anchor, k])  # so that a constant column becomes exactly 0
        for k in range(x.shape[1]):
            mean[k] = x[anchor, k] + mean[k] / max(events, 1)
        for i in range(begin, end):
            for k in range(x.shape[1]):
                x[i, k] -= mean[k]


@kernel
def _linear(x: Floats, beta: Floats, offset: Floats | None, status: Ints, weight: Floats | None, eta: Floats) -> float:
    total = 0.0
    for i in range(len(x)):
        value = 0.0 if offset is None else offset[i]
        for k in range(len(beta)):
            value += x[i, k] * beta[k]
        eta[i] = value
        total += value * status[i] * (1.0 if weight is None else weight[i])
    return total


def linear_predictor(likelihood: PartialLikelihood, beta: Floats) -> Floats:
    """η in the risk sets' order."""
    return row_products(likelihood.x, beta, likelihood.offset)


def row_products(x: Floats, beta: Floats, offset: Floats | None) -> Floats:
    """xβ + offset. Equal rows get equal bits, which BLAS does not promise and ranking needs."""
    eta = np.empty(len(x))
    _linear(x, beta, offset, np.zeros(len(x), np.int8), None, eta)
    return eta


@kernel
def _tied_terms(tied: int, share: float) -> tuple[float, float, float, float, float, float]:
    """Efron's means over k < d, with f = k/d and q = 1 / (1 − f × share), of: log q, q, fq, q², fq² and f²q²."""
    logs, product, q1, fq1, q2, fq2, ffq2, step = 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0 / tied
    for k in range(tied):
        f = k * step
        q = 1.0 / (1.0 - f * share)
        q1, fq1, q2, fq2, ffq2 = q1 + q, fq1 + f * q, q2 + q * q, fq2 + f * q * q, ffq2 + (f * q) ** 2
        product *= q
        if product > 1e200:
            logs, product = logs + np.log(product), 1.0
    return (logs + np.log(product)) * step, q1 * step, fq1 * step, q2 * step, fq2 * step, ffq2 * step


@kernel
def _backward(
    x: Floats,
    status: Ints,
    weight: Floats | None,
    risk: Floats,
    first: Ints,
    bounds: Ints,
    entering: tuple[Ints, Ints] | None,
    efron: bool,
    hazard: Floats,
    between: Floats,
    means: Floats | None,
) -> float:
    """Sum over the risk sets from the last time to the first, and return the log-denominators' sum.

    `hazard` gets each slot's increment, the part of it that its own events do not see and, if it has a third column,
    the increment's variance. `between` gets Σ d x̄ x̄ᵀ, unless it is empty.
    `means` gets x̄ times each of those two increments, and x̄ itself. With delayed entry the sums carry their rounding
    error, because a row that has left may have been far larger than all that remain.
    """
    p = x.shape[1]
    s1, s1_error, e1 = np.zeros(p), np.zeros(p), np.zeros(p)
    lines, factor, used, logs, product = np.empty((p, RUN)), np.empty(RUN), 0, 0.0, 1.0
    leaving = np.empty((_AHEAD, p + 1))
    entrants, entered = (first, first) if entering is None else entering
    for stratum in range(len(bounds) - 1):
        s0, s0_error, members, fetched = 0.0, 0.0, 0, len(x)
        for j in range(bounds[stratum + 1] - 1, bounds[stratum] - 1, -1):
            if members == 0:
                s0, s0_error, s1[:], s1_error[:] = 0.0, 0.0, 0.0, 0.0
            members += first[j + 1] - first[j]
            tied, d, e0 = 0, 0.0, 0.0
            several = efron and first[j + 1] - first[j] > 1
            if several:
                e1[:] = 0.0
            for i in range(first[j], first[j + 1]):
                r = risk[i]
                tied += status[i]
                d += status[i] * (1.0 if weight is None else weight[i])
                if entering is None:
                    s0 += r
                    for k in range(p):
                        s1[k] += r * x[i, k]
                else:
                    s0, s0_error = add_exactly(s0, s0_error, r)
                    for k in range(p):
                        s1[k], s1_error[k] = add_exactly(s1[k], s1_error[k], r * x[i, k])
                if several:
                    r *= status[i]
                    e0 += r
                    for k in range(p):
                        e1[k] += r * x[i, k]
            if tied:
                unit = 1.0 / (s0 + s0_error)
                log_q, q, fq, qq, fqq, ffqq = 0.0, 1.0, 0.0, 1.0, 0.0, 0.0
                if efron and tied > 1:
                    log_q, q, fq, qq, fqq, ffqq = _tied_terms(tied, e0 * unit)
                if d == 1 and 1e-100 < unit < 1e100:  # a logarithm costs more than the rest of an untied event
                    logs, product = logs - log_q, product * unit
                    if not 1e-200 < product < 1e200:
                        logs, product = logs - np.log(product), 1.0
                else:
                    logs += d * (np.log(s0 + s0_error) - log_q)
                hazard[j, 0], hazard[j, 1] = d * q * unit, d * fq * unit
                if hazard.shape[1] > 2:
                    hazard[j, 2] = d * qq * unit * unit
                # The tied terms' x̄ x̄ᵀ add up to a matrix of rank two, which enters as two rows.
                if len(between):
                    factor[used], lean = d * qq, fqq / qq if fq > 0 else 0.0
                    for k in range(p):
                        lines[k, used] = unit * (s1[k] + s1_error[k] - lean * e1[k])
                    used += 1
                    if fq > 0:
                        factor[used] = d * max(ffqq - lean * fqq, 0.0)
                        for k in range(p):
                            lines[k, used] = unit * e1[k]
                        used += 1
                    if used >= RUN - 1:
                        add_products(lines, factor[:used], between)
                        used = 0
                if means is not None:
                    for k in range(p):
                        whole, own = (s1[k] + s1_error[k]) * unit, e1[k] * unit
                        means[j, 0, k] = d * unit * (qq * whole - fqq * own)
                        means[j, 1, k] = d * unit * (fqq * whole - ffqq * own)
                        means[j, 2, k] = q * whole - fq * own
            if entering is not None:
                for place in range(entered[j + 1] - 1, entered[j] - 1, -1):
                    if place < fetched:
                        fetched = max(place + 1 - _AHEAD, entered[bounds[stratum]])
                        _fetch(x, risk, entrants[fetched : place + 1], leaving)
                    members, line = members - 1, place - fetched
                    s0, s0_error = add_exactly(s0, s0_error, -leaving[line, p])
                    for k in range(p):
                        s1[k], s1_error[k] = add_exactly(s1[k], s1_error[k], -leaving[line, k])
    if used:
        add_products(lines, factor[:used], between)
    return logs - np.log(product)


@kernel
def _fetch(x: Floats, risk: Floats, rows: Ints, terms: Floats) -> None:
    """Some rows' risk × x, and then their risk."""
    p = x.shape[1]
    for line in range(len(rows)):
        i = rows[line]
        terms[line, p] = risk[i]
        for k in range(p):
            terms[line, k] = risk[i] * x[i, k]


@kernel
def _exposure(status: Ints, first: Ints, bounds: Ints, entry: Ints | None, hazard: Floats, exposure: Floats) -> None:
    for stratum in range(len(bounds) - 1):
        total = error = 0.0
        for j in range(bounds[stratum], bounds[stratum + 1]):
            step, unseen = hazard[j, 0], hazard[j, 1]
            hazard[j, 0], hazard[j, 1] = total, error  # from here on: the cumulative hazard before slot j
            total, error = add_exactly(total, error, step)
            for i in range(first[j], first[j + 1]):
                seen = total if entry is None else (total - hazard[entry[i], 0]) + (error - hazard[entry[i], 1])
                exposure[i] = max(seen - status[i] * unseen, 0.0)


@kernel
def second_moments(
    x: Floats, status: Ints, weight: Floats | None, expected: Floats, score: Floats, gross: Floats
) -> None:
    """The score Σ (observed − expected) x, and Σ expected x xᵀ."""
    lines, residual = np.empty((x.shape[1], RUN)), np.empty(RUN)
    for begin in range(0, len(x), RUN):
        size = min(RUN, len(x) - begin)
        for i in range(size):
            residual[i] = status[begin + i] * (1.0 if weight is None else weight[begin + i]) - expected[begin + i]
        for tile in range(0, size, 64):
            rows = x[begin + tile : begin + min(tile + 64, size)]
            for k in range(x.shape[1]):
                line = lines[k, tile:]
                for i in range(len(rows)):
                    line[i] = rows[i, k]
        for k in range(x.shape[1]):
            score[k] += np.dot(residual[:size], lines[k, :size])
        add_products(lines, expected[begin : begin + size], gross)


@kernel
def _score_residuals(
    x: Floats,
    status: Ints,
    weight: Floats | None,
    risk: Floats,
    exposure: Floats,
    first: Ints,
    bounds: Ints,
    entry: Ints | None,
    means: Floats,
    residuals: Floats,
) -> None:
    total, before = np.zeros(x.shape[1]), means[:, 0]
    for stratum in range(len(bounds) - 1):
        total[:] = 0.0
        for j in range(bounds[stratum], bounds[stratum + 1]):
            for k in range(x.shape[1]):
                before[j, k], total[k] = total[k], total[k] + before[j, k]
            for i in range(first[j], first[j + 1]):
                event = status[i] * (1.0 if weight is None else weight[i])
                for k in range(x.shape[1]):
                    seen = total[k] - status[i] * means[j, 1, k] - (0.0 if entry is None else before[entry[i], k])
                    residuals[i, k] = event * (x[i, k] - means[j, 2, k]) - risk[i] * (x[i, k] * exposure[i] - seen)
