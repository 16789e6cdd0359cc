"""The rows that R_E scores, and the scores and intensities that change from one event time to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.metrics.rank_sums import OverTime
from tausurv.models.aalen_additive import AalenAdditive
from tausurv.models.averaging import some_rows
from tausurv.models.model import Model
from tausurv.risksets import Counts, RiskSets, count, risk_sets

_GRAIN = 2.0**-32


@dataclass(frozen=True, eq=False)
class Sample:
    rows: Rows
    outcome: Outcome
    transitions: bool
    """Whether each stratum is a transition of a multi-state model."""
    sets: RiskSets
    counts: Counts

    @classmethod
    def of(cls, rows: Rows, outcome: Outcome, *, transitions: bool = False) -> Sample:
        sets = risk_sets(outcome, rows.strata and rows.strata.used(), rows.weights)
        return cls(rows, outcome, transitions, sets, count(sets))

    @cached_property
    def event_times(self) -> Floats:
        """The distinct ones, over all strata."""
        return np.unique(self.sets.time[self.sets.exit[self.sets.status > 0]])

    @property
    def repeated_events(self) -> bool:
        """Whether a subject or a cluster has more than one event."""
        units = self.rows.clusters
        return units is not None and bool(np.bincount(units, self.outcome.status).max() > 1)


def given_matrix(name: str, values: Any, sample: Sample) -> OverTime:
    """The user's matrix, with a line for each of their rows and a column for each distinct event time."""
    shape = (sample.rows.n_given, len(sample.event_times))
    matrix = _numbers(name, values, shape, "a line per row of the data and a column per distinct event time")
    return _Matrix(matrix, sample.rows.position, sample.event_times)


def given_function(function: Callable[[float], Any], sample: Sample) -> OverTime:
    """The user's function of time, which gives a score for each of their rows."""

    def score(rows: Ints, times: Floats) -> Floats:
        shape, position = (sample.rows.n_given,), sample.rows.position[rows]
        each = (_numbers("risk(t)", function(t), shape, "one value per row of the data") for t in times.tolist())
        return np.array([values[position] for values in each]).T

    return score


def _numbers(name: str, values: Any, shape: tuple[int, ...], meaning: str) -> Floats:
    try:
        array = np.asarray(values, np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name} must hold numbers only.") from None
    if array.shape != shape:
        raise InputError(f"{name} must have {meaning}, which is the shape {shape}, not {array.shape}.")
    return array


@dataclass(frozen=True, eq=False)
class _Matrix:
    values: Floats
    position: Ints
    times: Floats

    def __call__(self, rows: Ints, times: Floats) -> Floats:
        return self.values[np.ix_(self.position[rows], np.searchsorted(self.times, times))]


def additive_score(fit: AalenAdditive, rows: Rows, bandwidth: float | None) -> OverTime:
    """The intensity of Aalen's model, from smoothed increments, or from the raw ones if there is no `bandwidth`.

    An increment was fitted to the very event that it would rank, so the smooth at a time leaves that time out. The
    kernel is Epanechnikov's, over the order of the event times, and weights each by its number at risk.
    """

    @cache  # at the first call, so that data past the limit is refused before this work
    def prepared() -> tuple[Floats, Floats, Ints]:
        slopes, n_risk = fit.increments[:, 1:] / _GRAIN, fit.steps.n_risk
        if bandwidth is not None:
            weights = n_risk / 2 ** np.ceil(np.log2(n_risk[0]))
            slopes = _smooth(slopes * weights[:, None], max(bandwidth * len(slopes), 2.0))
        return slopes, *np.unique(rows.x - rows.x[0], axis=0, return_inverse=True)

    def score(index: Ints, times: Floats) -> Floats:
        slopes, patterns, pattern = prepared()
        latest = (np.searchsorted(fit.time, times, "right") - 1).clip(min=0)
        known = np.ones(len(times)) if bandwidth is not None else times < fit.horizon
        # Each pattern is multiplied once, so that equal rows tie exactly. Rounding error must not order the rest.
        return np.rint(patterns @ (slopes[latest].T * known))[pattern.ravel()[index]]

    return score


def _smooth(lines: Floats, reach: float) -> Floats:
    """For each line, the sum of the others with Epanechnikov's weights."""
    offsets = np.arange(-len(lines) + 1, len(lines))
    offsets = offsets[np.abs(offsets) < reach]
    kernel, begin = (1 - (offsets / reach) ** 2) * (offsets != 0), len(offsets) // 2
    return np.array([np.convolve(column, kernel)[begin : begin + len(lines)] for column in lines.T]).T


@dataclass(frozen=True, eq=False)
class HazardSteps:
    """Λᵢ(tⱼ) − Λᵢ(tⱼ₋₁) of a parametric model, from one event time to the next."""

    fit: Model
    rows: Rows
    times: Floats
    """The event times."""

    def __call__(self, index: Ints, times: Floats) -> Floats:
        """`times` is a run of the event times."""
        earlier = self.times[: np.searchsorted(self.times, times[0])][-1:]
        hazard = self.fit.cumulative_hazard(some_rows(self.rows, index), np.append(earlier, times))
        with np.errstate(invalid="ignore"):  # a row that has left may have no finite hazard any more
            return np.diff(hazard, axis=1) if len(earlier) else np.diff(hazard, axis=1, prepend=0)

    def factors(self) -> tuple[Floats, Floats]:
        """If hazards are proportional: a factor per row and one per event time, whose product is the step."""
        relative = self.fit.cumulative_hazard(self.rows, self.times[[len(self.times) // 2]])[:, 0]
        typical = np.argpartition(relative, len(relative) // 2)[[len(relative) // 2]]
        return relative, self(typical, self.times)[0] / relative[typical]
