"""Fine and Gray's pseudo-likelihood and its influence functions, by running sums.

A row that had a competing event at X stays at risk at a later t with the weight G(t−) / G(X−), where G is the
Kaplan-Meier curve of censoring in its group. Each censoring shrinks all such weights in a group by one factor, so their
sums can be carried along in time, and nothing is quadratic.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import AHEAD, prefetch_row
from tausurv.core.products import Products, add_row_products
from tausurv.models.newton import Point
from tausurv.risksets import RiskSets

CENSORED, EVENT, COMPETING = 0, 1, 2


@dataclass(frozen=True, eq=False)
class Censoring:
    """How each row ended, and what that does to its group's G. Rows are in the risk sets' order."""

    first: Ints
    kind: Ints
    group: Ints
    n_groups: int
    at_risk: Floats
    """The rows of its group that are still followed at its time."""
    keep: Floats
    """The factor by which G falls at this time, on a group's last row there, and 1 on the others."""
    events: Floats
    """The number of events in each slot."""

    @classmethod
    def of(cls, sets: RiskSets, competing: Bools, group: Ints) -> Censoring:
        kind, n_groups = (sets.status + COMPETING * competing).astype(np.int8), int(group.max()) + 1
        at_risk, keep, events = np.empty(len(kind)), np.ones(len(kind)), np.zeros(len(sets.time))
        _censoring(sets.first, kind, group, n_groups, at_risk, keep, events)
        return cls(sets.first, kind, group, n_groups, at_risk, keep, events)

    @property
    def layout(self) -> tuple[Ints, Ints, Ints, int, Floats, Floats]:
        return self.first, self.kind, self.group, self.n_groups, self.keep, self.events

    def exposure(self, hazard: Floats) -> Floats:
        """The baseline hazard that each row was exposed to, weighted after a competing event."""
        exposure = np.empty(n := len(self.kind))
        _later_sums(*self.layout, False, hazard, np.empty((len(hazard), 0)), exposure, np.empty((n, 0)))
        _add_earlier(self.first, self.kind, self.events, hazard, exposure)
        return exposure


@dataclass(frozen=True, eq=False)
class Moments:
    """The weighted risk sets at one β. All but `risk` have a row per distinct event time."""

    risk: Floats
    """exp(xβ) for each row."""
    total: Floats
    mean: Floats
    hazard: Floats
    """Breslow's increment of the baseline."""


@dataclass(frozen=True, eq=False)
class PseudoLikelihood:
    """`x` is in the risk sets' order, and centred."""

    censoring: Censoring
    x: Floats

    @cached_property
    def _observed(self) -> Floats:
        """The sum of the events' covariates."""
        return (self.censoring.kind == EVENT).astype(float) @ self.x

    def __call__(self, beta: Floats) -> Point:
        at = self.moments(beta)
        events, expected = at.hazard * at.total, self.censoring.exposure(at.hazard) * at.risk
        gross, loglik = _cross_product(self.x, expected), float(self._observed @ beta - events @ np.log(at.total))
        return Point(
            loglik, self._observed - events @ at.mean, gross - _cross_product(at.mean, events), gross.diagonal()
        )

    def moments(self, beta: Floats) -> Moments:
        events = self.censoring.events[self.censoring.events > 0]
        risk, total, mean = np.exp(self.x @ beta), np.empty(len(events)), np.empty((len(events), len(beta)))
        _moments(*self.censoring.layout, self.x, risk, total, mean)
        return Moments(risk, total, mean, events / total)

    def influence(self, at: Moments, x: Floats, mean: Floats, *, own_group: bool = False) -> Floats:
        """Each row's influence on Σⱼ ∫ (xⱼ − mean(t)) wⱼ(t) dMⱼ(t), through its own term and through G.

        With the covariates and their means, this is Fine and Gray's η + ψ, whose sum is the score. A group's G acts
        on the terms of every event; with `own_group`, ψ counts only the events of that group, as `crr` does.
        """
        influence, later = np.empty_like(x), np.empty(len(x))
        _later_sums(*self.censoring.layout, False, at.hazard, mean, later, influence)
        if own_group:
            own0, own1, censored = np.empty(len(x)), np.empty_like(x), self.censoring.kind == CENSORED
            _later_sums(*self.censoring.layout, True, at.hazard, mean, own0, own1)
            later[censored], influence[censored] = own0[censored], own1[censored]
        _influence(*self.censoring.layout, self.censoring.at_risk, x, at.risk, at.hazard, mean, later, influence)
        return influence


def _cross_product(x: Floats, weight: Floats) -> Floats:
    """Xᵀ diag(w) X."""
    products = Products(x.shape[1])
    add_row_products(x, weight[None], products.parts)
    return products.sums()


@kernel
def _censoring(
    first: Ints, kind: Ints, group: Ints, n_groups: int, at_risk: Floats, keep: Floats, events: Floats
) -> None:
    followed, censored, ends = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups, np.bool_)
    for j in range(len(events) - 1, -1, -1):
        for i in range(first[j], first[j + 1]):
            g = group[i]
            ends[g] |= followed[g] == 0  # G ends with its group's follow-up
            followed[g] += 1
            censored[g] += kind[i] == CENSORED
            events[j] += kind[i] == EVENT
        for i in range(first[j + 1] - 1, first[j] - 1, -1):
            g = group[i]
            at_risk[i] = followed[g]
            keep[i] = 0.0 if ends[g] else (followed[g] - censored[g]) / followed[g]
            censored[g], ends[g] = 0.0, False


