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
from tausurv.metrics.scoring import Influence, Score, refuse_intervals, scored_rows, uncensored
from tausurv.models.model import Model
from tausurv.risksets import Counts, count, risk_sets

MAX_CELLS = 10**10
_ALL_TIMES = 500
_GRID = 100
_BLOCK_CELLS = 2**22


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
        with np.errstate(all="ignore"):
            explained = 1 - self.score / self.null
        return pd.DataFrame({"time": self.time, "estimate": self.score, "null": self.null, "r_squared": explained})

    def plot(self, ax: "plots.Axes | None" = None, *, null: bool = True, **look: Any) -> plots.Axes:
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
    rows, outcome, about = scored_rows(fit, newdata, "The Brier score")
    refuse_intervals(outcome, "The Brier score")
    sets = risk_sets(outcome, None, rows.weights)
    counts = count(sets)
    times = _default_times(counts) if times is None else np.unique(options.vector("times", times, 0))
    if rows.n * len(times) > MAX_CELLS:
        raise InputError(f"{rows.n:,} rows at {len(times):,} times pass the limit of {MAX_CELLS:,}. Give fewer times.")

    passed, followed = np.searchsorted(counts.time, times, "right"), np.append(1.0, uncensored(counts))
    # As in R, a censoring takes effect half the smallest gap between times after it, and so after any tied event.
    delay = np.diff(counts.time).min(initial=np.inf) / 2
    lapsed = np.searchsorted(counts.time + delay, times, "right")
    weight = np.ones(rows.n) if rows.weights is None else rows.weights
    known = (sets.unsort(sets.exit), outcome.status, weight, ratio(1.0, followed))
    failed, remaining = _known_weight(counts, followed, passed, lapsed)
    total = failed + remaining
    if not total.all():
        raise InputError(f"Nobody's state is known at time {times[total == 0][0]:g}. Give earlier times.")

    share, score, influence = _trapezoid(times), np.zeros(len(times)), np.zeros(rows.n)
    for begin in range(0, len(times), step := max(1, _BLOCK_CELLS // rows.n)):
        part = slice(begin, begin + step)
        survival = np.ascontiguousarray(np.exp(-np.maximum(fit.cumulative_hazard(rows, times[part]), 0)))
        _squared_errors(survival, *known, passed[part], lapsed[part], total[part], share[part], score[part], influence)
    pooled = np.append(1.0, product_limit(counts)[0])[passed]
    return Brier(
        **about,
        assumptions=(assumptions.INDEPENDENT_CENSORING, "Censoring does not depend on the covariates."),
        estimate=float(score @ share),
        influence=Influence(influence[sets.order], sets, rows.clusters),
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


def _trapezoid(times: Floats) -> Floats:
    if len(times) == 1:
        return np.ones(1)
    gaps = np.diff(times)
    return (np.append(gaps, 0) + np.append(0, gaps)) / (2 * gaps.sum())


@kernel
def _squared_errors(
    survival: Floats,
    slot: Ints,
    status: Ints,
    weight: Floats,
    inverse: Floats,
    passed: Ints,
    lapsed: Ints,
    total: Floats,
    share: Floats,
    score: Floats,
    influence: Floats,
) -> None:
    # The first sweep finds the scores, and the second each row's distance from them.
    for sweep in range(2):
        for i in range(len(slot)):
            for k in range(len(score)):
                failed = status[i] > 0 and slot[i] < passed[k]
                known = inverse[slot[i]] if failed else inverse[lapsed[k]] * (slot[i] >= lapsed[k])
                part, error = weight[i] * known / total[k], (survival[i, k] - (not failed)) ** 2
                if sweep == 0:
                    score[k] += part * error
                else:
                    influence[i] += share[k] * part * (error - score[k])
