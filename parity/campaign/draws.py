"""How each method's analyses are drawn: one function per method, which sets options and returns the formula."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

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
_FAMILIES = ("exponential", "weibull", "lognormal", "loglogistic")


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


def _limits(s: Sample, types: Sequence[str] = ("log", "log-log", "plain", "logit", "arcsin", "none")) -> None:
    s.option("conf_type", *types, chance=0.7)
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
    if not s.option("weighting", "gehan-breslow", "tarone-ware", "peto-peto", "modified-peto-peto", chance=0.3):
        s.option("rho", 0.5, 1, 2, chance=0.35)
        s.option("gamma", 0.5, 1, chance=0.2)
    return formula


@_drawn()
def hazard(s: Sample) -> str:
    formula = f"{s.response(entry=0.2)} ~ {s.groups()}"
    s.option("bandwidth", s.time(0.2, 0.6), chance=0.7)
    s.option("min_time", s.time(0, 0.15), chance=0.25)
    s.option("max_time", s.time(0.6, 0.9), chance=0.7)
    s.option("boundary", "both", "left", "none")
    s.option("points", 2, 11, 50)
    s.option("ties", "efron", "breslow")
    s.level()
    return formula


@_drawn()
def event_rate(s: Sample) -> str:
    formula = f"{s.response(entry=0.25, recurrent=0.1)} ~ {s.groups()}"
    s.option("breaks", s.times(), chance=0.7)
    s.option("per", 100, 365.25, chance=0.3)
    s.weights(fractions=0.1)
    s.level()
    return formula


@_drawn()
def mean_cumulative(s: Sample) -> str:
    formula = f"{s.response(recurrent=1)} ~ {s.groups()}{s.special('cluster', 0.2)}"
    s.weights()
    s.subjects(0.95)
    _limits(s, ("log", "plain", "none"))
    return formula


@_drawn()
def aalen_johansen(s: Sample) -> str:
    formula = f"{s.response(causes=s.pick(2, 2, 3), entry=0.2, most_rows=2_000)} ~ {s.groups()}"
    if s.delayed:
        s.columns["subject"] = np.arange(s.n)
    if s.option("variance", "aalen", "jackknife", "jackknife") != "aalen":
        s.weights()
        s.subjects()
        formula += s.special("cluster", 0.15)
    s.option("tau", s.time(0.2, 0.7), chance=0.3)
    _limits(s)
    return formula


@_drawn()
def gray_test(s: Sample) -> str:
    s.option("rho", -1, 0.5, 1, chance=0.35)
    return f"{s.response(causes=s.pick(2, 2, 3))} ~ {s.groups(2)}{s.special('strata', 0.35)}"


@_drawn()
def multistate(s: Sample) -> str:
    formula = f"{s.response(causes=s.pick(2, 3), recurrent=0.85, most_rows=600)} ~ {s.groups()}"
    if s.delayed and s.chance(0.4):  # each row begins in the state that the subject last moved to
        moves = pd.Series(s.columns["status"]).replace(0, np.nan).groupby(s.columns["subject"])
        before = moves.ffill().groupby(s.columns["subject"]).shift()
        s.columns["state"], s.options["istate"] = before.fillna(9).to_numpy(int), "state"
        s.option("transitions", [[str(a), str(b)] for a in (9, 1, 2, 3) for b in (1, 2, 3)], chance=0.3)
    s.weights()
    s.subjects(0.97)
    s.option("tau", s.time(0.2, 0.7), chance=0.3)
    _limits(s)
    return formula + s.special("cluster", 0.15)


@_drawn()
def peterson_bounds(s: Sample) -> str:
    formula = f"{s.response()} ~ {s.groups()}"
    s.option("times", s.times())
    return formula


@_drawn()
def copula_graphic(s: Sample) -> str:
    formula = f"{s.response(most_rows=600)} ~ {s.groups()}"
    negative = [] if s.option("copula", "clayton", "gumbel", "frank", chance=0.8) == "gumbel" else [-0.5, -0.2]
    s.options["kendall_tau"] = s.pick(*negative, 0, 0.1, 0.5, 0.8)
    s.option("probs", [0.1, 0.5], chance=0.3)
    _limits(s)
    return formula


@_drawn()
def sensitivity_envelope(s: Sample) -> str:
    formula = f"{s.response(most_rows=600)} ~ {s.groups()}"
    negative = [] if s.option("copula", "clayton", "gumbel", "frank", chance=0.8) == "gumbel" else [[-0.3, 0.3]]
    s.option("kendall_tau", *negative, [0, 0.8], [0.2, 0.4])
    s.option("tau", s.time(0.2, 0.7))
    s.option("times", s.times())
    return formula


def _censoring(s: Sample, most_rows: int) -> str:
    left = s.response(fitted=True, most_rows=most_rows)
    s.n_events = s.n - s.n_events  # of the model that is fitted
    s.option("ties", "efron", "breslow")
    s.option("probs", [0.1, 0.5], chance=0.3)
    _limits(s)
    return f"{left} ~ {s.covariates()}{s.special('strata', 0.3)}"


@_drawn(lambda options: ["censoring"])
def censoring_diagnostic(s: Sample) -> str:
    return _censoring(s, 2_000)


@_drawn(lambda options: ["censoring"])
def ipcw_kaplan_meier(s: Sample) -> str:
    return _censoring(s, 200)  # R's reference splits every row at every censoring


@_drawn(lambda options: ["cox"])
def cox(s: Sample) -> str:
    formula = f"{s.response(fitted=True, entry=0.2, recurrent=0.12)} ~ {s.covariates()}"
    formula += s.special("strata", 0.25) + s.special("offset", 0.15) + _sampling(s, zero_weights=0.04)
    s.option("ties", "efron", "breslow")
    if s.n <= 60 and not s.delayed:  # R's exact likelihood takes too long on more
        s.option("ties", "exact", chance=0.15)
    s.option("reference", "first", "last", chance=0.2)
    s.option("stopping", "full", "gradient", chance=0.1)
    s.option("ph_transform", "km", "rank", "identity", "log")
    s.option("diagnostics", False, chance=1 if s.n > 500 else 0.3)
    _limits(s)
    return formula


@_drawn(lambda options: ["causes"])
def cause_specific_cox(s: Sample) -> str:
    formula = f"{s.response(fitted=True, causes=s.pick(2, 2, 3), entry=0.15, most_rows=400)} ~ {s.covariates()}"
    s.columns["subject"] = np.arange(s.n)
    formula += s.special("strata", 0.2) + s.special("offset", 0.1) + _sampling(s, zero_weights=0.04)
    s.option("ties", "efron", "breslow")
    s.option("reference", "first", "last", chance=0.2)
    _limits(s)
    return formula


@_drawn(lambda options: [options.get("dist", "weibull")])
def aft(s: Sample) -> str:
    left = s.response(fitted=True, entry=0.12, zeros=0.01, most_rows=2_000)
    if not s.delayed and s.chance(0.2):
        left = s.censored_otherwise()
    formula = f"{left} ~ {s.covariates()}{s.special('offset', 0.1)}{s.special('cluster', 0.12)}"
    s.option("dist", *_FAMILIES, *["gengamma"] * (100 < s.n < 500), chance=0.85)
    s.weights(zeros=0.04)
    s.option("robust", True, False, chance=0.15)
    s.option("reference", "first", "last", chance=0.2)
    s.option("times", s.times())
    s.option("probs", [0.25, 0.99], chance=0.3)
    s.option("residuals", False, chance=0.3)
    s.option("anova", False, chance=0.5)
    s.level()
    return formula


@_drawn(lambda options: ["aalen_additive"])
def aalen_additive(s: Sample) -> str:
    formula = f"{s.response(fitted=True, entry=0.2, most_rows=1_000)} ~ {s.covariates()}"
    s.weights(zeros=0.1)
    s.option("nmin", 5, 20, chance=0.3)
    s.option("test", "aalen", "nrisk")
    s.option("times", s.times())
    s.level()
    return formula


@_drawn(lambda options: ["fine_gray"])
def fine_gray(s: Sample) -> str:
    formula = f"{s.response(fitted=True, causes=s.pick(2, 2, 3), most_rows=1_000)} ~ {s.covariates()}"
    s.option("cause", 1, 2)
    s.option("cengroup", s.factor("site"), chance=0.25)
    s.option("variance", "full", "crr")
    s.option("times", s.times())
    s.level()
    return formula


def _model(options: Mapping[str, Any]) -> list[str]:
    """The model that a score is of. None, if the analysis gives its own predictions."""
    if {"risk", "predicted_time"} & options.keys():
        return []
    name = options.get("model", "cox")
    return [options.get("dist", "weibull") if name == "aft" else name]


def _model_formula(s: Sample, entry: float = 0, strata: float = 0.2, most_rows: int = 1_000) -> str:
    """A Cox or AFT model. R's references for its scores take time and memory that grow with the square of the rows."""
    if s.option("model", "cox", "aft", "aft") == "aft":
        s.option("dist", *_FAMILIES)
        return f"{s.response(fitted=True, zeros=0, most_rows=most_rows)} ~ {s.covariates()}"
    s.option("ties", "efron", "breslow")
    left = s.response(fitted=True, entry=entry, recurrent=entry / 2, most_rows=most_rows)
    return f"{left} ~ {s.covariates()}{s.special('strata', strata, keyword=False)}"


