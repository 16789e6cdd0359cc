"""Where survival programs differ by convention: SAS's defaults, and the alternatives that can explain a mismatch."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parity.analysis import Analysis, is_call, status_of, terms_of
from parity.method import Method, method_named
from tausurv.core.options import choice
from tausurv.data.columns import Factor, Table
from tausurv.data.evaluate import Evaluator
from tausurv.data.syntax import Call, Chain, Constant, Name, Node, names, retyped

_MOST_LEVELS = 6
_MOST_ROWS_FOR_EXACT = 2_000  # its cost grows with the rows at risk times the tied events
_REVERSED = ".reversed"

_SAS = {"ties": "breslow", "reference": "last", "stopping": "gradient", "quantile_rule": "sas", "past_end": "missing"}
_SAS_LOG_LOG = ("kaplan_meier", "aalen_johansen")

_CHOICES: dict[str, dict[Any, str]] = {
    "ties": {"efron": "Efron ties", "breslow": "Breslow ties", "exact": "exact ties"},
    "conf_type": {name: f"{name} intervals" for name in ("log", "log-log", "plain", "logit", "arcsin")},
    "reference": {"first": "the first level as reference", "last": "the last level as reference"},
    "quantile_rule": {"r": "R's quantile rule", "sas": "SAS's quantile rule"},
    "past_end": {"carry": "estimates carried past the last time", "missing": "no estimates past the last time"},
    "robust": {True: "the robust variance", False: "the model-based variance"},
    "stopping": {"full": "full convergence", "gradient": "SAS's gradient stopping rule"},
    "weighting": {"logrank": "log-rank weights", "gehan-breslow": "Wilcoxon (Gehan-Breslow) weights"},
    "variance": {"aalen": "Aalen's variance", "jackknife": "the jackknife variance"},
}


def defaults_of(conventions: Any, method: Method, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The options that a set of conventions stands for, beside those `given`. Each is an ordinary keyword."""
    if choice("conventions", conventions, ("r", "sas")) == "r":
        return {}
    chosen = {key: value for key, value in _SAS.items() if _offers(method, key, given or {})}
    return chosen | ({"conf_type": "log-log"} if method.name in _SAS_LOG_LOG else {})


@dataclass(frozen=True)
class Alternative:
    """One convention, changed. Two of one kind exclude each other."""

    kind: str
    words: str
    apply: Callable[[Analysis], Analysis]


def alternatives(analysis: Analysis) -> Iterator[Alternative]:
    method = method_named(analysis.method)
    settings = method.settings(analysis)
    for key, choices in _CHOICES.items():
        for value, words in choices.items() if _offers(method, key, settings) else ():
            if value != settings[key] and (value != "exact" or len(analysis.data) <= _MOST_ROWS_FOR_EXACT):
                yield Alternative(key, words, partial(_with_options, {key: value}))
    for name in names(analysis.tree.predictors):
        column = analysis.columns.get(name)
        if isinstance(column, Factor) and len(levels := column.levels) <= _MOST_LEVELS:
            for level in levels[1:-1] if _offers(method, "reference", settings) else levels[1:]:
                yield Alternative("reference", f"{level!r} as the reference level", partial(_relevelled, name, level))
    if settings.get("strata") or any(is_call(term, "strata") for term in terms_of(analysis.tree.predictors)):
        yield Alternative("strata", "strata ignored", _unstratified)
    if status_of(analysis.tree.response) is not None:
        yield Alternative("event", "event coding reversed", _reversed_events)
    if settings.get("risk") or settings.get("predicted_time"):
        yield Alternative("direction", "the direction of the score reversed", _reversed_score)


def _offers(method: Method, key: str, given: Mapping[str, Any]) -> bool:
    """Whether the method has the option, in this meaning: Nelson-Aalen's `ties` is another."""
    if key in ("ties", "robust") and "model" in method.defaults:  # a score's options of its Cox model, if it has one
        return (
            given.get("model", "cox") == "cox"
            and not (given.get("risk") or given.get("predicted_time"))
            and key in method.defaults
        )
    return key in method.defaults and method.defaults[key] in (None, *_CHOICES[key])


def _with_options(changes: Mapping[str, Any], analysis: Analysis) -> Analysis:
    options = {key: value for key, value in {**analysis.options, **changes}.items() if value is not None}
    return replace(analysis, options=options)


def _with_formula(analysis: Analysis, response: Node, predictors: Node) -> Analysis:
    return replace(analysis, formula=retyped(response, predictors))


def _relevelled(name: str, level: str, analysis: Analysis) -> Analysis:
    column = analysis.columns[name]
    assert isinstance(column, Factor)
    column = column.with_levels([level, *(other for other in column.levels if other != level)])
    data = analysis.data.assign(**{name: pd.Categorical.from_codes(column.values, pd.Index(column.levels))})
    return _with_options({"reference": None}, replace(analysis, data=data))


def _unstratified(analysis: Analysis) -> Analysis:
    kept = tuple(term for term in terms_of(analysis.tree.predictors) if not is_call(term, "strata"))
    predictors = Chain(kept, ("+",) * (len(kept) - 1)) if kept else Constant(1.0, float)
    return _with_options({"strata": None}, _with_formula(analysis, analysis.tree.response, predictors))


def _reversed_events(analysis: Analysis) -> Analysis:
    response, status = analysis.tree.response, status_of(analysis.tree.response)
    assert isinstance(response, Call) and status is not None
    values = Evaluator(Table(analysis.data)).column(status).values
    flipped = np.where(np.isnan(values), np.nan, values == (1 if np.nanmin(values) == 1 < np.nanmax(values) else 0))
    arguments = tuple(Name(_REVERSED) if part is status else part for part in response.arguments)
    analysis = replace(analysis, data=analysis.data.assign(**{_REVERSED: flipped}))
    return _with_formula(analysis, replace(response, arguments=arguments), analysis.tree.predictors)


def _reversed_score(analysis: Analysis) -> Analysis:
    options = analysis.options
    return _with_options({"risk": options.get("predicted_time"), "predicted_time": options.get("risk")}, analysis)
