"""Scores of models on rows that they were not fitted to, and paired differences between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

import tausurv as ts
from parity.analysis import Analysis
from parity.comparison.checks import estimate
from parity.comparison.splits import Split
from parity.comparison.study import family_of, whole_right_side
from parity.method import method_named
from parity.methods.compare_models import MODELS
from reports.comparison import Value
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.distributions import critical_value, normal_p_value
from tausurv.data.surv import Outcome
from tausurv.data.syntax import deparse
from tausurv.metrics.scoring import Score

_BRIER_TIMES = 40
_MOST_PERIODS, _EVENTS_A_PERIOD = 8, 20
_MOST_COX_ROWS_IN_R = 9_000
"""R holds a Cox model's whole curve for every row that is scored."""
_MOST_ROWS_SCORE_BY_SCORE = 1_000

Fold = dict[str, Score]


@dataclass(frozen=True)
class Scoring:
    """What the scores of all the models share, so that they can be compared."""

    split: Split
    subjects: Ints | None
    horizon: float | None
    times: list[float]
    breaks: list[float]
    conf_level: float

    def folds(self, analysis: Analysis, whole: Any) -> list[Fold]:
        """`whole` is the model's fit to all the rows."""
        return [self._fold(analysis, whole, held) for held in self.split.held_out]

    def _fold(self, analysis: Analysis, whole: Any, held: Bools | None) -> Fold:
        fit = whole if held is None else estimate(replace(analysis, data=analysis.data[~held]))
        if not getattr(fit, "converged", True):
            raise ts.InputError("The fit to one part of the rows did not converge.")
        newdata = None if held is None else analysis.data[held]
        (scores,) = ts.compare_models(fit, newdata=newdata, times=self.times, horizon=self.horizon).scores.values()
        clusters = self.subjects if held is None or self.subjects is None else self.subjects[held]
        return {
            name: replace(score, influence=replace(score.influence, clusters=clusters))
            for name, score in scores.items()
            if score is not None
        }

    def scores(self, folds: list[Fold]) -> dict[str, Value]:
        return {
            name: self._mean([(fold[name].estimate, fold[name].influence.std_err()) for fold in folds])
            for name in folds[0]
        }

    def differences(self, folds: list[Fold], baseline: list[Fold]) -> dict[str, Value]:
        def paired(name: str) -> list[Any]:
            tables = (a[name].difference(b[name]) for a, b in zip(folds, baseline, strict=True))
            return [table[["estimate", "std_err"]].to_numpy()[0] for table in tables]

        return {name: self._mean(paired(name), tested=True) for name in folds[0]}

    def local(self, folds: list[Fold]) -> list[Value]:
        """R_E in each period, from the folds that have an event in it."""
        if not self.breaks:
            return []
        measures: list[Any] = [fold["r_e"] for fold in folds]
        values = np.array([each.local(interval=self.breaks)[["estimate", "std_err"]] for each in measures])
        return [self._mean(period[np.isfinite(period[:, 0])]) for period in values.transpose(1, 0, 2)]

    def _mean(self, folds: Any, *, tested: bool = False) -> Value:
        """The mean of (estimate, standard error) pairs. Given the fits, the folds' scores are independent."""
        if not len(folds):
            return Value(estimate=np.nan)
        estimates, errors = np.transpose(folds)
        mean, std_err = estimates.mean(), np.sqrt(errors @ errors) / len(errors)
        value = normal_value(mean, std_err, self.conf_level)
        return value if tested else value.model_copy(update={"p_value": np.nan})

    def checks(self, analysis: Analysis, n: int) -> Iterator[Analysis]:
        """The same scores as analyses that R can check, for each fold, or none where it would take too long."""
        formula = f"{deparse(analysis.tree.response)} ~ {whole_right_side(analysis)}"
        column = "held_out" + "_" * max(len(str(name)) * str(name).startswith("held_out") for name in analysis.data)
        for number, held in enumerate(self.split.held_out, 1):
            data = analysis.data if held is None else analysis.data.assign(**{column: held})
            for label, (method, own) in self._methods(analysis, n).items():
                taken = method_named(method).defaults.keys() & {"ties", "dist", "weights", "cluster", "id"}
                options = {key: value for key, value in analysis.options.items() if key in taken}
                options |= {key: value for key, value in own.items() if value is not None}
                yield replace(
                    analysis,
                    id=f"{analysis.id}: {label}" + f", fold {number}" * (len(self.split.held_out) > 1),
                    method=method,
                    formula=formula,
                    data=data,
                    options=options if held is None else options | {"holdout": column},
                )

    def _methods(self, analysis: Analysis, n: int) -> dict[str, tuple[str, dict[str, Any]]]:
        """R gives most models' scores from one fit. The rest take a fit for each score."""
        family, limit, model = family_of(analysis), {"horizon": self.horizon}, {"model": analysis.method}
        if analysis.options.get("stopping", "full") != "full" or "nmin" in analysis.options:
            return {}
        if family in MODELS and not analysis.delayed:
            together = {"scores": ("compare_models", {"models": [family], "times": self.times} | limit)}
            return {} if family == "cox" and n > _MOST_COX_ROWS_IN_R else together
        ranking = {
            "harrell_c": ("concordance", model),
            "r_e": ("explained_variation", model | {"variance": "jackknife"}),
        }
        from_zero: dict[str, tuple[str, dict[str, Any]]] = {
            "uno_c": ("concordance", model | limit | {"weighting": "uno"}),
            "brier": ("brier", model | {"times": self.times}),
            "mae": ("time_error", model | limit),
        }
        return {} if n > _MOST_ROWS_SCORE_BY_SCORE else ranking | ({} if analysis.delayed else from_zero)