def _scored(s: Sample, entry: float = 0, most_rows: int = 1_000) -> str:
    formula = _model_formula(s, entry, most_rows=most_rows)
    s.option("holdout", 2, 3, 5, chance=0.3 * (s.n_events > 40))
    s.level()
    return formula + _sampling(s, zero_weights=0.04)


@_drawn(_model)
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


@_drawn(_model)
def brier(s: Sample) -> str:
    formula = _scored(s)
    s.option("times", s.times(), chance=0.8)
    return formula


@_drawn(_model)
def time_error(s: Sample) -> str:
    if s.chance(0.5):
        formula = _scored(s)
    else:
        formula = f"{s.response()} ~ 1"
        s.columns["guess"] = s.time() * np.exp(-s.columns["x"] / 2)
        s.options["predicted_time"] = "guess"
        s.weights()
    s.option("horizon", s.time())
    return formula


@_drawn(_model)
def standardize(s: Sample) -> str:
    formula = _model_formula(s, strata=0.1, most_rows=300)
    s.options["treatment"] = s.pick("flag", "arm") if s.n_events > 30 else "flag"
    s.option("times", s.times(), chance=0.7)
    s.option("tau", s.time())
    s.weights(zeros=0.04)
    s.level()
    return f"{formula} + {s.options['treatment']}{s.special('cluster', 0.15, term=False)}"


