"""Cause-specific Cox models against a multi-state `coxph` and its `survfit`."""

from dataclasses import replace
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._cox import (
    NOTHING_LOST,
    RUNNING_SUMS,
    chosen_times,
    empty_tables,
    fit_tables,
    no_maximum,
    read_fit,
    with_running_sums,
)
from parity.methods._regression import DEGENERATE, chosen_rows
from parity.quantities import Output, Quantity, Table, one
from parity.tolerances import FIT
from reports.evidence import KnownDifference
from tausurv.data.syntax import deparse
from tausurv.models.cause_specific_cox import CauseSpecificCox

_KEYS = ("row", "cause", "time")
_CURVES = {
    "incidence": Table(_KEYS, {"estimate": Quantity(FIT, one)}, per_subject=True),
    "delta_method": Table(
        _KEYS,
        dict.fromkeys(("estimate", "std_err", "lower", "upper"), Quantity(FIT, one, "definition")),
        per_subject=True,
    ),
}


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tables = fit_tables()
    tables["coefficients"] = replace(tables["coefficients"], keys=("cause", "term"))
    return with_running_sums(tables | _CURVES)


def read(fit: CauseSpecificCox, settings: Settings) -> dict[str, Any]:
    tables = read_fit(fit) | empty_tables(_CURVES) | NOTHING_LOST
    tables["coefficients"] = tables["coefficients"].assign(cause=fit.table["cause"], term=list(fit.names))
    if not fit.solution.infinite.any():
        baselines = [each.baseline for each in fit.fits]
        times = chosen_times(np.concatenate([each.time[each.increment > 0] for each in baselines]), settings)
        rows, position = chosen_rows(fit)
        frame = fit.predict_incidence(rows, times, conf_type=settings["conf_type"])
        tables["delta_method"] = frame.assign(row=position[frame["row"]])
        tables["incidence"] = tables["delta_method"][[*_KEYS, "estimate"]]
    return tables


def _follows_definition(ours: Output, theirs: Output) -> bool:
    a, b = ours.tables["incidence"]["estimate"], theirs.tables["delta_method"]["estimate"]
    return a.shape == b.shape and np.allclose(a, b, 0, FIT)


def _has_offset(analysis: Analysis) -> bool:
    return "offset" in analysis.options or "offset(" in deparse(analysis.tree.predictors)


OFFSET = Known(
    KnownDifference(
        id="multistate-offset",
        title="R's multi-state curves leave out an offset",
        condition="Predicted incidence from a model with an offset.",
        cause="survfit gives rows that differ only in their offset the same curve after a multi-state coxph, though "
        "not after the model of a single cause. The coefficients are not affected.",
        proof="The R script also sums the curve from R's coefficients, as delta_method.estimate, and tausurv matches "
        "that. On the first 200 rows of mgus2 with sex + offset(age / 20), women of 88 and 78 both get a cumulative "
        "hazard of death of 2.907, against 7.657 and 4.644 from R's single-cause model.",
    ),
    ("incidence.estimate",),
    lambda analysis, ours, theirs: _has_offset(analysis) and _follows_definition(ours, theirs),
)

EFRON = Known(
    KnownDifference(
        id="multistate-efron",
        title="R's multi-state curves do not use Efron's hazard after an Efron fit",
        condition='Predicted incidence with ties = "efron", where events of one cause are tied.',
        cause="At a tied time, survfit's increment after a multi-state coxph is not the one that it uses after the "
        "model of a single cause. tausurv uses the latter. The coefficients are not affected.",
        proof="The R script also sums the curve from R's coefficients, as delta_method.estimate, and tausurv matches "
        "that. When two of three like subjects fail together, Efron's increment is 1/3 + 1/2, and R's is 0.615.",
    ),
    ("incidence.estimate",),
    lambda analysis, ours, theirs: analysis.options.get("ties") == "efron" and _follows_definition(ours, theirs),
)

NO_CURVES = Known(
    KnownDifference(
        id="multistate-no-curves",
        title="R gives no multi-state curves for some stratified models",
        condition="Predicted incidence where strata() has one level, all rows of some stratum end at one time, or "
        "a stratified model has an interaction without its main effects.",
        cause="survfit stops with an error: about the dimensions of a matrix, or about the interaction.",
        proof="The R script sums the curve from R's coefficients, as delta_method.estimate, and tausurv matches that.",
    ),
    ("incidence",),
    lambda analysis, ours, theirs: not len(theirs.tables["incidence"]["row"]) and _follows_definition(ours, theirs),
)

KNOWN = (OFFSET, EFRON, NO_CURVES, no_maximum(fit_tables() | _CURVES), RUNNING_SUMS, DEGENERATE)
EXTRAS = {"times": None, "conf_type": "log"}
METHOD = Method(ts.cause_specific_cox, "Cause-specific Cox models", declare, read, EXTRAS, known=KNOWN)
