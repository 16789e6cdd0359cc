"""The Brier score against its definition on R's predictions, and against `brier` where that applies."""

import warnings
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.comparator import compare_table
from parity.known import Known
from parity.method import Call, Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._scored import (
    MODEL_EXTRAS,
    UNFITTED,
    SeesAnalysis,
    cancelling,
    fit_tolerance,
    model_call,
    score_call,
)
from parity.quantities import Columns, Output, Quantity, Table, one
from parity.tolerances import FIT
from reports.evidence import KnownDifference
from tausurv.core.arrays import Floats
from tausurv.data.syntax import deparse
from tausurv.metrics.brier import Brier
from tausurv.risksets import RiskSets
from tausurv.risksets.ordering import NEAR_TIE


def call(analysis: Analysis) -> Call:
    return score_call(ts.brier, analysis, "times", "conf_level")


def _in_survival(analysis: Analysis, settings: Settings) -> bool:
    """Whether `survival::brier` covers the model. The R script asks the same."""
    stratified = "strata(" in deparse(analysis.tree.predictors)
    return settings["model"] == "cox" and not stratified and settings["ties"] != "exact"


def _estimate(table: Columns) -> Any:
    return np.fmax(table["estimate"], cancelling(table))


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tolerance = fit_tolerance(settings)
    score, share = Quantity(tolerance, cancelling, "definition"), Quantity(tolerance, one, "definition")
    quantities = {"estimate": score, "null": score, "r_squared": share}
    tables = {
        "brier": Table(("time",), quantities, show=True, curve="Brier score", steps=False),
        "integrated": Table((), {"estimate": score, "std_err": Quantity(tolerance, _estimate, "definition")}),
        "rows": ROWS,
    }
    if _in_survival(analysis, settings):
        tables["survival_brier"] = Table(
            ("time",), {"estimate": Quantity(FIT, cancelling), "r_squared": Quantity(FIT, one)}
        )
    return tables


def read(result: Brier, settings: Settings) -> dict[str, Any]:
    integrated = {"estimate": result.integrated, "std_err": result.std_err}
    tables = {"brier": result.table, "integrated": integrated, "rows": rows(result)}
    if _in_survival(settings["analysis"], settings):
        tables["survival_brier"] = result.table.drop(columns="null")
    return tables


def _departures(analysis: Analysis, ours: Output, theirs: Output) -> tuple[Floats, RiskSets, float]:
    """If we follow the definition, the times at which R's function departs from it. Also the rows, and R's delay."""
    table, own, defined = METHOD.tables(analysis)["brier"], theirs.tables["survival_brier"], theirs.tables["brier"]
    follows = all(q.verdict == "pass" for q in compare_table("brier", table, ours.tables["brier"], defined))
    alike = np.isclose(own["estimate"], defined["estimate"], FIT, FIT * cancelling(own))
    alike &= np.isclose(own["r_squared"], defined["r_squared"], FIT, FIT, equal_nan=True)
    with warnings.catch_warnings(action="ignore", category=ts.FitWarning):
        sets = call(analysis).run(analysis.data).influence.sets
    return own["time"][~alike & follows], sets, np.diff(sets.time).min(initial=np.inf) / 2


def _is_midway(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    times, sets, delay = _departures(analysis, ours, theirs)
    return len(times) > 0 and bool(np.isin(times, sets.time[sets.exit[sets.status == 0]] + delay).all())


def _is_merged_back(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    times, sets, delay = _departures(analysis, ours, theirs)
    moved = sets.time[sets.exit] + delay * (sets.status == 0)
    return len(times) > 0 and delay <= NEAR_TIE * max(1, np.unique(moved).mean())


def _underflows(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    times = _departures(analysis, ours, theirs)[0]
    with warnings.catch_warnings(action="ignore", category=ts.FitWarning):
        baseline = model_call(analysis).run(analysis.data).baseline_hazard()
    since = baseline["time"][np.exp(-baseline["estimate"]) < np.finfo(float).tiny].min()
    return len(times) > 0 and bool((times >= since).all())


MIDWAY = Known(
    KnownDifference(
        id="brier-midway-censoring",
        title="At a time halfway between two follow-up times, R's brier counts the censored twice",
        condition="A time that is exactly half the smallest gap after a censoring, such as 182.5 for whole days.",
        cause="R moves each censoring by half the smallest gap. At exactly that time it has already handed the "
        "censored rows' weight on to the others, and still counts those rows.",
        proof="R's score jumps at that one time: just after it, with no event or censoring between, it equals "
        "tausurv's. The table named brier has the definition on R's own predictions, and tausurv matches that.",
    ),
    ("survival_brier.estimate", "survival_brier.r_squared"),
    _is_midway,
)
MERGED_BACK = Known(
    KnownDifference(
        id="brier-close-times",
        title="If two times are very close, R's brier counts censorings before tied events",
        condition="The smallest gap between distinct times is under 3e-8, absolutely or relative to the mean time.",
        cause="R moves each censoring by half that gap, to put it after any tied event. Its curve of censoring then "
        "merges times that close, which undoes the move.",
        proof="R's score of small times changes if they are given in a smaller unit, and then equals tausurv's. "
        "The table named brier has the definition on R's own predictions, and tausurv matches that.",
    ),
    MIDWAY.quantities,
    _is_merged_back,
)
UNDERFLOW = Known(
    KnownDifference(
        id="brier-underflow",
        title="R's brier predicts failure for everybody once the curve at the means underflows",
        condition="A time at which the cumulative hazard at the covariates' means is above 708.",
        cause="survfit raises the curve at the means to each row's relative risk. Once it is below the smallest "
        "double, every row's is 0, however low its risk.",
        proof="survfit then gives a row survival 0 beside a cumulative hazard below 2. The table named brier has the "
        "definition on R's cumulative hazards, and tausurv matches that.",
    ),
    MIDWAY.quantities,
    _underflows,
)
KNOWN = (MIDWAY, MERGED_BACK, UNDERFLOW, *UNFITTED)
METHOD: Method = SeesAnalysis(ts.brier, "Brier score", declare, read, MODEL_EXTRAS | {"times": None}, call, KNOWN)
