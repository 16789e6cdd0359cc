"""The Brier score against its definition on R's predictions, and against `brier` where that applies."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.comparator import compare_table
from parity.known import Known
from parity.method import Call, Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, SeesAnalysis, cancelling, score_call
from parity.quantities import Output, Quantity, Table, column, one
from parity.tolerances import FIT
from reports.evidence import KnownDifference
from tausurv.data.syntax import deparse
from tausurv.metrics.brier import Brier


def call(analysis: Analysis) -> Call:
    return score_call(ts.brier, analysis, "times", "conf_level")


def _in_survival(analysis: Analysis, settings: Settings) -> bool:
    """Whether `survival::brier` covers the model. The R script asks the same."""
    stratified = "strata(" in deparse(analysis.tree.predictors)
    return settings["model"] == "cox" and not stratified and settings["ties"] != "exact"


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    score, share = Quantity(FIT, basis="definition"), Quantity(FIT, one, "definition")
    quantities = {"estimate": score, "null": score, "r_squared": share}
    tables = {
        "brier": Table(("time",), quantities, show=True, curve="Brier score", steps=False),
        "integrated": Table((), {"estimate": score, "std_err": Quantity(FIT, column("estimate"), "definition")}),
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


def _is_midway(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """We follow the definition, and R's function departs from it only at times to which it moves a censoring."""
    tables, own, defined = METHOD.tables(analysis), theirs.tables["survival_brier"], theirs.tables["brier"]
    if any(q.verdict != "pass" for q in compare_table("brier", tables["brier"], ours.tables["brier"], defined)):
        return False
    sets = call(analysis).run(analysis.data).influence.sets
    moved = sets.time[sets.exit[sets.status == 0]] + np.diff(sets.time).min(initial=np.inf) / 2
    alike = np.isclose(own["estimate"], defined["estimate"], FIT, FIT * cancelling(own))
    return not alike.all() and bool(np.isin(own["time"][~alike], moved).all())


MIDWAY = Known(
    KnownDifference(
        id="brier-midway-censoring",
        title="At a time halfway between two follow-up times, R's brier counts the censored twice",
        condition="A time that is exactly half the smallest gap after a censoring, such as 182.5 for whole days.",
        cause="R moves each censoring by half the smallest gap. At exactly that time it has already handed the "
        "censored rows' weight on to the others, and still counts those rows.",
        proof="R's score jumps at that one time and comes back: just before it and just after it, it equals "
        "tausurv's. The table named brier has the definition on R's own predictions, and tausurv matches that.",
    ),
    ("survival_brier.estimate", "survival_brier.r_squared"),
    _is_midway,
)
METHOD: Method = SeesAnalysis(ts.brier, "Brier score", declare, read, MODEL_EXTRAS | {"times": None}, call, (MIDWAY,))
