"""Drawings of regression models."""

import numpy as np

from parity.campaign.draws.parts import FAMILIES, drawn, limits, sampling
from parity.campaign.sample import Sample


@drawn(lambda options: ["cox"])
def cox(s: Sample) -> str:
    formula = f"{s.response(fitted=True, entry=0.2, recurrent=0.12)} ~ {s.covariates()}"
    formula += s.special("strata", 0.25) + s.special("offset", 0.15) + sampling(s, zero_weights=0.04)
    s.option("ties", "efron", "breslow")
    if s.n <= 60 and not s.delayed:  # R's exact likelihood takes too long on more
        s.option("ties", "exact", chance=0.15)
    s.option("reference", "first", "last", chance=0.2)
    s.option("stopping", "full", "gradient", chance=0.1)
    s.option("ph_transform", "km", "rank", "identity", "log")
    s.option("diagnostics", False, chance=1 if s.n > 500 else 0.3)
    limits(s)
    return formula


@drawn(lambda options: ["causes"])
def cause_specific_cox(s: Sample) -> str:
    formula = f"{s.response(fitted=True, causes=s.pick(2, 2, 3), entry=0.15, most_rows=400)} ~ {s.covariates()}"
    s.columns["subject"] = np.arange(s.n)
    formula += s.special("strata", 0.2) + s.special("offset", 0.1) + sampling(s, zero_weights=0.04)
    s.option("ties", "efron", "breslow")
    s.option("reference", "first", "last", chance=0.2)
    limits(s)
    return formula


@drawn(lambda options: [options.get("dist", "weibull")])
def aft(s: Sample) -> str:
    left = s.response(fitted=True, entry=0.12, zeros=0.01, most_rows=2_000)
    if not s.delayed and s.chance(0.2):
        left = s.censored_otherwise()
    formula = f"{left} ~ {s.covariates()}{s.special('offset', 0.1)}{s.special('cluster', 0.12)}"
    s.option("dist", *FAMILIES, *["gengamma"] * (100 < s.n < 500), chance=0.85)
    s.weights(zeros=0.04)
    s.option("robust", True, False, chance=0.15)
    s.option("reference", "first", "last", chance=0.2)
    s.option("times", s.times())
    s.option("probs", [0.25, 0.99], chance=0.3)
    s.option("residuals", False, chance=0.3)
    s.option("anova", False, chance=0.5)
    s.level()
    return formula


@drawn(lambda options: ["aalen_additive"])
def aalen_additive(s: Sample) -> str:
    formula = f"{s.response(fitted=True, entry=0.2, most_rows=1_000)} ~ {s.covariates()}"
    s.weights(zeros=0.1)
    s.option("nmin", 5, 20, chance=0.3)
    s.option("test", "aalen", "nrisk")
    s.option("times", s.times())
    s.level()
    return formula


@drawn(lambda options: ["fine_gray"])
def fine_gray(s: Sample) -> str:
    formula = f"{s.response(fitted=True, causes=s.pick(2, 2, 3), most_rows=1_000)} ~ {s.covariates()}"
    s.option("cause", 1, 2)
    s.option("cengroup", s.factor("site"), chance=0.25)
    s.option("variance", "full", "crr")
    s.option("times", s.times())
    s.level()
    return formula
