"""A model's survival curve averaged over many rows, and the area under it."""

from dataclasses import replace
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.data.recipe import Rows
from tausurv.models.cox import Cox
from tausurv.risksets.ordering import partition

_BLOCK_CELLS = 2**21


def some_rows(rows: Rows, index: Ints | slice) -> Rows:
    """Some of the rows, to predict for."""
    x, offset = rows.x[index], None if rows.offset is None else rows.offset[index]
    strata = None if rows.strata is None else replace(rows.strata, values=rows.strata.values[index])
    return Rows(x, offset, strata, np.arange(len(x)), len(x))


def average_survival(fit: Any, rows: Rows, weights: Floats | None, times: Floats) -> Floats:
    blocks = np.array_split(times, min(len(times), 1 + rows.n * len(times) // _BLOCK_CELLS))
    return np.concatenate([_shares(rows, weights) @ np.exp(-fit.cumulative_hazard(rows, each)) for each in blocks])


def average_area(fit: Any, rows: Rows, weights: Floats | None, tau: float) -> float:
    """The area from 0 to tau."""
    if isinstance(fit, Cox):
        return _cox_area(fit, rows, _shares(rows, weights), tau)
    # The tanh-sinh rule, which does not mind a hazard that is infinite at 0.
    steps = np.arange(-200, 201) / 64
    share = 1 / (1 + np.exp(-np.pi * np.sinh(steps)))
    widths = tau * np.pi * np.cosh(steps) * share * share[::-1] / 64
    return float(average_survival(fit, rows, weights, tau * share) @ widths)


def _shares(rows: Rows, weights: Floats | None) -> Floats:
    return np.full(rows.n, 1 / rows.n) if weights is None else weights / weights.sum()


def _cox_area(fit: Cox, rows: Rows, shares: Floats, tau: float) -> float:
    sets, score, area = fit.likelihood.sets, fit.risk_score(rows), 0.0
    codes = np.zeros(rows.n, np.intp) if rows.strata is None else rows.strata.values
    order, bounds = partition(codes, len(sets.bounds) - 1)
    for stratum in np.flatnonzero(np.diff(bounds)):
        members = order[bounds[stratum] : bounds[stratum + 1]]
        top = members[[np.argmax(score[members])]]
        offset, strata = None if rows.offset is None else rows.offset[top], rows.strata and rows.strata.take(top)
        knots = sets.time[sets.bounds[stratum] : sets.bounds[stratum + 1]]
        knots = np.append(0.0, knots[(knots > 0) & (knots < tau)])
        hazard = fit.cumulative_hazard(replace(rows, x=rows.x[top], offset=offset, strata=strata), knots)[0]
        area += float(_mixture(hazard, score[members] - score[top], shares[members]) @ np.diff(knots, append=tau))
    return area


def _mixture(hazard: Floats, score: Floats, shares: Floats) -> Floats:
    """Σ share × exp(−hazard × exp(score)) at each hazard.

    That is rows × times of work. But the sum is an analytic function of the log hazard, so for many times a Chebyshev
    series through a few of its values gives the rest to rounding error.
    """

    def direct(log_hazard: Floats) -> Floats:
        blocks = np.array_split(np.exp(log_hazard), 1 + len(score) * len(log_hazard) // _BLOCK_CELLS)
        return np.concatenate([np.exp(-np.outer(each, np.exp(score))) @ shares for each in blocks])

    result, begun = np.full(len(hazard), shares.sum()), hazard > 0
    if begun.any():
        logs = np.log(hazard[begun])
        degree = int(30 + 12 * (logs[-1] - logs[0]))
        if len(logs) > 2 * degree and logs[-1] > logs[0]:
            result[begun] = np.polynomial.Chebyshev.interpolate(direct, degree, [logs[0], logs[-1]])(logs)
        else:
            result[begun] = direct(logs)
    return result
