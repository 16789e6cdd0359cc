"""What the methods that score a fitted model share. The R side is `_model.R`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import tausurv as ts
from parity.analysis import Analysis
from parity.known import REFUSAL, Known
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._aft_known import NO_MAXIMUM
from parity.methods._regression import DEGENERATE
from parity.quantities import Columns, Output
from parity.tolerances import FIT, GENERALIZED_GAMMA
from reports.evidence import Basis
from tausurv.core import options
from tausurv.data.columns import Table
from tausurv.models.aft import Aft

MODELS = ("cox", "aft", "aalen_additive")
MODEL_EXTRAS: dict[str, Any] = {"model": "cox", "ties": "efron", "dist": "weibull", "holdout": None}
MODEL_EXTRAS |= dict.fromkeys(("weights", "cluster", "id", "robust"))
"""`model` is fitted to the formula with those of the options that it takes. `holdout = k` keeps every k-th row out of
the fit, and scores those rows as new data. `holdout = "column"` does so for the rows where that column is true or 1."""


def _neither_converges(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    return "did not converge" in (ours.error or "") and "has no maximum" in (theirs.error or "")


UNFITTED = (Known(NO_MAXIMUM, (REFUSAL,), _neither_converges), DEGENERATE)
"""The known differences in which there is no model to score."""


class SeesAnalysis(Method):
    def settings(self, analysis: Analysis) -> Settings:
        """Which tables are due depends on the analysis as well as on its options."""
        return {**super().settings(analysis), "analysis": analysis}


def cancelling(_: Columns) -> float:
    """The scale of a share, or of its standard error, that cancels to 0 from terms near 1, as if all pairs agree."""
    return 1e-3


@dataclass(frozen=True, repr=False)
class _Part(Call):
    """Every k-th row of the data or those that a column marks, or else all the others."""

    def run(self, data: Any) -> Any:
        every, held_out = self.arguments
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame({name: data[name] for name in data.keys()})  # noqa: SIM118
        if isinstance(every, str):
            if not np.isin(marks := Table(frame)[every].values, (0, 1)).all() or frame[every].dtype.kind not in "biuf":
                raise ts.InputError(f"holdout must name a column of true and false, or of 1 and 0, and {every} is not.")
            return frame[marks == held_out]
        return frame[(np.arange(1, len(frame) + 1) % every == 0) == held_out]

    def __repr__(self) -> str:
        every, held_out = self.arguments
        if isinstance(every, str):
            return f"d[d[{every!r}] == {held_out}]"
        return f"d[np.arange(1, len(d) + 1) % {every} {'==' if held_out else '!='} 0]"


@dataclass(frozen=True, repr=False)
class _Fit(Call):
    def run(self, data: Any) -> Any:
        fit = super().run(data)
        if isinstance(fit, Aft) and not fit.converged:
            raise ts.InputError("The fit did not converge, so the two sides have no common fit to score.")
        return fit


def model_call(analysis: Analysis, model: str | None = None) -> Call:
    """The call that fits the analysis's model."""
    name = options.choice("model", model or analysis.options.get("model", "cox"), MODELS)
    call = call_with_formula(getattr(ts, name), analysis)
    part = _part(analysis, held_out=False)
    return _Fit(call.function, call.arguments if part is None else (analysis.formula, part), call.keywords)


def basis_of(analysis: Analysis, settings: Settings) -> Basis:
    """That of an R function's value for the model. The script may have to finish an AFT fit, or make all of it."""
    if settings["model"] == "cox":
        return "r"
    in_survreg = settings["model"] == "aft" and settings["dist"] != "gengamma" and not analysis.delayed
    return "derived" if in_survreg else "definition"


def fit_tolerance(settings: Settings) -> float:
    return GENERALIZED_GAMMA if (settings["model"], settings["dist"]) == ("aft", "gengamma") else FIT


def check_options(analysis: Analysis, *predictions: str) -> bool:
    """Refuse options that nothing would read. Returns whether one of `predictions` is given, in place of a model."""
    given, model = analysis.options, analysis.options.get("model", "cox")
    unread: tuple[str, ...]
    if own := [key for key in predictions if key in given]:
        unread, why = (
            ("model", "ties", "dist", "holdout", "robust"),
            f"{own[0]} names predictions that are already made",
        )
    else:
        takes = {"cox": ("ties", "cluster", "id", "robust"), "aft": ("dist", "cluster", "robust"), "aalen_additive": ()}
        taken = takes[options.choice("model", model, MODELS)]
        unread = tuple(key for key in (*takes["cox"], "dist", "strata") if key not in taken)
        why = f"The model is {model}, which is fitted to the formula"
    if wrong := [key for key in unread if key in given]:
        raise ts.InputError(f"{why}, so {wrong[0]} cannot be given.")
    return bool(own)


def score_call(score: Callable[..., Any], analysis: Analysis, *keys: str) -> Call:
    """`score(fit, ...)` with the options named by `keys`, on the held-out rows if there are any."""
    check_options(analysis)
    return Call(score, (model_call(analysis),), score_keywords(analysis, *keys))


def score_keywords(analysis: Analysis, *keys: str) -> dict[str, Any]:
    keywords = {key: analysis.options[key] for key in keys if key in analysis.options}
    return keywords if (part := _part(analysis, held_out=True)) is None else keywords | {"newdata": part}


def _part(analysis: Analysis, *, held_out: bool) -> _Part | None:
    if (every := analysis.options.get("holdout")) is None:
        return None
    return _Part(pd.DataFrame, (every if isinstance(every, str) else options.whole("holdout", every, 2), held_out), {})
