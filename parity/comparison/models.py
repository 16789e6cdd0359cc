"""Models side by side: their likelihoods, effects and curves from all the rows, and their scores from a split."""

import contextlib
import itertools
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from parity.analysis import Analysis
from parity.comparison.checks import Checks, attempt, estimate
from parity.comparison.scores import Fold, Scoring, ratios_of, scoring
from parity.comparison.spec import CompareSpec
from parity.comparison.splits import split
from parity.comparison.study import (
    MODELS,
    NothingToCompareError,
    Study,
    family_of,
    frame_of,
    right_side,
    terms_of_analysis,
    whole_right_side,
)
from reports.comparison import ComparedModel, Line, Models, NestedTest
from reports.findings import RANKING
from tausurv import InputError
from tausurv.core.arrays import Floats, Ints
from tausurv.data.columns import Factor, Table, as_factor
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.data.syntax import deparse
from tausurv.models.aft import Aft
from tausurv.models.aft_fit import DISTRIBUTIONS
from tausurv.models.cox import Cox
from tausurv.models.regression import Regression

FAMILIES = ("cox", *DISTRIBUTIONS, "aalen_additive")
AALEN_ROWS = 10_000
"""R_E of Aalen's model takes quadratic time, so above this it is compared only on request."""
POINTS = 150
_AVERAGED_ROWS = 4_000


@dataclass
class _Entry:
    name: str
    analysis: Analysis
    fit: Any = None
    error: str = ""
    warnings: list[str] = field(default_factory=list)
    folds: list[Fold] = field(default_factory=list)
    unscored: str = ""


def compare_models(study: Study, spec: CompareSpec, checks: Checks) -> Models:
    if not (entries := _candidates(study, spec)):
        raise NothingToCompareError("There is no model to compare: the plan has none, and asks for no families.")
    for entry in entries:
        _fit(entry)
    notes = _share_rows(entries)
    fitted = [entry for entry in entries if entry.fit is not None]
    if not fitted:
        raise NothingToCompareError(f"No model could be fitted. {entries[0].error}")
    first = fitted[0].analysis
    with attempt():
        frame = frame_of(first)
    outcome, rows = frame.outcome, first.data.iloc[frame.position]
    subjects = _subjects(study, rows, spec)
    steps = any(not isinstance(entry.fit, Aft) for entry in fitted)
    scorer = scoring(outcome, split(outcome, subjects, spec), subjects, spec.horizon, study.conf_level, steps=steps)
    complete = {entry.name: replace(entry.analysis, data=_with_all_levels(rows, entry.analysis)) for entry in fitted}
    for entry in fitted:
        with attempt() as scored:
            entry.folds = scorer.folds(complete[entry.name], entry.fit)
        entry.unscored = scored.error
        entry.warnings += [f"In the split: {each}" for each in scored.warnings if each not in entry.warnings]
    baseline = next((entry for entry in fitted if entry.folds), fitted[0])
    curve = _kaplan_meier(study, rows, outcome)
    if len({str(_strata(entry.analysis)) for entry in fitted}) > 1:
        notes.append("Ranking is judged within strata, so models with other strata get no difference in it.")
    return Models(
        n=frame.n,
        n_events=int(np.count_nonzero(outcome.status)),
        scheme=scorer.split.scheme,
        scoring=scorer.split.words,
        notes=notes,
        conf_level=study.conf_level,
        horizon=scorer.horizon,
        brier_times=scorer.times,
        baseline=baseline.name,
        models=[_record(entry, complete.get(entry.name), baseline, scorer, curve, checks) for entry in entries],
        tests=_nested_tests(fitted),
        breaks=scorer.breaks,
        kaplan_meier=curve,
    )


