"""The score test of proportional hazards."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.core.linalg import independent_columns, inverse, quadratic_form
from tausurv.core.result import Result
from tausurv.curves.curve import labels
from tausurv.data.surv import Outcome
from tausurv.models.chi_square import chi_square_table
from tausurv.models.cox_fit import CoxFit
from tausurv.models.cox_residuals import schoenfeld
from tausurv.risksets import RiskSets, count, risk_sets
from tausurv.risksets.ordering import partition

TRANSFORMS = ("km", "rank", "identity", "log")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PhTest(Result):
    fit: CoxFit
    transform: str
    transformed: Floats
    """g(t) at each slot of the fit's risk sets."""
    information: Floats
    statistics: Floats

    @property
    def table(self) -> pd.DataFrame:
        terms = self.fit.term_columns
        return chi_square_table({"term": [*terms, "GLOBAL"]}, self.statistics, [*map(len, terms.values()), self.fit.df])

    @property
    def residuals(self) -> pd.DataFrame:
        """Each term's scaled Schoenfeld residual at each event, whose smooth against `transformed` estimates β(t).

        A term with several columns is summed up by its part of the linear predictor, so its level is 1. A residual is
        missing in a stratum where its term does not vary.
        """
        fit, sets, terms = self.fit, self.fit.likelihood.sets, tuple(self.fit.term_columns)
        events, values = schoenfeld(fit)
        loading, level, varies, variance = self._scaling
        patterns, pattern = np.unique(varies, axis=0, return_inverse=True)
        order, bounds = partition(pattern.ravel()[sets.stratum[events]], len(patterns))
        scaled = np.empty((len(terms), len(events)))
        for kept, begin, end in zip(patterns, bounds, bounds[1:], strict=False):
            own, scaling = order[begin:end] if len(patterns) > 1 else slice(None), np.zeros(loading.T.shape)
            scaling[kept] = _general_inverse(variance[np.ix_(kept, kept)]) @ loading.T[kept]
            scaled[:, own] = scaling @ values[own].T + np.where(kept, level, np.nan)[:, None]
        slot = sets.exit[events]
        keys = {"row": fit.position[sets.order[events]], "time": sets.time[slot], "transformed": self.transformed[slot]}
        frame = {"term": labels(np.arange(len(terms)).repeat(len(events)), terms)}
        frame |= {name: np.tile(column, len(terms)) for name, column in keys.items()}
        return pd.DataFrame(frame | {"residual": scaled.ravel()}, copy=False)

    @property
    def residual_variance(self) -> "pd.Series[float]":
        """The variance of one scaled residual of each term, from which a smooth gets its band."""
        index = pd.Index(list(self.fit.term_columns), name="term")
        return pd.Series(_general_inverse(self._scaling[3]).diagonal(), index, name="variance", copy=True)

    def plot(self, ax: plots.Panels = None, *, term: Any = None, points: bool = True) -> plots.Panels:
        """A panel for each term, or for those chosen: its residuals, their smooth β(t), and the fitted level dashed."""
        variance, p_value = self.residual_variance.to_dict(), self.table.set_index("term")["p_value"].to_dict()
        level = dict(zip(variance, self._scaling[1], strict=True))
        return plots.schoenfeld(
            self.residuals, ax, variance=variance, level=level, p_value=p_value, term=term, points=points
        )

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats, Bools, Floats]:
        """Each term's loading on the columns, its level, the strata where it varies, and the variance per event."""
        fit, sets, x = self.fit, self.fit.likelihood.sets, self.fit.likelihood.x
        beta, first, terms = fit.solution.estimate, sets.first[sets.bounds[:-1]], list(fit.term_columns.values())
        events = np.add.reduceat(sets.status, first, dtype=float)
        moves = np.zeros((len(first), len(beta)), np.bool_)
        _moves(x, sets.first[sets.bounds], moves)
        varies = np.column_stack([moves[:, columns].any(axis=1) & (events > 0) for columns in terms])
        loading, level = np.zeros((len(beta), len(terms))), np.ones(len(terms))
        for k, columns in enumerate(terms):
            if len(columns) == 1:
                loading[columns, k], level[k] = 1.0, beta[columns[0]]
            else:
                loading[columns, k] = beta[columns]
        shared = np.maximum((varies.T * events) @ varies, 1)
        return loading, level, varies, loading.T @ self.information @ loading / shared

    def _heading(self) -> str:
        return f"Test of proportional hazards, {self.transform} transform"

    def _footer(self) -> tuple[str, ...]:
        return ("A small p-value says that the term's effect changes with time.",)


