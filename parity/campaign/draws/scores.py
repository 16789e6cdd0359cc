"""Drawings of what is computed from a fitted model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parity.campaign.draws.parts import FAMILIES, drawn, sampling
from parity.campaign.sample import Sample


def _model(options: Mapping[str, Any]) -> list[str]:
    """The model that a score is of. None, if the analysis gives its own predictions."""
    if {"risk", "predicted_time"} & options.keys():
        return []
    name = options.get("model", "cox")
    return [options.get("dist", "weibull") if name == "aft" else name]


def _model_formula(s: Sample, entry: float = 0, additive: float = 0.1, most_rows: int = 1_000) -> str:
    """A model. R's references for its scores take time and memory that grow with the square of the rows."""
    if s.chance(additive):
        s.options["model"] = "aalen_additive"
        return f"{s.response(fitted=True, entry=entry, most_rows=min(most_rows, 300))} ~ {s.covariates()}"
    if s.option("model", "cox", "aft", "aft") == "aft":
        left = s.response(fitted=True, entry=entry / 2, zeros=0, most_rows=most_rows)
        s.option("dist", *FAMILIES, *["gengamma"] * (100 < s.n < 300 and s.chance(0.2)))
        return f"{left} ~ {s.covariates()}{s.special('offset', 0.1, keyword=False)}"
    s.option("ties", "efron", "breslow")
    left = s.response(fitted=True, entry=entry, recurrent=entry / 2, most_rows=most_rows)
    right = s.covariates() + s.special("strata", 0.2, keyword=False) + s.special("offset", 0.1, keyword=False)
    return f"{left} ~ {right}"


def _scored(s: Sample, entry: float = 0, most_rows: int = 1_000) -> str:
    formula = _model_formula(s, entry, most_rows=most_rows)
    s.option("holdout", 2, 3, 5, chance=0.3 * (s.n_events > 40))
    s.level()
    if s.options.get("model") == "aalen_additive":
        s.weights(zeros=0.04)
        return formula
    return formula + sampling(s, zero_weights=0.04)


@drawn(_model)
def concordance(s: Sample) -> str:
    if s.chance(0.5):
        formula = _scored(s, entry=0.2)
    else:
        formula = f"{s.response(entry=0.2)} ~ 1{s.special('strata', 0.3)}{s.special('cluster', 0.15)}"
        s.columns["score"] = np.round(s.columns["x"], s.pick(0, 1, 12))
        s.options[s.pick("risk", "predicted_time")] = "score"
        s.weights()
    s.option("weighting", "harrell", "uno", "uno", chance=0.05 if s.delayed else 0.6)
    s.option("horizon", s.time(), chance=0.3)
    return formula


@drawn(_model)
def brier(s: Sample) -> str:
    formula = _scored(s)
    s.option("times", s.times(), s.times(), [0.5, 1.5, 2.5], chance=0.8)  # halves fall between whole times
    return formula


@drawn(_model)
def time_error(s: Sample) -> str:
    if s.chance(0.5):
        formula = _scored(s)
    else:
        formula = f"{s.response()} ~ 1{s.special('cluster', 0.15)}"
        s.columns["guess"] = s.time() * np.exp(-s.columns["x"] / 2)
        s.options["predicted_time"] = "guess"
        s.weights()
    s.option("horizon", s.time())
    return formula


@drawn(_model)
def standardize(s: Sample) -> str:
    formula = _model_formula(s, additive=0, most_rows=300)
    s.options["treatment"] = s.pick("flag", "arm") if s.n_events > 30 else "flag"
    s.option("times", s.times(), chance=0.7)
    s.option("tau", s.time())
    s.weights(zeros=0.04)
    s.level()
    return f"{formula} + {s.options['treatment']}{s.special('cluster', 0.15, term=False)}"


@drawn(lambda options: [*_model(options), *["censoring"] * (options.get("censoring") == "cox")])
def explained_variation(s: Sample) -> str:
    if s.chance(0.6):
        formula = _scored(s, entry=0.2, most_rows=200)
        s.option("censoring", "kaplan_meier", "cox", "none", chance=0.4)
        s.option("transitions", True, chance=0.5 * ("strata" in formula))
        s.option("bandwidth", 0.1, 0.5, chance=0.7 * (s.options.get("model") == "aalen_additive"))
    else:
        formula = f"{s.response(entry=0.2, recurrent=0.15, most_rows=200)} ~ 1{s.special('strata', 0.3)}{sampling(s)}"
        s.columns["score"], s.options["risk"] = np.round(s.columns["x"], s.pick(0, 1, 12)), "score"
        s.options.pop("robust", None)
        s.option("censoring", "kaplan_meier", "recurrent", "none", chance=0.4)
        if "strata" not in formula + "".join(s.options) and s.chance(0.15):
            s.options |= {"istate": s.factor("state"), "transitions": True}
    s.option("convention", "definition", "authors", chance=0.3)
    modelled = "risk" not in s.options and s.options.get("model") != "aalen_additive"
    s.option("variance", "jackknife", *["model"] * modelled, chance=0.4)
    return formula


@drawn(lambda options: options.get("models", ["cox", "weibull"]))
def compare_models(s: Sample) -> str:
    formula = f"{s.response(fitted=True, zeros=0, most_rows=300)} ~ {s.covariates()}{s.special('cluster', 0.15)}"
    s.option("models", ["cox", "lognormal"], ["exponential", "weibull", "loglogistic"])
    s.option("ties", "efron", "breslow")
    s.option("holdout", 2, 3, 5, chance=0.3 * (s.n_events > 40))
    s.option("times", s.times())
    s.option("horizon", s.time(), chance=0.4)
    s.weights(zeros=0.04)
    s.level()
    return formula
