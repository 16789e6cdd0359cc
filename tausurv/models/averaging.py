"""A model's survival curve averaged over many rows, and the area under it."""

from dataclasses import replace
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.recipe import Rows
from tausurv.models.cox import Cox
from tausurv.risksets.ordering import partition

_BLOCK_CELLS = 2**17
_CHEBYSHEV = np.cos(np.outer(np.arange(22), np.arange(22) + 0.5) * np.pi / 22)
"""The Chebyshev polynomials, a line for each, at their nodes."""


def some_rows(rows: Rows, index: Ints | slice) -> Rows:
    """Some of the rows, to predict for."""
    x, offset = rows.x[index], None if rows.offset is None else rows.offset[index]
    strata = None if rows.strata is None else replace(rows.strata, values=rows.strata.values[index])
    return Rows(x, offset, strata, np.arange(len(x)), len(x))


def average_survival(fit: Any, rows: Rows, shares: Floats, times: Floats) -> Floats:
    """`shares` are the rows' weights, and sum to 1."""
    step = max(64, _BLOCK_CELLS // len(times))
    parts = (slice(begin, begin + step) for begin in range(0, rows.n, step))
    blocks = [shares[part] @ np.exp(-fit.cumulative_hazard(some_rows(rows, part), times)) for part in parts]
    return np.sum(blocks, axis=0)


def average_area(fit: Any, rows: Rows, shares: Floats, tau: float) -> float:
    """The area from 0 to tau. That is rows × times of work, unless both are condensed first."""
    if isinstance(fit, Cox):
        baseline = fit.baseline
        order, members = partition(baseline.stratum(rows), len(baseline.bounds) - 1)
        score = np.log(np.maximum(baseline.relative_risk(rows), 1e-300))[order]
        slots = (baseline.time, baseline.cumulative, baseline.bounds)
        return _step_areas(score, shares[order], members, *slots, tau, _CHEBYSHEV)
    # A large shape makes the generalized gamma's curve turn faster.
    unit = fit.scale / (max(1.0, abs(fit.shape)) if fit.dist == "gengamma" else 1.0)
    score = fit.risk_score(rows)
    nodes, weights = _condense((score - score[0]) / unit, shares, _CHEBYSHEV)
    stand_ins = some_rows(rows, np.zeros(len(nodes), np.intp))
    stand_ins = replace(stand_ins, offset=(0.0 if rows.offset is None else rows.offset[0]) - nodes * unit)
    # The tanh-sinh rule, which does not mind a hazard that is infinite at 0. A curve that falls fast needs finer steps.
    fineness = int(np.clip(40 / unit, 64, 2**14))
    steps = np.arange(-(25 * fineness // 8), 25 * fineness // 8 + 1) / fineness
    share = 1 / (1 + np.exp(-np.pi * np.sinh(steps)))
    widths = tau * np.pi * np.cosh(steps) * share * share[::-1] / fineness
    return float(average_survival(fit, stand_ins, weights, tau * share) @ widths)


@kernel
def _condense(values: Floats, weights: Floats, chebyshev: Floats) -> tuple[Floats, Floats]:
    """Fewer values, and their weights, that give the same weighted sum of any function as smooth as exp(−exp(x)).

    On an interval of length 1, such a function equals its interpolant through the Chebyshev nodes to rounding error.
    So each value's weight is handed to the nodes of its interval, by way of the sums of the Chebyshev polynomials.
    """
    low, high, size = np.inf, -np.inf, len(chebyshev)
    for value in values:
        low, high = min(low, value), max(high, value)
    if not (high - low + 1) * size < len(values) or not len(values):
        return values, weights
    sums = np.zeros((int(high - low) + 1, size))
    for i in range(len(values)):
        line = int(values[i] - low)
        x = 2 * (values[i] - low - line) - 1
        current, previous = weights[i], weights[i] * x
        for k in range(size):
            sums[line, k] += current
            current, previous = 2 * x * current - previous, current
    nodes, shares = np.empty(sums.size), np.zeros(sums.size)
    for line in range(len(sums)):
        for j in range(size):
            nodes[line * size + j] = low + line + (chebyshev[1, j] + 1) / 2
            for k in range(size):
                shares[line * size + j] += sums[line, k] * chebyshev[k, j] * (2 if k else 1) / size
    return nodes, shares


@kernel
def _step_areas(
    score: Floats,
    shares: Floats,
    members: Ints,
    time: Floats,
    hazard: Floats,
    bounds: Ints,
    tau: float,
    chebyshev: Floats,
) -> float:
    """Σ share × width × exp(−hazard × exp(score)) over the rows and the steps of each stratum."""
    area, logs, widths = 0.0, np.empty(len(time)), np.empty(len(time))
    for stratum in range(len(bounds) - 1):
        steps, last, flat = 0, 0.0, tau  # flat: the time before the first event
        for j in range(bounds[stratum], bounds[stratum + 1]):
            if time[j] < tau and hazard[j] > last:
                if steps:
                    widths[steps - 1] = time[j] - widths[steps - 1]
                else:
                    flat = time[j]
                logs[steps], widths[steps], steps, last = np.log(hazard[j]), time[j], steps + 1, hazard[j]
        if steps:
            widths[steps - 1] = tau - widths[steps - 1]
        first, end = members[stratum], members[stratum + 1]
        scores, weights = _condense(score[first:end], shares[first:end], chebyshev)
        levels, lengths = _condense(logs[:steps], widths[:steps], chebyshev)
        for k in range(len(levels)):
            levels[k] = np.exp(levels[k])
        for i in range(len(scores)):
            relative, own = np.exp(scores[i]), flat
            for k in range(len(levels)):
                own += lengths[k] * np.exp(-levels[k] * relative)
            area += weights[i] * own
    return area