@kernel
def _moments(
    first: Ints,
    kind: Ints,
    group: Ints,
    n_groups: int,
    keep: Floats,
    events: Floats,
    x: Floats,
    risk: Floats,
    total: Floats,
    mean: Floats,
) -> None:
    """Sum those still followed from the last time back, then add the competing rows from the first time on."""
    p, k = x.shape[1], len(total)
    s0, s1 = 0.0, np.zeros(p)
    for j in range(len(events) - 1, -1, -1):
        for i in range(first[j + 1] - 1, first[j] - 1, -1):
            prefetch_row(x, i - AHEAD)
            s0 += risk[i]
            for a in range(p):
                s1[a] += risk[i] * x[i, a]
        if events[j]:
            k -= 1
            total[k] = s0
            for a in range(p):
                mean[k, a] = s1[a]
    gone0, gone1 = np.zeros(n_groups), np.zeros((n_groups, p))
    for j in range(len(events)):
        if events[j]:
            for g in range(n_groups):
                total[k] += gone0[g]
                for a in range(p):
                    mean[k, a] += gone1[g, a]
            unit = 1.0 / total[k]
            for a in range(p):
                mean[k, a] *= unit
            k += 1
        for i in range(first[j], first[j + 1]):
            prefetch_row(x, i + AHEAD)
            g, r = group[i], risk[i] * (kind[i] == COMPETING)
            gone0[g] = (gone0[g] + r) * keep[i]
            for a in range(p):
                gone1[g, a] = (gone1[g, a] + r * x[i, a]) * keep[i]


@kernel
def _later_sums(
    first: Ints,
    kind: Ints,
    group: Ints,
    n_groups: int,
    keep: Floats,
    events: Floats,
    own_group: bool,
    hazard: Floats,
    mean: Floats,
    later0: Floats,
    later1: Floats,
) -> None:
    """For a row that ends at X: the sums over t > X of G(t−) / G(X−) × dΛ(t), and of the same times mean(t).

    A censored row's sums take in t = X too.
    """
    p, k = mean.shape[1], len(hazard)
    s0, s1, share = np.zeros(n_groups), np.zeros((n_groups, p)), np.ones(n_groups)
    for j in range(len(events) - 1, -1, -1):
        for i in range(first[j + 1] - 1, first[j] - 1, -1):
            g = group[i]
            later0[i] = s0[g] = s0[g] * keep[i]
            for a in range(p):
                later1[i, a] = s1[g, a] = s1[g, a] * keep[i]
        if events[j]:
            k -= 1
            if own_group:
                for g in range(n_groups):
                    share[g] = 0.0
                for i in range(first[j], first[j + 1]):
                    share[group[i]] += (kind[i] == EVENT) / events[j]
            for g in range(n_groups):
                s0[g] += share[g] * hazard[k]
                for a in range(p):
                    s1[g, a] += share[g] * hazard[k] * mean[k, a]
            for i in range(first[j], first[j + 1] if p else 0):  # the likelihood itself has no use for these
                if kind[i] == CENSORED:
                    later0[i] = s0[group[i]]
                    for a in range(p):
                        later1[i, a] = s1[group[i], a]


@kernel
def _add_earlier(first: Ints, kind: Ints, events: Floats, hazard: Floats, exposure: Floats) -> None:
    """Turn each row's later hazard into all the hazard that it was exposed to."""
    cumulative, k = 0.0, 0
    for j in range(len(events)):
        if events[j]:
            cumulative, k = cumulative + hazard[k], k + 1
        for i in range(first[j], first[j + 1]):
            exposure[i] = cumulative + exposure[i] * (kind[i] == COMPETING)


@kernel
def _influence(
    first: Ints,
    kind: Ints,
    group: Ints,
    n_groups: int,
    keep: Floats,
    events: Floats,
    at_risk: Floats,
    x: Floats,
    risk: Floats,
    hazard: Floats,
    mean: Floats,
    later0: Floats,
    out: Floats,
) -> None:
    """`later0` and `out` come from `_later_sums`. ψ is ∫ q(u) / π(u) dMᶜ(u), with π the group's number at risk."""
    p, k = x.shape[1], -1
    gone0, gone1, compensator = np.zeros(n_groups), np.zeros((n_groups, p)), np.zeros((n_groups, p))
    share, seen0, seen1 = np.zeros((n_groups, p)), 0.0, np.zeros(p)
    for j in range(len(events)):
        if events[j]:
            k += 1
            seen0 += hazard[k]
            for a in range(p):
                seen1[a] += hazard[k] * mean[k, a]
        for i in range(first[j], first[j + 1]):
            if kind[i] == CENSORED:
                g, unit = group[i], 1.0 / at_risk[i]
                for a in range(p):
                    q = gone1[g, a] * later0[i] - gone0[g] * out[i, a]
                    share[g, a] = q * unit
                    compensator[g, a] += q * unit * unit
        for i in range(first[j], first[j + 1]):
            g, r = group[i], risk[i] * (kind[i] == COMPETING)
            censored, event = 1.0 * (kind[i] == CENSORED), 1.0 * (kind[i] == EVENT)
            for a in range(p):
                own = event * (x[i, a] - mean[max(k, 0), a]) - risk[i] * (x[i, a] * seen0 - seen1[a])
                own -= r * (x[i, a] * later0[i] - out[i, a])
                out[i, a] = own + censored * share[g, a] - compensator[g, a]
                gone1[g, a] = (gone1[g, a] + r * x[i, a]) * keep[i]
            gone0[g] = (gone0[g] + r) * keep[i]