@_drawn(lambda options: [*_model(options), *["censoring"] * (options.get("censoring") == "cox")])
def explained_variation(s: Sample) -> str:
    if s.chance(0.6):
        formula = _scored(s, entry=0.2, most_rows=200)
        s.option("censoring", "kaplan_meier", "cox", "none", chance=0.4)
        s.option("transitions", True, chance=0.5 * ("strata" in formula))
        if "model" not in s.options and "strata" not in formula and s.chance(0.15):
            s.options = {"model": "aalen_additive", "bandwidth": s.pick(0.1, 0.25, 0.5)}
    else:
        formula = f"{s.response(entry=0.2, recurrent=0.15, most_rows=200)} ~ 1{s.special('strata', 0.3)}{_sampling(s)}"
        s.columns["score"], s.options["risk"] = np.round(s.columns["x"], s.pick(0, 1, 12)), "score"
        s.options.pop("robust", None)
        s.option("censoring", "kaplan_meier", "recurrent", "none", chance=0.4)
        if "strata" not in formula + "".join(s.options) and s.chance(0.15):
            s.options |= {"istate": s.factor("state"), "transitions": True}
    s.option("convention", "definition", "authors", chance=0.3)
    modelled = "risk" not in s.options and s.options.get("model") != "aalen_additive"
    s.option("variance", "jackknife", *["model"] * modelled, chance=0.4)
    return formula


@_drawn(lambda options: options.get("models", ["cox", "weibull"]))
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
