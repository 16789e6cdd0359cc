"""What the scores of a model share: the rows to score, their censoring weights, and paired differences."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value, normal_p_value
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.core.result import Result
from tausurv.curves.life_table import ratio
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.models.averaging import some_rows
from tausurv.models.cox import Cox
from tausurv.models.model import Model
from tausurv.risksets import Counts, RiskSets, count, risk_sets

_BLOCK_CELLS = 2**16
_FEWEST_ROWS = 64


@dataclass(frozen=True, eq=False)
class Influence:
    """How much each row moves a score. The variance is the sum of squares, after adding up within clusters."""

    values: Floats
    """In the order of `sets`."""
    sets: RiskSets
    clusters: Ints | None
    """In the data's order."""
    further: float = 0.0
    """Variance that arises otherwise."""

    def std_err(self) -> float:
        sums = self.values if self.clusters is None else np.bincount(self.clusters[self.sets.order], self.values)
        return float(np.sqrt(sums @ sums + self.further))

    def minus(self, other: Influence) -> Influence:
        a, b, further = self.sets, other.sets, self.further + other.further
        if a is b:
            return Influence(self.values - other.values, a, self.clusters, further)
        mine, theirs = ((s.unsort(s.time[s.exit]), s.unsort(s.status)) for s in (a, b))
        if not all(map(np.array_equal, mine, theirs, strict=True)):
            raise InputError(
                f"A paired difference needs the same rows in the same order, but these scores have {len(a.order):,} "
                f"and {len(b.order):,} rows with other outcomes. Drop the incomplete rows before fitting."
            )
        return Influence(self.values - b.unsort(other.values)[a.order], a, self.clusters, further)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Score(Result):
    """One number that says how well a model predicts."""

    estimate: float
    influence: Influence
    conf_level: float
    is_share: ClassVar[bool] = False
    """Whether the score is on a scale of 1, however small it is."""
    resolution: ClassVar[float] = 1e-13
    """A difference below this share of the score is none. Two models that rank alike differ only by rounding."""

    @property
    def std_err(self) -> float:
        return self.influence.std_err()

    def difference(self, other: Score) -> pd.DataFrame:
        """This score minus the same score of another model on the same rows, with its paired standard error."""
        if type(other) is not type(self):
            raise InputError(f"The difference needs another {type(self).__name__}, not {type(other).__name__}.")
        estimate, std_err = self.estimate - other.estimate, self.influence.minus(other.influence).std_err()
        noise = self.resolution * (abs(other.estimate) + self.is_share)
        estimate, std_err = (0.0 if abs(value) < noise else value for value in (estimate, std_err))
        width, statistic = critical_value(self.conf_level) * std_err, estimate / std_err if std_err else np.nan
        row = {"estimate": estimate, "std_err": std_err, "statistic": statistic}
        row |= {"p_value": float(normal_p_value(np.array(statistic))), "lower": estimate - width}
        return pd.DataFrame([row | {"upper": estimate + width}])