def scoring(
    outcome: Outcome, split: Split, subjects: Ints | None, horizon: float | None, conf_level: float, *, steps: bool
) -> Scoring:
    """`steps` says whether some model's curve is a step function, which may never reach a median."""
    followed = min(float(outcome.time[slice(None) if held is None else held].max()) for held in split.held_out)
    if horizon is not None and horizon > followed:
        raise ts.InputError(
            f"The horizon {horizon:g} is past the follow-up of some of the scored rows, which ends at {followed:g}. "
            "Give [compare] an earlier one."
        )
    # Past the time at which a tenth are left, censoring weights grow large and the scores noisy.
    usual = min(float(np.quantile(outcome.time, 0.9, method="lower")), followed)
    events = outcome.time[outcome.status > 0]
    early = events[events < (horizon or usual)]
    times = _quantiles(early if len(early) else events[:1], _BRIER_TIMES)
    periods = min(_MOST_PERIODS, len(events) // _EVENTS_A_PERIOD)
    first = 0.0 if outcome.start is None else min(0.0, float(outcome.start.min()))
    breaks = [first, *(time for time in _quantiles(events, periods + 1)[1:] if time > first)]
    if horizon is None and (steps or not outcome.status.all()):
        horizon = usual
    return Scoring(split, subjects, horizon, times, breaks if len(breaks) > 2 else [], conf_level)


def normal_value(estimate: float, std_err: float, conf_level: float) -> Value:
    width = critical_value(conf_level) * std_err
    p_value = float(normal_p_value(np.array(estimate / std_err))) if std_err > 0 else np.nan
    return Value(estimate=estimate, lower=estimate - width, upper=estimate + width, p_value=p_value)


def values_of(table: pd.DataFrame, columns: Sequence[str] = ("estimate", "lower", "upper", "p_value")) -> list[Value]:
    """Each row of a tidy table. `columns` hold the estimate, its limits and its p-value, as far as it has them."""
    present = {field: name for field, name in zip(Value.model_fields, columns, strict=False) if name in table}
    return [Value(**dict(zip(present, row, strict=True))) for row in table[list(present.values())].to_numpy(float)]


def ratios_of(table: pd.DataFrame, ratio: str) -> list[Value]:
    return values_of(table, (ratio, f"{ratio}_lower", f"{ratio}_upper", "p_value"))


def _quantiles(times: Floats, count: int) -> list[float]:
    return np.unique(np.quantile(times, np.linspace(0, 1, count), method="lower")).tolist()