def _candidates(study: Study, spec: CompareSpec) -> list[_Entry]:
    """The plan's models. One model alone, or none, is joined by every other family."""
    own = [each for each in study.analyses if each.method in MODELS]
    entries, lead = [_Entry(each.id, each) for each in own], (own or study.analyses)[0]
    families: Any = spec.families
    if families is None:
        families = [each for each in FAMILIES if each != "aalen_additive" or len(study.data) <= AALEN_ROWS]
        families = families if len(own) < 2 else []
    terms = terms_of_analysis(lead)
    predictors = whole_right_side(lead)
    for label in terms.special("cluster"):  # it goes on as an option, to the families that take one
        predictors = predictors.replace(f" + {label}", "")
    if not own:  # what formed groups must stay groups
        predictors = " + ".join(f"factor({term[0]})" for term in terms.covariates) or "1"
    for family in dict.fromkeys(families):
        if any(family_of(each) == family and right_side(each) == right_side(lead) for each in own):
            continue
        if family == "aalen_additive" and not terms.covariates and spec.families is None:
            continue
        name = family
        while any(name == entry.name for entry in entries):
            name += "′"
        # Only Cox's model has strata. In the others, the same variables are factors.
        side = predictors if family == "cox" else _strata_as_factors(lead, predictors)
        method, options = ("aft", {"dist": family}) if family in DISTRIBUTIONS else (family, {})
        entries.append(_Entry(name, study.derived(name, method, side, options)))
    return entries


def _strata(analysis: Analysis) -> list[str]:
    named = replace(analysis, formula=f"Surv(time) ~ {whole_right_side(analysis)}")
    return terms_of_analysis(named).special("strata")


def _strata_as_factors(analysis: Analysis, predictors: str) -> str:
    terms = terms_of_analysis(replace(analysis, formula=f"Surv(time) ~ {predictors}"))
    for label in terms.special("strata"):
        node: Any = terms.variables[label]
        predictors = predictors.replace(label, "*".join(f"factor({deparse(each)})" for each in node.arguments))
    return predictors


def _fit(entry: _Entry) -> None:
    entry.fit = None
    with attempt() as outcome:
        fit = estimate(entry.analysis)
        if not getattr(fit, "converged", True):
            raise InputError("The fit did not converge.")
        entry.fit = fit
    entry.error, entry.warnings = outcome.error, outcome.warnings


def _share_rows(entries: list[_Entry]) -> list[str]:
    """Fit again without the rows that some other model cannot use, since scores and AIC need the same rows."""
    fitted = [entry for entry in entries if entry.fit is not None]
    if not fitted:
        return []
    with attempt():
        uses = np.bincount(np.concatenate([frame_of(entry.analysis).position for entry in fitted]))
    shared = np.flatnonzero(uses == len(fitted))
    if not (lost := np.count_nonzero(uses) - len(shared)):
        return []
    for entry in fitted:
        own = entry.analysis
        entry.analysis = replace(own, id=f"{own.id}: shared rows", data=own.data.iloc[shared])
        _fit(entry)
    return [f"{lost:,} rows that only some of the models can use, for missing values, are left out of all of them."]


def _subjects(study: Study, rows: pd.DataFrame, spec: CompareSpec) -> Ints | None:
    """A cluster holds whole subjects, so it is the unit where there is one."""
    adam = next((str(name) for name in rows.columns if str(name).upper() == "USUBJID"), None)
    if (name := spec.subject or study.sampling.get("cluster") or study.sampling.get("id") or adam) is None:
        return None
    if (column := Table(rows)[name]).missing() is not None:
        raise InputError(f"{name} is missing in some rows, so a subject's rows cannot be kept together. Fill it in.")
    return as_factor(column).values