@dataclass(frozen=True, eq=False)
class Scored:
    """A fit and the rows on which it is scored. Each part is worked out once, and only if a score needs it."""

    fit: Model
    newdata: Any

    @cached_property
    def rows(self) -> Rows:
        rows = self.fit.rows(self.newdata, response=True)
        return rows if self._own_cox is None else replace(rows, clusters=self._own_cox.units)

    @property
    def outcome(self) -> Outcome:
        assert self.rows.outcome is not None
        return self.rows.outcome

    @property
    def clusters(self) -> Ints | None:
        """Each row's cluster or subject, whether or not the fit's own variance needed them."""
        return self.rows.clusters if self._own_cox is None else self._own_cox.units

    @property
    def about(self) -> dict[str, Any]:
        """The fields that every result has."""
        if self.newdata is None:
            notes = (self.fit.notes[0], "Scored in sample, which flatters the model.")
            return {"n": self.fit.n, "n_dropped": self.fit.n_dropped, "notes": notes}
        rows = self.rows
        return {"n": rows.n, "n_dropped": rows.n_given - rows.n, "notes": (self.outcome.note, "Scored on new data.")}

    @cached_property
    def sets(self) -> RiskSets:
        """Within the fit's strata."""
        if self._own_cox is not None:
            return self._own_cox.likelihood.sets
        return risk_sets(self.outcome, self.rows.strata and self.rows.strata.used(), self.rows.weights)

    @cached_property
    def counts(self) -> Counts:
        return count(self.sets)

    @cached_property
    def pooled(self) -> tuple[RiskSets, Counts]:
        """Over all strata."""
        if self.fit.recipe.strata is None:
            return self.sets, self.counts
        return (sets := risk_sets(self.outcome, None, self.rows.weights)), count(sets)

    @cached_property
    def risk(self) -> Floats:
        """The risk score in the order of `sets`, up to a constant in each stratum."""
        if self._own_cox is not None:
            return self._own_cox.sorted_risk_score()
        return self.fit.risk_score(self.rows)[self.sets.order]

    def survival(self, times: Floats) -> Iterator[tuple[Ints | slice, Floats]]:
        """A block at a time: which of the `pooled` rows, and their survival in a line per row and a column per time."""
        pooled, cox = self.pooled[0], self._own_cox
        n, step = len(pooled.order), max(_FEWEST_ROWS, _BLOCK_CELLS // len(times))
        # A Cox fit's own rows are read in its order, and any others in the data's.
        place = None if cox and pooled is self.sets else pooled.unsort(np.arange(n))
        place = place[self.sets.order] if cox and place is not None else place
        for part in (slice(begin, begin + step) for begin in range(0, n, step)):
            if cox is None:
                logs = np.negative(hazard := self.fit.cumulative_hazard(some_rows(self.rows, part), times), out=hazard)
                logs = np.ascontiguousarray(np.minimum(logs, 0, out=logs))
            else:
                logs = self._log_survival(cox, part, times)
            yield part if place is None else place[part], np.exp(logs, out=logs)

    def _log_survival(self, cox: Cox, part: slice, times: Floats) -> Floats:
        """For sorted rows of the fit itself, whose covariates need not be read again."""
        stratum, logs = self.sets.stratum[part], np.empty((len(risk := self.risk[part]), len(times)))
        bounds = self.sets.bounds[stratum[0] : stratum[-1] + 2]
        passed = replace(self.counts, bounds=bounds).upto(times)
        with np.errstate(over="ignore"):
            relative = np.minimum(np.exp(risk), np.finfo(float).max)
        _scale(np.where(passed > bounds[:-1, None], -cox.baseline.cumulative[passed - 1], 0.0), stratum, relative, logs)
        return logs

    @property
    def _own_cox(self) -> Cox | None:
        """A Cox fit that is scored in sample has sorted its rows already."""
        return self.fit if isinstance(self.fit, Cox) and self.newdata is None else None


@kernel
def _scale(lines: Floats, stratum: Ints, relative: Floats, products: Floats) -> None:
    for i in range(len(products)):
        line = np.uint64(stratum[i] - stratum[0])
        for k in range(products.shape[1]):
            products[i, k] = lines[line, k] * relative[i]


def to_score(fit: Any, newdata: Any, score: str) -> Scored:
    """`newdata` may be a `Scored` of the fit, so that several scores share their work."""
    if not isinstance(fit, Model):
        raise InputError(f"{score} needs a fitted model, such as cox(...) gives, not {type(fit).__name__}.")
    if fit.recipe.competing:
        raise InputError(f"{score} is for one kind of event, and this model has competing risks.")
    return newdata if isinstance(newdata, Scored) else Scored(fit, newdata)


def refuse_intervals(rows: Outcome | RiskSets, score: str) -> None:
    if rows.start is not None:
        raise InputError(f"{score} needs one row per subject, followed from time 0, not (start, stop] rows.")


def uncensored(counts: Counts) -> Floats:
    """The reverse Kaplan-Meier estimate, after each slot, of still being followed. Tied events leave first."""
    steps = ratio(counts.n_censor, counts.n_left)
    return counts.accumulate(np.subtract(1, steps, out=steps), product=True, in_place=True)


def weighted_mean(losses: Floats, weights: Floats) -> tuple[float, Floats]:
    """The mean of each row's loss, and each row's influence on it with the weights taken as known."""
    mean = float(losses @ weights / weights.sum())
    return mean, (losses - mean) * weights / weights.sum()