def ph_test(fit: CoxFit, transform: str) -> PhTest:
    """The score test of θ = 0 in β(t) = β + θ g(t), for each term's θ alone and for all together.

    With Vⱼ the information and sⱼ the score at event time j, the score for θ is Σ gⱼ sⱼ, and its variance given that β
    was estimated is Σ g²V − (Σ gV)(Σ V)⁻¹(Σ gV).

    Grambsch and Therneau, Biometrika 81 (1994). R: `survival::cox.zph`.
    """
    options.choice("transform", transform, TRANSFORMS)
    if not fit.df:
        raise InputError("The model has no coefficient, so there is no proportionality to test.")
    likelihood, sets, beta = fit.likelihood, fit.likelihood.sets, fit.solution.estimate
    transformed, happened = _transformed(sets, transform), sets.exit[sets.status > 0]
    at_events = transformed[happened]
    if not np.isfinite(at_events).all():
        raise InputError('The log transform needs event times above 0. Use transform="km" or "rank".')
    at_events -= at_events.mean()
    g, low = np.zeros(len(sets.time)), at_events.min()
    g[happened] = at_events
    # The fit's own information is from before its last tiny step, which is enough to hide a singular variance.
    plain = likelihood.scaled(beta, None)
    # Event weights cannot be negative, so g is lifted by a constant, whose part is then taken out.
    lifted, squared = (likelihood.scaled(beta, each) for each in (g - low, g * g))
    score, cross = lifted.score + low * plain.score, lifted.information + low * plain.information

    free = np.flatnonzero(~fit.solution.aliased)
    noise, block = np.asarray(squared.gross) + low**2 * np.asarray(plain.gross), np.ix_(free, free)
    try:
        variance = squared.information - cross[:, free] @ inverse(plain.information[block]) @ cross[free]
        variance = (variance + variance.T) / 2
        statistics = [quadratic_form(score[k], variance[np.ix_(k, k)])[0] for k in (*fit.term_columns.values(), free)]
        testable = bool(independent_columns(variance[block], noise[free]).all())
    except np.linalg.LinAlgError:
        testable = False
    if not testable:
        raise InputError("There are too few distinct event times to test whether every effect changes with time.")
    return PhTest(
        n=fit.n,
        n_dropped=fit.n_dropped,
        assumptions=(
            f"A departure from proportional hazards is roughly linear in the {transform} transform of time.",
            "Rows are independent: the test uses the model's information, even after a robust fit.",
        ),
        fit=fit,
        transform=transform,
        transformed=transformed,
        information=plain.information,
        statistics=np.array(statistics),
    )


@kernel
def _moves(x: Floats, rows: Ints, moves: Bools) -> None:
    """Whether each column varies in each stratum. The first rows usually settle it."""
    for stratum in range(len(moves)):
        for k in range(x.shape[1]):
            for i in range(rows[stratum] + 1, rows[stratum + 1]):
                if x[i, k] != x[i - 1, k]:
                    moves[stratum, k] = True
                    break


def _general_inverse(variance: Floats) -> Floats:
    """Terms that vary in different strata are averaged over different events, so this need not be positive definite."""
    size = np.sqrt(variance.diagonal())
    unit = 1 / np.where(size > 0, size, 1)
    return np.linalg.pinv(variance * unit * unit[:, None], hermitian=True) * unit * unit[:, None]


def _transformed(sets: RiskSets, transform: str) -> Floats:
    """g at each slot. The ranks and the Kaplan-Meier curve are of all rows together, without weights or strata."""
    if transform in ("identity", "log"):
        with np.errstate(all="ignore"):
            return sets.time if transform == "identity" else np.log(sets.time)
    pooled, stratified = replace(sets, weight=None), len(sets.bounds) > 2
    if stratified:
        pooled = risk_sets(Outcome(sets.start, sets.time[sets.exit], sets.status, (), ""), merge=False)
    if transform == "rank":
        values = (pooled.first[:-1] + pooled.first[1:] + 1) / 2
    else:
        counts = count(pooled)
        values = 1 - counts.previous(counts.accumulate(counts.n_left / counts.n_risk, product=True), 1.0)
    return pooled.unsort(values[pooled.exit])[sets.first[:-1]] if stratified else values
