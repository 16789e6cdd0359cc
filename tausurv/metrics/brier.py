"""The Brier score: the squared error of predicted risks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.kaplan_meier import product_limit
from tausurv.curves.life_table import ratio
from tausurv.metrics.scoring import Influence, Score, refuse_intervals, to_score, uncensored
from tausurv.models.model import Model
from tausurv.risksets import Counts

MAX_CELLS = 10**10
_ALL_TIMES = 500
_GRID = 100


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Brier(Score):
    """`estimate` is the integrated score: the mean of the table's over its span of time, by the trapezoid rule."""

    time: Floats
    score: Floats
    null: Floats

    @property
    def integrated(self) -> float:
        return self.estimate

    @property
    def table(self) -> pd.DataFrame:
        """`null` is the score of the Kaplan-Meier curve, and `r_squared` the share of it that the model removes."""
        explained = 1 - self.score / np.where(self.null > 0, self.null, np.nan)
        return pd.DataFrame({"time": self.time, "estimate": self.score, "null": self.null, "r_squared": explained})

    def plot(self, ax: plots.Axes | None = None, *, null: bool = True, **look: Any) -> plots.Axes:
        """The score over time, and unless `null` is false that of Kaplan-Meier. `look` goes to `plots.curves`."""
        outline = {"Kaplan-Meier": ("null",)} if null else None
        look = plots.defaults(look, label="Model", ylabel="Brier score", reference=0)
        return plots.curves(self.table, ax, steps=False, outline=outline, **look)

    def _heading(self) -> str:
        return "Brier score"

    def _summary(self) -> pd.DataFrame:
        return self.table.iloc[np.unique(np.linspace(0, len(self.time) - 1, 8).astype(int))]

    def _footer(self) -> tuple[str, ...]:
        span = f"from {self.time[0]:g} to {self.time[-1]:g}"
        return (f"Integrated {span}: {self.estimate:.5g}, with standard error {self.std_err:.3g}.",)


def brier(fit: Model, times: Any = None, *, newdata: Any = None, conf_level: float = 0.95) -> Brier:
    """The mean of (had the event by t − predicted risk by t)², at each time. Lower is better, and 0.25 is a coin toss.

    Those whose state at t is known are weighted by 1/G, the inverse chance of being followed that long. `times` are by
    default the event times, or 100 of their quantiles if there are more than 500. The time is rows × times.

    Graf et al., Statistics in Medicine 18 (1999). R: `survival::brier`.
    """
    critical_value(conf_level)
    scored = to_score(fit, newdata, "The Brier score")
    sets, counts = scored.pooled
    refuse_intervals(sets, "The Brier score")
    times = _default_times(counts) if times is None else np.unique(options.vector("times", times, 0))
    if (n := len(sets.order)) * len(times) > MAX_CELLS:
        raise InputError(f"{n:,} rows at {len(times):,} times pass the limit of {MAX_CELLS:,}. Give fewer times.")

    passed, followed = np.searchsorted(counts.time, times, "right"), np.append(1.0, uncensored(counts))
    # As in R, a censoring takes effect half the smallest gap between times after it, and so after any tied event.
    delay = np.diff(counts.time).min(initial=np.inf) / 2
    lapsed = np.searchsorted(counts.time + delay, times, "right")
    failed, remaining = _known_weight(counts, followed, passed, lapsed)
    total = failed + remaining
    if not total.all():
        raise InputError(f"Nobody's state is known at time {times[total == 0][0]:g}. Give earlier times.")

    # A row is followed at the times before its `turn`. From there on it has failed, or its state is unknown.
    event, inverse, share = sets.status > 0, ratio(1.0, followed), _trapezoid(times)
    turn = np.where(event, _first_past(passed, sets.exit), _first_past(lapsed, sets.exit))
    weight, after = np.ones(n) if sets.weight is None else sets.weight, event * inverse[sets.exit]
    before, sums, influence, each = inverse[lapsed], np.zeros(len(times)), np.empty(n), share / total
    for rows, errors in scored.survival(times):
        _square(errors, turn[rows], weight[rows], after[rows], before, sums)
        influence[rows] = np.einsum("ik,k->i", errors, each)
    score = sums / total
    # Each row's influence is its share of the errors, less its share of their mean.
    due = share * score / total
    until, since = np.append(0, np.cumsum(due * before)), np.append(np.cumsum(due[::-1])[::-1], 0)
    influence -= weight * (until[turn] + after * since[turn])
    pooled = np.append(1.0, product_limit(counts)[0])[passed]
    return Brier(
        **scored.about,
        assumptions=(assumptions.INDEPENDENT_CENSORING, "Censoring does not depend on the covariates."),
        estimate=float(score @ share),
        influence=Influence(influence, sets, scored.clusters),
        conf_level=conf_level,
        time=times,
        score=score,
        null=(failed * pooled**2 + remaining * (1 - pooled) ** 2) / total,
    )


def _default_times(counts: Counts) -> Floats:
    times = counts.time[counts.n_event > 0]
    if not len(times):
        raise InputError("There are no events to take times from. Give times.")
    return times if len(times) <= _ALL_TIMES else times[np.linspace(0, len(times) - 1, _GRID).round().astype(int)]


def _known_weight(counts: Counts, followed: Floats, passed: Ints, lapsed: Ints) -> tuple[Floats, Floats]:
    """The weight of those who have failed, and of those still followed, at each time."""
    failed = np.append(0.0, np.cumsum(ratio(counts.n_event, followed[:-1])))[passed]
    remaining = np.where(lapsed < passed, counts.n_left[passed - 1], np.append(counts.n_risk, 0.0)[passed])
    return failed, ratio(remaining, followed[lapsed])


def _first_past(reached: Ints, slot: Ints) -> Ints:
    """For each of some increasing slots: the first time at which more slots than those before it have been reached."""
    return np.bincount(reached, minlength=slot[-1] + 1).cumsum()[slot]


def _trapezoid(times: Floats) -> Floats:
    if len(times) == 1:
        return np.ones(1)
    gaps = np.diff(times)
    return (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum())


@kernel
def _square(values: Floats, turn: Ints, weight: Floats, after: Floats, before: Floats, sums: Floats) -> None:
    """Turn survival into weighted squared errors, in place, and add them up by time."""
    for i in range(len(values)):
        line, first, followed, over = values[i], turn[i], weight[i], weight[i] * after[i]
        for k in range(len(sums)):
            s = line[k]
            line[k] = followed * before[k] * (1 - s) * (1 - s) if k < first else over * s * s
            sums[k] += line[k]
