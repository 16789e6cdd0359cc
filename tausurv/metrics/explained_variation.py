"""R_E, the explained variation of Stare, Pohar Perme and Henderson."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError, listing
from tausurv.data.columns import Factor, as_factor
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome, Surv
from tausurv.metrics import expected_pairs
from tausurv.metrics.explained import Deferred, ExplainedVariation, quotient
from tausurv.metrics.observation import observation
from tausurv.metrics.over_time import HazardSteps, Sample, additive_score, given_function, given_matrix
from tausurv.metrics.rank_sums import OverTime, Ranking, RankSums, rank_sums
from tausurv.metrics.scoring import Influence, Scored, to_score
from tausurv.models.aalen_additive import AalenAdditive
from tausurv.models.aft import Aft
from tausurv.models.cox import Cox
from tausurv.models.model import Model
from tausurv.risksets import RiskSets


def explained_variation(
    subject: Model | Surv | str,
    data: Any = None,
    *,
    newdata: Any = None,
    risk: Any = None,
    censoring: Any = None,
    convention: str = "definition",
    variance: str | None = None,
    bandwidth: float = 0.25,
    transitions: bool = False,
    istate: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    id: Any = None,
    conf_level: float = 0.95,
) -> ExplainedVariation:
    """How far those who fail have moved from the null model's rank toward the perfect model's: 1 is all the way.

    R_E = Σ (ρ⁰ − ρ) / G ÷ Σ (ρ⁰ − ρᴾ) / G over the events. ρ = ½ + (r − ½) / G is the rank r among those at risk,
    highest intensity first, corrected by the chance G of being under observation. Ranks are taken within strata.

    Give a fit, with `newdata` for a validation set, or a response with `risk` (high means early): a column, a function
    of time, or a matrix of rows by distinct event times. `censoring` sets G: "kaplan_meier" (the default),
    "recurrent" (the default if a subject has several events), "cox", "none", a fitted model of the censoring times, a
    vector over the distinct event times, or such a matrix. `variance` is "model" or "jackknife". `bandwidth` is the
    share of the event times on each side over which the increments of Aalen's model are smoothed.

    `transitions=True` gives one measure for each stratum of a fit, or for each move from `istate` to the state that
    the status names. `convention="authors"` repeats the departures of the authors' R code from the definition.

    Stare, Pohar Perme and Henderson, Biometrics 67 (2011).
    """
    authors = options.choice("convention", convention, ("definition", "authors")) == "authors"
    bandwidth = options.number("bandwidth", bandwidth, 0)
    transitions = options.flag("transitions", transitions) or istate is not None
    critical_value(conf_level)
    extras = {"istate": istate, "weights": weights, "strata": strata, "cluster": cluster, "id": id}
    fit: Model | None = None
    score: Floats | OverTime
    if isinstance(subject, str | Surv):
        if risk is None or newdata is not None:
            raise InputError("Without a fit, give the score as risk= (high means early), and no newdata.")
        sample, score, about = _read_score(subject, data, risk, transitions, extras)
    else:
        foreign = extras | {"risk": risk, "data": data, "id": None}
        if given := [key for key, value in foreign.items() if value is not None]:
            raise InputError(f"A fit brings its own data, so {given[0]} cannot be given. Score others with newdata=.")
        fit, scored = subject, to_score(subject, newdata, "Explained variation")
        rows, about, newdata = scored.rows, scored.about, scored.newdata
        if transitions and rows.strata is None:
            raise InputError("transitions=True needs a fit with a stratum for each transition: add strata().")
        sample = Sample(
            replace(rows, clusters=_units(scored, id)), scored.outcome, transitions, scored.sets, scored.counts
        )
        if isinstance(fit, AalenAdditive):
            score = additive_score(fit, rows, None if authors else bandwidth)
        else:
            score = scored.risk
    if not (events := sample.counts.n_event > 0).any():
        raise InputError(f"There are no events to explain. {sample.outcome.note}")

    sets, counts, observed = sample.sets, sample.counts, observation(censoring, sample, fit, newdata)
    ranking, method = Ranking(sets, counts, score, observed.chance, authors), _variance(variance, fit, sample, authors)
    expected = _expectation(ranking, fit, sample, method)
    sums = rank_sums(ranking, expected.intensity)
    happened = sums.happened.compress(events, axis=1)
    stratum = np.repeat(np.arange(len(sets.bounds) - 1), np.diff(sets.bounds))[events]
    gain, possible = happened.sum(axis=1)
    if not possible > 0:
        raise InputError("Nothing can be ranked: no event happens while another subject remains at risk.")
    clusters, levels = sample.rows.clusters, sample.rows.strata
    influence = Influence((sums.slopes[0] - gain / possible * sums.slopes[1]) / possible, sets, clusters)
    moments = expected.scaled(sums.expected) if sums.expected.size else expected  # which holds no matrix of the user's
    jackknife = _stratum_jackknife(sums, sets, clusters)
    if isinstance(fit, AalenAdditive) and newdata is None and not authors and not isinstance(moments, Deferred):
        # Each event is ranked by the others' increments, and so also helps to rank them. The jackknife sees only the
        # first of the two roles. Without a signal they add equal variances, and with one the second adds less.
        influence, jackknife = replace(influence, further=influence.std_err() ** 2), jackknife * np.sqrt(2)
        moments[2:] *= 2
    about["notes"] = (*about["notes"], f"Weights for censoring: {observed.source}.")
    return ExplainedVariation(
        **about,
        **_cox_summaries(ranking, fit, gain, possible),
        assumptions=(
            observed.assumption,
            *assumptions.sampling(delayed=sets.start is not None, clustered=sample.repeated_events),
            "The measure covers the follow-up until the last event, and may change with longer follow-up.",
            *["The standard error takes the model's intensities as right."] * (method == "model"),
            *["The standard error takes the scores and the weights as known."] * (method == "jackknife"),
        ),
        estimate=float(gain / possible),
        influence=influence,
        conf_level=conf_level,
        convention=convention,
        variance=method,
        transitions=transitions,
        strata=("",) if levels is None else levels.used().levels,
        stratum=stratum,
        time=sets.time[events],
        n_risk=counts.n_risk[events],
        n_event=counts.n_event[events],
        happened=happened,
        expected=moments,
        stratum_jackknife=jackknife,
    )


def _units(scored: Scored, subjects: Any) -> Ints | None:
    rows = scored.rows
    if subjects is None:
        return rows.clusters
    if np.shape(subjects) != (rows.n_given,):
        raise InputError(f"With a fit, id must be an array with a subject for each of the {rows.n_given:,} rows.")
    if (codes := pd.factorize(np.asarray(subjects)[rows.position])[0]).min() < 0:
        raise InputError("id is missing for some of the rows that are scored. Give each its subject.")
    return codes


def _read_score(
    response: str | Surv, data: Any, risk: Any, transitions: bool, extras: dict[str, Any]
) -> tuple[Sample, Floats | OverTime, dict[str, Any]]:
    if isinstance(risk, Mapping) and not transitions:
        raise InputError("A score for each state needs transitions=True.")
    varying = callable(risk) or (not isinstance(risk, Mapping) and np.ndim(risk) == 2)
    scores = (
        {f"risk[{k}]": v for k, v in risk.items()} if isinstance(risk, Mapping) else {} if varying else {"risk": risk}
    )
    frame = model_frame(response, data, specials=("strata", "cluster"), competing=transitions, **extras, **scores)
    if isinstance(response, str) and frame.terms.covariates:
        raise InputError("The score goes in risk=. The formula's right side is 1, or strata().")
    about = frame.about()
    rows = Rows(np.empty((frame.n, 0)), None, frame.strata, frame.position, frame.n + about["n_dropped"])
    rows = replace(rows, weights=frame.weights, clusters=frame.units)
    if transitions:
        sample, row, state = _stack_transitions(frame, rows)
    else:
        sample, row, state = Sample.of(rows, frame.outcome), np.arange(frame.n), np.zeros(frame.n, np.int64)
    if varying:
        return sample, given_function(risk, sample) if callable(risk) else given_matrix("risk", risk, sample), about
    if not isinstance(risk, Mapping):
        return sample, frame.numbers("risk")[row[sample.sets.order]], about
    if set(scores) != set(keys := [f"risk[{cause}]" for cause in frame.outcome.causes]):
        raise InputError(f"risk needs a score for each state that is entered: {listing(frame.outcome.causes)}.")
    return sample, np.array([frame.numbers(key) for key in keys])[state, row][sample.sets.order], about


def _stack_transitions(frame: ModelFrame, rows: Rows) -> tuple[Sample, Ints, Ints]:
    """A copy of each row for each way out of its state, with the row and the state entered behind each copy."""
    outcome, causes = frame.outcome, frame.outcome.causes
    if rows.strata is not None:
        raise InputError("Each transition is a stratum of its own, so strata cannot be given too.")
    origin = as_factor(frame.extras["istate"]) if "istate" in frame.extras else Factor(np.zeros(frame.n, int), ("",))
    seen = np.zeros((len(origin.levels), len(causes) + 1), bool)
    seen[origin.values, outcome.status] = True
    if not (seen := seen[:, 1:]).any():
        raise InputError(f"There are no transitions to explain. {outcome.note}")
    row, state = np.nonzero(seen[origin.values])
    names = tuple(f"{origin.levels[a]} → {causes[b]}".lstrip() for a, b in np.argwhere(seen))
    moves = Factor((seen.cumsum().reshape(seen.shape) - 1)[origin.values[row], state], names)
    copies: Outcome = replace(outcome.take(row), status=(outcome.status[row] == state + 1).view(np.int8))
    weights, units = None if rows.weights is None else rows.weights[row], rows.clusters
    stacked = Rows(rows.x[row], None, moves, rows.position[row], rows.n_given, copies, weights)
    stacked = replace(stacked, clusters=row if units is None else units[row])
    return Sample.of(stacked, copies, transitions=True), row, state


def _variance(asked: str | None, fit: Model | None, sample: Sample, authors: bool) -> str:
    usable = isinstance(fit, Cox | Aft)
    if asked is not None:
        if options.choice("variance", asked, ("model", "jackknife")) == "model" and not usable:
            raise InputError('variance="model" needs the intensities of a Cox or AFT fit. Use "jackknife".')
        return asked
    if authors and fit is not None:
        return "model" if usable else "none"
    return "model" if usable and sample.rows.weights is None and not sample.repeated_events else "jackknife"


def _expectation(ranking: Ranking, fit: Model | None, sample: Sample, method: str) -> Deferred:
    """The intensities behind the bands: the model's, or else the null model's."""
    sets, score = ranking.sets, ranking.score
    n_event = ranking.counts.n_event[events := ranking.counts.n_event > 0]
    if method == "model" and isinstance(fit, Aft):
        steps = HazardSteps(fit, sample.rows, sets.time[events])
        if callable(ranking.observed) or fit.dist not in ("exponential", "weibull"):
            return Deferred(ranking, steps)
        relative, baseline = steps.factors()
        return Deferred(ranking, relative[sets.order], baseline)
    if method == "model" and not callable(score):
        rows = sets.first[sets.bounds]
        middle = (np.minimum.reduceat(score, rows[:-1]) + np.maximum.reduceat(score, rows[:-1])) / 2
        relative = np.exp((score - middle.repeat(np.diff(rows))).clip(-600, 600))
        # The authors' code expects one event at each time.
        return Deferred(ranking, relative, 1.0 if ranking.exits_fail else n_event, shared=True)
    due = np.full(1, np.nan) if method == "none" else n_event
    if method == "jackknife" and sets.weight is not None:  # sampling weights enter a variance squared
        due = np.array([n_event] * 2 + [np.add.reduceat(sets.status * sets.weight**2, sets.first[:-1])[events]] * 3)
    return Deferred(ranking, np.ones(len(sets.order)), due, shared=True)


def _cox_summaries(ranking: Ranking, fit: Model | None, gain: float, possible: float) -> dict[str, Any]:
    score, authors = ranking.score, ranking.exits_fail
    if not isinstance(fit, Cox) or callable(score):
        return {"re_fix": np.nan, "re_imp": np.nan, "n_imputed": 0}
    more_gain, more_possible, count = expected_pairs.after_last_event(ranking, score, weighted=not authors)
    imputed = np.nan if authors and not count else float((gain + more_gain) / (possible + more_possible))
    return {"re_fix": expected_pairs.over_all_pairs(ranking, score), "re_imp": imputed, "n_imputed": count}


def _stratum_jackknife(sums: RankSums, sets: RiskSets, clusters: Ints | None) -> Floats:
    gain, possible = np.add.reduceat(sums.happened, sets.bounds[:-1], axis=1)
    stratum, influence = sets.stratum, sums.slopes[0] - quotient(gain, possible)[sets.stratum] * sums.slopes[1]
    if clusters is not None:
        cells, cell = np.unique(clusters[sets.order] * np.int64(len(gain)) + stratum, return_inverse=True)
        stratum, influence = cells % len(gain), np.bincount(cell, influence)
    return quotient(np.sqrt(np.bincount(stratum, influence**2)), np.abs(possible))
