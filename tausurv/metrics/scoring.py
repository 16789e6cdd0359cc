"""What the scores of a model share: the rows to score, their censoring weights, and paired differences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value, normal_p_value
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.curves.life_table import ratio
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.models.model import Model
from tausurv.risksets import Counts, RiskSets


@dataclass(frozen=True, eq=False)
class Influence:
    """How much each row moves a score. The variance is the sum of squares, after adding up within clusters."""

    values: Floats
    """In the order of `sets`."""
    sets: RiskSets
    clusters: Ints | None
    """In the data's order."""

    def std_err(self) -> float:
        sums = self.values if self.clusters is None else np.bincount(self.clusters[self.sets.order], self.values)
        return float(np.sqrt(sums @ sums))

    def minus(self, other: "Influence") -> "Influence":
        a, b = self.sets, other.sets
        mine, theirs = ((s.unsort(s.time[s.exit]), s.unsort(s.status)) for s in (a, b))
        if not all(map(np.array_equal, mine, theirs)):
            raise InputError(
                f"A paired difference needs the same rows in the same order, but these scores have {len(a.order):,} "
                f"and {len(b.order):,} rows with other outcomes. Drop the incomplete rows before fitting."
            )
        return Influence(self.values - b.unsort(other.values)[a.order], a, self.clusters)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Score(Result):
    """One number that says how well a model predicts."""

    estimate: float
    influence: Influence
    conf_level: float

    @property
    def std_err(self) -> float:
        return self.influence.std_err()

    def difference(self, other: "Score") -> pd.DataFrame:
        """This score minus the same score of another model on the same rows, with its paired standard error."""
        if type(other) is not type(self):
            raise InputError(f"The difference needs another {type(self).__name__}, not {type(other).__name__}.")
        estimate, std_err = self.estimate - other.estimate, self.influence.minus(other.influence).std_err()
        width, statistic = critical_value(self.conf_level) * std_err, estimate / std_err if std_err else np.nan
        row = {"estimate": estimate, "std_err": std_err, "statistic": statistic}
        row |= {"p_value": float(normal_p_value(np.array(statistic))), "lower": estimate - width}
        return pd.DataFrame([row | {"upper": estimate + width}])


def scored_rows(fit: Any, newdata: Any, score: str) -> tuple[Rows, Outcome, dict[str, Any]]:
    """The rows on which to score a fit, their outcome, and the fields that every result has."""
    if not isinstance(fit, Model):
        raise InputError(f"{score} needs a fitted model, such as cox(...) gives, not {type(fit).__name__}.")
    if fit.recipe.competing:
        raise InputError(f"{score} is for one kind of event, and this model has competing risks.")
    rows = fit.rows(newdata, response=True)
    assert rows.outcome is not None
    where = "Scored in sample, which flatters the model." if newdata is None else "Scored on new data."
    return rows, rows.outcome, {"n": rows.n, "n_dropped": rows.n_given - rows.n, "notes": (rows.outcome.note, where)}


def refuse_intervals(outcome: Outcome, score: str) -> None:
    if outcome.start is not None:
        raise InputError(f"{score} needs one row per subject, followed from time 0, not (start, stop] rows.")


def uncensored(counts: Counts) -> Floats:
    """The reverse Kaplan-Meier estimate, after each slot, of still being followed. Tied events leave first."""
    return counts.accumulate(1 - ratio(counts.n_censor, counts.n_left), product=True)


def weighted_mean(losses: Floats, weights: Floats) -> tuple[float, Floats]:
    """The mean of each row's loss, and each row's influence on it with the weights taken as known."""
    mean = float(losses @ weights / weights.sum())
    return mean, (losses - mean) * weights / weights.sum()
