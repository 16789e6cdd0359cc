"""How each method's analyses are drawn: one function per method, which sets options and returns the formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from parity.analysis import Analysis, plain
from parity.campaign.sample import Sample
from reports.evidence import DataSet

Draw = Callable[[Sample], str]
Models = Callable[[Mapping[str, Any]], Sequence[str]]


@dataclass(frozen=True)
class Drawing:
    draw: Draw
    models: Models
    """Given the options: the models that the analysis fits, as `conditioning` names them."""


DRAWINGS: dict[str, Drawing] = {}


def draw(seed: int, number: int, methods: Sequence[str]) -> Analysis:
    """One case of a campaign. It depends on nothing but the arguments, so any worker draws the same."""
    method, sample = methods[number % len(methods)], Sample(np.random.default_rng([seed, number]))
    formula = DRAWINGS[method].draw(sample)
    source = DataSet(name="random", file="(drawn from the seed)", sha256="", rows=sample.n, source="")
    return Analysis(f"{method}-{seed}-{number}", method, formula, sample.frame(), source, plain(sample.options))


def _drawn(models: Models = lambda options: ()) -> Callable[[Draw], Draw]:
    """Register a function under its name, which is its method's."""

    def register(function: Draw) -> Draw:
        DRAWINGS[function.__name__] = Drawing(function, models)
        return function

    return register


def _limits(s: Sample) -> None:
    s.option("conf_type", "log", "log-log", "plain", "logit", "arcsin", "none", chance=0.7)
    s.option("times", s.times(), chance=0.6)
    s.level()


def _sampling(s: Sample, zero_weights: float = 0.25) -> str:
    """Weights, subjects, clusters and the choice of variance."""
    s.weights(zeros=zero_weights)
    s.subjects()
    s.option("robust", True, False, chance=0.15)
    return s.special("cluster", 0.15)


def _curve(s: Sample) -> str:
    formula = f"{s.response(entry=0.25, recurrent=0.12)} ~ {s.groups()}{_sampling(s)}"
    s.option("probs", [0.5], [0.1, 0.2, 1 / 3, 0.9], chance=0.3)
    _limits(s)
    return formula


@_drawn()
def kaplan_meier(s: Sample) -> str:
    s.option("quantile_rule", "r", "sas", chance=0.3)
    s.option("past_end", "carry", "missing", chance=0.3)
    return _curve(s)


@_drawn()
def nelson_aalen(s: Sample) -> str:
    s.option("ties", "breslow", "efron", chance=0.7)
    return _curve(s)


@_drawn()
def rmst(s: Sample) -> str:
    formula = f"{s.response(entry=0.2, recurrent=0.1)} ~ {s.groups()}{_sampling(s)}"
    s.option("tau", s.time(0.2, 0.7), sorted({s.time(0.1, 0.4), s.time(0.4, 0.7)}), chance=0.7)
    s.option("discount", 0.5 / (s.time() or 1), chance=0.25)
    s.option("value", 0.7, 1200, chance=0.2)
    s.level()
    return formula


@_drawn()
def logrank(s: Sample) -> str:
    formula = f"{s.response()} ~ {s.groups(2)}{s.special('strata', 0.35)}"
    s.option("rho", 0.5, 1, 2, chance=0.35)
    s.option("gamma", 0.5, 1, chance=0.2)
    return formula


@_drawn()
def aalen_johansen(s: Sample) -> str:
    formula = f"{s.response(causes=s.pick(2, 2, 3))} ~ {s.groups()}"
    s.option("variance", "aalen")
    _limits(s)
    return formula


def _cox_formula(s: Sample) -> str:
    right = f"{s.response(fitted=True, entry=0.2, recurrent=0.12)} ~ {s.covariates()}"
    s.option("ties", "efron", "breslow")
    return right + s.special("strata", 0.25)


@_drawn(lambda options: ["cox"])
def cox(s: Sample) -> str:
    formula = _cox_formula(s) + s.special("offset", 0.15) + _sampling(s, zero_weights=0.04)
    if s.n <= 60 and not s.delayed:  # R's exact likelihood takes too long on more
        s.option("ties", "exact", chance=0.15)
    s.option("reference", "first", "last", chance=0.2)
    s.option("stopping", "full", "gradient", chance=0.1)
    s.option("ph_transform", "km", "rank", "identity", "log")
    s.option("diagnostics", False, chance=1 if s.n > 500 else 0.3)
    _limits(s)
    return formula


@_drawn(lambda options: [] if {"risk", "predicted_time"} & options.keys() else ["cox"])
def concordance(s: Sample) -> str:
    if s.chance(0.5):
        formula = _cox_formula(s)
    else:
        formula = f"{s.response(entry=0.2)} ~ 1{s.special('strata', 0.3)}"
        s.columns["score"] = np.round(s.columns["x"], s.pick(0, 1, 12))
        s.options[s.pick("risk", "predicted_time")] = "score"
    s.option("weighting", "harrell")
    s.weights(zeros=0.1)
    s.level()
    return formula + s.special("cluster", 0.15)
