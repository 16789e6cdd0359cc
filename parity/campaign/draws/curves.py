"""Drawings of curves, tests between groups, states and sensitivity analyses."""

import numpy as np
import pandas as pd

from parity.campaign.draws.parts import drawn, limits, sampling
from parity.campaign.sample import Sample


def _curve(s: Sample) -> str:
    formula = f"{s.response(entry=0.25, recurrent=0.12)} ~ {s.groups()}{sampling(s)}"
    s.option("probs", [0.5], [0.1, 0.2, 1 / 3, 0.9], chance=0.3)
    limits(s)
    return formula


@drawn()
def kaplan_meier(s: Sample) -> str:
    s.option("quantile_rule", "r", "sas", chance=0.3)
    s.option("past_end", "carry", "missing", chance=0.3)
    return _curve(s)


@drawn()
def nelson_aalen(s: Sample) -> str:
    s.option("ties", "breslow", "efron", chance=0.7)
    return _curve(s)


@drawn()
def rmst(s: Sample) -> str:
    formula = f"{s.response(entry=0.2, recurrent=0.1)} ~ {s.groups()}{sampling(s)}"
    s.option("tau", s.time(0.2, 0.7), sorted({s.time(0.1, 0.4), s.time(0.4, 0.7)}), chance=0.7)
    s.option("discount", 0.5 / (s.time() or 1), chance=0.25)
    s.option("value", 0.7, 1200, chance=0.2)
    s.level()
    return formula


@drawn()
def logrank(s: Sample) -> str:
    formula = f"{s.response()} ~ {s.groups(2)}{s.special('strata', 0.35)}"
    if not s.option("weighting", "gehan-breslow", "tarone-ware", "peto-peto", "modified-peto-peto", chance=0.3):
        s.option("rho", 0.5, 1, 2, chance=0.35)
        s.option("gamma", 0.5, 1, chance=0.2)
    return formula


@drawn()
def hazard(s: Sample) -> str:
    formula = f"{s.response(entry=0.2)} ~ {s.groups()}"
    s.option("bandwidth", s.time(0.2, 0.6) or 1.0, chance=0.7)
    s.option("min_time", s.time(0, 0.15), chance=0.25)
    s.option("max_time", s.time(0.6, 0.9), chance=0.7)
    s.option("boundary", "both", "left", "none")
    s.option("points", 2, 11, 50)
    s.option("ties", "efron", "breslow")
    s.level()
    return formula


@drawn()
def event_rate(s: Sample) -> str:
    formula = f"{s.response(entry=0.25, recurrent=0.1)} ~ {s.groups()}"
    s.option("breaks", s.times(), chance=0.7)
    s.option("per", 100, 365.25, chance=0.3)
    s.weights(fractions=0.1)
    s.level()
    return formula


@drawn()
def mean_cumulative(s: Sample) -> str:
    formula = f"{s.response(recurrent=1)} ~ {s.groups()}{s.special('cluster', 0.2)}"
    s.weights()
    s.subjects(0.95)
    limits(s, ("log", "plain", "none"))
    return formula


@drawn()
def aalen_johansen(s: Sample) -> str:
    formula = f"{s.response(causes=s.pick(2, 2, 3), entry=0.2, most_rows=2_000)} ~ {s.groups()}"
    if s.delayed:
        s.columns["subject"] = np.arange(s.n)
    if s.option("variance", "aalen", "jackknife", "jackknife") != "aalen":
        s.weights()
        s.subjects()
        formula += s.special("cluster", 0.15)
    s.option("tau", s.time(0.2, 0.7), chance=0.3)
    limits(s)
    return formula


@drawn()
def gray_test(s: Sample) -> str:
    s.option("rho", -1, 0.5, 1, chance=0.35)
    return f"{s.response(causes=s.pick(2, 2, 3))} ~ {s.groups(2)}{s.special('strata', 0.35)}"


@drawn()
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
    limits(s)
    return formula + s.special("cluster", 0.15)


@drawn()
def peterson_bounds(s: Sample) -> str:
    formula = f"{s.response()} ~ {s.groups()}"
    s.option("times", s.times())
    return formula


@drawn()
def copula_graphic(s: Sample) -> str:
    formula = f"{s.response(most_rows=600)} ~ {s.groups()}"
    negative = [] if s.option("copula", "clayton", "gumbel", "frank", chance=0.8) == "gumbel" else [-0.5, -0.2]
    s.options["kendall_tau"] = s.pick(*negative, 0, 0.1, 0.5, 0.8)
    s.option("probs", [0.1, 0.5], chance=0.3)
    limits(s)
    return formula


@drawn()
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
    limits(s)
    return f"{left} ~ {s.covariates()}{s.special('strata', 0.3)}"


@drawn(lambda options: ["censoring"])
def censoring_diagnostic(s: Sample) -> str:
    return _censoring(s, 2_000)


@drawn(lambda options: ["censoring"])
def ipcw_kaplan_meier(s: Sample) -> str:
    return _censoring(s, 200)  # R's reference splits every row at every censoring
