"""One table of the scores of several models."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.metrics.brier import brier
from tausurv.metrics.concordance import concordance
from tausurv.metrics.explained_variation import explained_variation
from tausurv.metrics.scoring import Score, Scored, to_score
from tausurv.metrics.time_error import time_error
from tausurv.models.aft import Aft
from tausurv.models.cox import Cox
from tausurv.models.model import Model

PAIRED = ("harrell_c", "uno_c", "r_e", "brier", "mae")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelComparison(Result):
    likelihoods: dict[str, dict[str, float]]
    scores: dict[str, dict[str, Any]]
    """By model, each score's own result, or None where the data does not allow that score."""

    @property
    def table(self) -> pd.DataFrame:
        """`aic` is of a full likelihood, and `partial_aic` of Cox's. Compare only within one of the two columns."""
        rows = []
        for model, scores in self.scores.items():
            row = {name: np.nan if score is None else score.estimate for name, score in scores.items()}
            row["rmse"] = np.nan if scores["mae"] is None else scores["mae"].rmse
            rows.append({"model": model} | self.likelihoods[model] | row)
        return pd.DataFrame(rows)

    @property
    def differences(self) -> pd.DataFrame:
        """Each model's scores minus the first model's, with paired standard errors."""
        (_, first), *others = self.scores.items()
        columns = ["model", "score", "estimate", "std_err", "statistic", "p_value", "lower", "upper"]
        parts = [
            scores[name].difference(first[name]).assign(model=model, score=name)
            for model, scores in others
            for name in PAIRED
            if scores[name] is not None and first[name] is not None
        ]
        return pd.concat(parts, ignore_index=True)[columns] if parts else pd.DataFrame(columns=columns)

    def _heading(self) -> str:
        return "Models compared"

    def _footer(self) -> tuple[str, ...]:
        return (
            "harrell_c, uno_c and r_e measure ranking, and higher is better.",
            "brier (integrated), mae and rmse measure absolute accuracy, and lower is better.",
            "Cox's partial likelihood is on another scale than a full one, so aic and partial_aic cannot be compared.",
        )


def compare_models(
    *fits: Model | Mapping[str, Model] | Sequence[Model],
    newdata: Any = None,
    times: Any = None,
    horizon: float | None = None,
    conf_level: float = 0.95,
) -> ModelComparison:
    """Score models of the same rows side by side, in sample or on `newdata`.

    Give the fits one by one, in a list, or in a dict that names them. `times` are those of the Brier score, and
    `horizon` limits Uno's C and the time error. A score that the data does not allow is missing, with a note.
    """
    named = _named(fits)
    subjects = {name: to_score(fit, newdata, "compare_models") for name, fit in named.items()}
    _check_same_rows({name: Scored(fit, None) for name, fit in named.items()} if newdata is not None else subjects)
    if newdata is not None:
        _check_same_rows(subjects)
    first = next(iter(subjects.values()))
    outcome, about, events = first.outcome, first.about, first.counts.time[first.counts.n_event > 0]
    if horizon is None and len(events) and any(not isinstance(fit, Aft) for fit in named.values()):
        horizon = float(events.max())  # a step curve may have no median, so all get one limit
    measures: dict[str, Callable[..., Score]] = {
        "harrell_c": concordance,
        "uno_c": partial(concordance, weighting="uno", horizon=horizon),
        "r_e": partial(explained_variation, variance="jackknife"),
        "brier": partial(brier, times=times),
        "mae": partial(time_error, horizon=horizon),
    }
    skipped = ("uno_c", "brier", "mae") if outcome.start is not None else ()
    notes = [f"{', '.join(skipped)} need one row per subject from time 0."] * bool(skipped)
    scores = {
        model: {
            name: None if name in skipped else measure(scored.fit, newdata=scored, conf_level=conf_level)
            for name, measure in measures.items()
        }
        for model, scored in subjects.items()
    }
    about["notes"] = (*about["notes"], *notes)
    return ModelComparison(
        **about,
        assumptions=(assumptions.INDEPENDENT_CENSORING, "Censoring does not depend on the covariates."),
        likelihoods={model: _likelihood(fit) for model, fit in named.items()},
        scores=scores,
    )


def _named(fits: tuple[Any, ...]) -> dict[str, Model]:
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        named = {str(name): fit for name, fit in fits[0].items()}
    else:
        listed = fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple) else fits
        kinds = [fit.dist if isinstance(fit, Aft) else _function_of(fit) for fit in listed]
        labels = [
            f"{kind} {kinds[: i + 1].count(kind)}" if kinds.count(kind) > 1 else kind for i, kind in enumerate(kinds)
        ]
        named = dict(zip(labels, listed, strict=True))
    if not named:
        raise InputError("Give at least one fitted model.")
    return named


def _function_of(fit: Any) -> str:
    """The name of the function that made the fit, such as aalen_additive."""
    return re.sub(r"\B([A-Z])", r"_\1", type(fit).__name__).lower()


def _check_same_rows(subjects: dict[str, Scored]) -> None:
    seen = {name: (scored.rows, scored.outcome) for name, scored in subjects.items()}
    first, (rows, outcome) = next(iter(seen.items()))
    for name, (other_rows, other) in seen.items():
        same = np.array_equal(rows.position, other_rows.position) and np.array_equal(outcome.status, other.status)
        if not same or not np.allclose(
            outcome.time, other.time, rtol=0, atol=1e-5 * max(1, np.abs(outcome.time).max())
        ):
            raise InputError(
                f"The models must use the same rows and outcomes, but {first} has {rows.n:,} rows and {name} has "
                f"{other_rows.n:,}{' other ones' * (rows.n == other_rows.n)}. Drop the incomplete rows first."
            )


def _likelihood(fit: Model) -> dict[str, float]:
    full = fit if isinstance(fit, Aft) else None
    cox = fit if isinstance(fit, Cox) else None
    either = full or cox
    return {
        "df": either.df if either else np.nan,
        "aic": full.aic if full else np.nan,
        "partial_aic": cox.aic if cox else np.nan,
    }
