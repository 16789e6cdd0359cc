"""Kaplan-Meier, weighted by the inverse probability of being uncensored."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import SurvivalCurve
from tausurv.curves.intervals import Interval
from tausurv.curves.life_table import LifeTable
from tausurv.data.surv import Surv
from tausurv.models.cox import Cox
from tausurv.risksets import count, risk_sets
from tausurv.sensitivity.censoring import censoring_model, right_censored

# exp(x) for x up to 1 is exact to rounding with this many terms of its series.
_TERMS = 19


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class IpcwKaplanMeier(SurvivalCurve):
    """The table's counts are of subjects, without weights."""

    title = "Kaplan-Meier estimate of survival, weighted for censoring"
    initial = 1.0

    model: Cox | None
    """The Cox model of censoring, unless nobody was censored."""
    largest_weight: float
    """The most that one subject counted for at an event time."""


def ipcw_kaplan_meier(
    response: str | Surv,
    data: Any = None,
    *,
    strata: Any = None,
    ties: str = "efron",
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> IpcwKaplanMeier:
    """Survival if censoring is independent only given the covariates. There is one curve for each stratum.

    At each event time t, a subject counts for 1/G(t− | x) = exp(Λ₀(t−) exp(xβ)), from a Cox model of censoring on the
    covariates, with a baseline for each stratum. The standard error is the infinitesimal jackknife's, with the weights
    taken as known, which errs on the large side.

    Robins and Finkelstein, Biometrics 56 (2000). R: `coxph`, then weighted `survfit` on rows split at each censoring.
    """
    interval, ties = Interval(conf_type, conf_level), options.choice("ties", ties, ("efron", "breslow"))
    frame = right_censored(response, data, strata)
    model = None if frame.outcome.status.all() else censoring_model(frame, ties, conf_level)
    if model is None:
        sets = risk_sets(frame.outcome, frame.strata)
    else:
        sets = replace(model.likelihood.sets, status=(model.likelihood.sets.status == 0).view(np.int8))
    counts, slots = count(sets), len(sets.time)
    hazard = np.zeros(slots) if model is None else counts.previous(model.baseline.cumulative, 0.0)
    with np.errstate(over="ignore"):
        risk = np.ones(frame.n) if model is None else np.exp(model.sorted_risk_score())

    highest = np.empty(slots)
    _highest_at_risk(risk, sets.first, sets.bounds, highest)
    with np.errstate(all="ignore"):
        largest = float(np.exp((hazard * highest)[counts.n_event > 0].max(initial=0)))
    if not (largest < 1e100 and np.isfinite(risk).all()):
        raise InputError("The model of censoring gives some rows no chance of being followed. Use fewer covariates.")

    factor, variance = np.ones(slots), np.empty(slots)
    _weighted_steps(sets.status, risk, sets.first, sets.bounds, hazard, highest, factor, variance)
    survival, changes = counts.accumulate(factor, product=True), counts.n_event > 0
    # Between events the variance differs by rounding alone, which would break up a limit's flat stretches.
    changes[sets.bounds[:-1]] = True
    variance = variance[changes][np.cumsum(changes) - 1]
    table = LifeTable(frame, frame.strata.levels if frame.strata else None, sets, counts)
    notes = (*(model.notes[1:] if model else ()), f"The largest weight is {largest:.4g}.")
    fields = table.fields(survival, survival * np.sqrt(variance), *notes)
    fields["assumptions"] = (
        assumptions.CONDITIONAL_CENSORING,
        "The hazard of censoring follows a Cox model, and every kind of subject has some chance of being followed.",
        assumptions.INDEPENDENT_ROWS,
    )
    return IpcwKaplanMeier(**fields, interval=interval, model=model, largest_weight=largest)


@kernel
def _highest_at_risk(risk: Floats, first: Ints, bounds: Ints, highest: Floats) -> None:
    for stratum in range(len(bounds) - 1):
        top = 0.0
        for j in range(bounds[stratum + 1] - 1, bounds[stratum] - 1, -1):
            for i in range(first[j], first[j + 1]):
                top = max(top, risk[i])
            highest[j] = top


@kernel
def _add_powers(sums: Floats, value: float, x: float) -> None:
    for k in range(len(sums)):
        sums[k] += value
        value *= x


@kernel
def _series(terms: Floats, row: int, x: float) -> float:
    total = 0.0
    for k in range(_TERMS - 1, -1, -1):
        total = total * x + terms[row, k]
    return total


@kernel
def _weighted_steps(
    status: Ints,
    risk: Floats,
    first: Ints,
    bounds: Ints,
    hazard: Floats,
    highest: Floats,
    factor: Floats,
    variance: Floats,
) -> None:
    # Every row's weight changes at every censoring, so sums over risk sets look quadratic. But over a run of slots in
    # which no weight grows more than e-fold, weight = base × exp(xy), with x and y at most 1, x of the row and y of the
    # slot. The series of exp(xy) turns each sum into moments of x, which accumulate in one pass. The influence on log S
    # of a row still at risk is then its influence before the run plus base × a series in x. No term is negative.
    base, influence = np.empty(len(risk)), np.zeros(len(risk))
    longest = min(len(hazard), max(len(hazard) // 16, 4096))
    drift, left = np.empty((longest, _TERMS)), np.empty(longest)
    moments, squares = np.empty(_TERMS), np.empty(2 * _TERMS - 1)
    for stratum in range(len(bounds) - 1):
        begin, last, settled = bounds[stratum], bounds[stratum + 1], 0.0
        while begin < last:
            top, end = max(highest[begin], 1e-300), begin + 1
            while end < min(last, begin + longest) and (hazard[end] - hazard[begin]) * top <= 1:
                end += 1

            moments[:] = 0.0
            for i in range(first[begin], first[last]):
                base[i] = np.exp(min(hazard[begin] * risk[i], 240.0))  # only rows after the last event can go higher
                if i >= first[end]:
                    _add_powers(moments, base[i], risk[i] / top)
            for j in range(end - 1, begin - 1, -1):
                y, failed, remaining = (hazard[j] - hazard[begin]) * top, 0.0, 0.0
                for i in range(first[j], first[j + 1]):
                    if status[i]:
                        failed += np.exp(hazard[j] * risk[i])
                    else:
                        _add_powers(moments, base[i], risk[i] / top)
                term = 1.0
                for k in range(_TERMS):
                    drift[j - begin, k] = term
                    remaining += term * moments[k]
                    term *= y / (k + 1)
                for i in range(first[j], first[j + 1]):
                    if status[i]:
                        _add_powers(moments, base[i], risk[i] / top)
                factor[j] = remaining / (remaining + failed)
                left[j - begin] = 1 / remaining if remaining > 0 else 0.0
                rate = left[j - begin] * failed / (remaining + failed)
                for k in range(_TERMS):
                    drift[j - begin, k] *= rate

            for j in range(begin, end):
                for k in range(_TERMS if j > begin else 0):
                    drift[j - begin, k] += drift[j - begin - 1, k]
                for i in range(first[j], first[j + 1]):
                    own = np.exp(hazard[j] * risk[i]) * left[j - begin] if status[i] else 0.0
                    settled += (influence[i] + base[i] * _series(drift, j - begin, risk[i] / top) - own) ** 2
                variance[j] = settled

            moments[:], squares[:], earlier, row = 0.0, 0.0, 0.0, first[last]
            for j in range(end - 1, begin - 1, -1):
                for i in range(first[j + 1], row):
                    earlier += influence[i] ** 2
                    _add_powers(moments, influence[i] * base[i], risk[i] / top)
                    _add_powers(squares, base[i] ** 2, risk[i] / top)
                row, total = first[j + 1], earlier
                for k in range(_TERMS):
                    inner = 2 * moments[k]
                    for m in range(_TERMS):
                        inner += drift[j - begin, m] * squares[k + m]
                    total += drift[j - begin, k] * inner
                variance[j] += total
            for i in range(first[end], first[last]):
                influence[i] += base[i] * _series(drift, end - 1 - begin, risk[i] / top)
            begin = end