def _with_all_levels(rows: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """Text as factors, so that a fit to part of the rows knows a level that only the other part has."""
    table = Table(rows)
    text = {name: c for name in analysis.columns if isinstance(c := table[name], Factor) and c.text}
    return rows.assign(**{name: pd.Categorical.from_codes(c.values, pd.Index(c.levels)) for name, c in text.items()})


def _record(
    entry: _Entry, complete: Analysis | None, baseline: _Entry, scorer: Scoring, curve: Line | None, checks: Checks
) -> ComparedModel:
    fit, analysis = entry.fit, entry.analysis
    family = family_of(analysis)
    title = DISTRIBUTIONS[family][0] if family in DISTRIBUTIONS else "Cox" if family == "cox" else "Aalen’s additive"
    fields: dict[str, Any] = {"name": entry.name, "formula": f"{title} ~ {whole_right_side(analysis)}"}
    fields |= {"error": entry.error, "warnings": entry.warnings, "unscored": entry.unscored}
    if fit is None or complete is None:
        return ComparedModel(**fields)
    fields["case"] = checks.add(analysis)
    if isinstance(fit, Regression):
        table = fit.table[fit.table["term"] != "(Intercept)"]
        fields |= {"df": fit.df, "loglik": fit.loglik, "aic": fit.aic, "likelihood": "full", "ratio": fit.ratio}
        fields["effects"] = dict(zip(table["term"], ratios_of(table, fit.ratio), strict=True))
    if isinstance(fit, Cox):
        fields["likelihood"] = ", ".join(["partial", f"{fit.ties.capitalize()} ties", *_strata(analysis)])
    if entry.folds:
        fields |= {"scores": scorer.scores(entry.folds), "local": scorer.local(entry.folds)}
        fields["score_cases"] = [name for each in scorer.checks(complete, fit.n) if (name := checks.add(each))]
        if entry is not baseline:
            alike = _strata(analysis) == _strata(baseline.analysis)
            found = scorer.differences(entry.folds, baseline.folds)
            fields["differences"] = {name: value for name, value in found.items() if alike or name not in RANKING}
    if curve:
        fields["curve"] = _mean_survival(fit, np.array(curve.time)).tolist()
    return ComparedModel(**fields)


def _kaplan_meier(study: Study, rows: pd.DataFrame, outcome: Outcome) -> Line | None:
    """Only where each row is one subject, followed from time 0, is the mean of the rows' curves a survival curve."""
    if outcome.start is not None or outcome.upper is not None:
        return None
    # In large data, the last few times would stretch the axis over nothing.
    times = grid(outcome.time[outcome.time <= np.quantile(outcome.time, 0.995, method="higher")])
    with attempt() as drawn:
        table = estimate(replace(study.derived("curve", "kaplan_meier", "1"), data=rows)).at(times)
    columns = ("estimate", "lower", "upper")
    return None if drawn.error else Line(label="", time=times.tolist(), columns={c: list(table[c]) for c in columns})


def grid(times: Floats) -> Floats:
    """Evenly spaced, so that a drawing holds no subject's own time."""
    return np.linspace(0, times.max(), POINTS + 1)[1:]


def _mean_survival(fit: Any, times: Floats) -> Floats:
    """In large data, rows at even steps of weight through the order of stratum and risk stand for all."""
    rows = fit.rows()
    part, weights = np.arange(rows.n), np.ones(rows.n) if rows.weights is None else rows.weights
    if rows.n > _AVERAGED_ROWS:
        order = np.lexsort([fit.risk_score(rows), *([] if rows.strata is None else [rows.strata.values])])
        steps = (np.arange(_AVERAGED_ROWS) + 0.5) / _AVERAGED_ROWS * weights.sum()
        part, weights = order[np.searchsorted(np.cumsum(weights[order]), steps)], np.ones(_AVERAGED_ROWS)
    offset = None if rows.offset is None else rows.offset[part]
    strata = None if rows.strata is None else Factor(rows.strata.values[part], rows.strata.levels)
    hazard = fit.cumulative_hazard(Rows(rows.x[part], offset, strata, np.arange(len(part)), len(part)), times)
    return weights @ np.exp(-np.maximum(hazard, 0)) / weights.sum()


def _nested_tests(fitted: list[_Entry]) -> list[NestedTest]:
    """A likelihood-ratio test for each pair of which one contains the other. `anova` refuses every other pair."""
    tests = []
    likelihoods = sorted((entry for entry in fitted if isinstance(entry.fit, Aft | Cox)), key=lambda each: each.fit.df)
    for small, large in itertools.combinations(likelihoods, 2):
        with contextlib.suppress(InputError):
            row = large.fit.anova(small.fit).iloc[0]
            numbers = {name: float(row[name]) for name in ("statistic", "df", "p_value")}
            tests.append(NestedTest(reduced=small.name, full=large.name, **numbers))
    return tests
