"""Nelson-Aalen against `survfit` with `stype = 2`."""

from dataclasses import replace
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._survfit import (
    CURVE_VALUES,
    EXTRAS,
    KNOWN,
    agrees_but_for,
    is_residue,
    read_survival,
    survival_tables,
)
from parity.quantities import Columns, Output, Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.core.arrays import Bools
from tausurv.curves.intervals import Interval
from tausurv.curves.nelson_aalen import NelsonAalen


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value = Quantity(CLOSED_FORM)
    limit = Quantity(CLOSED_FORM, one, "derived")  # the log of a probability is only as exact as 1 is
    values = {"estimate": value, "std_err": value, "lower": limit, "upper": limit}
    tables = survival_tables("Cumulative hazard", analysis, settings, values)
    if _may_be_mended(settings):
        tables["as_printed"] = Table(("group",), {"lower": limit, "upper": limit})
    return tables


def read(fit: NelsonAalen, settings: Settings) -> dict[str, Any]:
    tables = read_survival(fit, settings)
    if _may_be_mended(settings):
        tables["as_printed"] = tables["curve"].drop_duplicates("group", keep="last")[["group", "lower", "upper"]]
    return tables


def _may_be_mended(settings: Settings) -> bool:
    return settings["ties"] == "breslow" and settings["conf_type"] != "none"


def _takes_wrong_scale(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's limits are what comes of using our standard error of H as that of exp(−H)."""
    settings, curve, printed = METHOD.settings(analysis), ours.tables["curve"], theirs.tables["as_printed"]
    last = np.append(curve["group"][1:] != curve["group"][:-1], True)
    interval = Interval(settings["conf_type"], settings["conf_level"])
    wrong = interval.limits(np.exp(-curve["estimate"][last]), curve["std_err"][last])
    given = np.exp([-printed["upper"], -printed["lower"]])
    return "The variance is robust." in ours.remarks and np.allclose(wrong, given, 0, CLOSED_FORM, equal_nan=True)


ROBUST_LIMITS = Known(
    KnownDifference(
        id="robust-hazard-limits",
        title="survfit's robust limits for exp(−H) are far too wide",
        condition="The Nelson-Aalen estimate (stype = 2, ctype = 1) with a robust variance.",
        cause="survfit stores the standard error of the cumulative hazard H, but marks it as that of exp(−H). Its "
        "intervals are then wider than they should be by the factor exp(H), on the scale of the interval.",
        proof="R's H and its robust standard error agree with tausurv's, and so do limits derived in R from them. With "
        "ctype = 2, which is the same estimator where no events are tied, survfit's own limits agree too.",
    ),
    ("as_printed.lower", "as_printed.upper"),
    _takes_wrong_scale,
)


def _divides_by_nobody(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's estimate is missing only from a time at which the weight at risk is 0."""
    curve = theirs.tables["curve"]
    empty = curve["n_risk"] == 0
    since = dict(zip(curve["group"][empty][::-1], curve["time"][empty][::-1], strict=True))

    def excused(a: Columns, b: Columns) -> Bools:
        after = b["time"] >= np.array([since.get(group, np.inf) for group in b["group"]])
        return (after & np.isnan(b["estimate"])) | is_residue(a, b)

    return analysis.options.get("ties") == "efron" and agrees_but_for(ours, theirs, excused)


WEIGHTLESS = Known(
    KnownDifference(
        id="weightless-risk-set",
        title="survfit's tie-corrected hazard is missing after an event of weight 0",
        condition="ctype = 2, and an event at a time when everyone at risk has weight 0.",
        cause="survfit divides 0 by 0 there, and its running sum stays missing. A row of weight 0 should change "
        "nothing, so tausurv adds 0, as survfit does with ctype = 1.",
        proof="R's estimate is missing only from such a time on, and every earlier row agrees.",
    ),
    CURVE_VALUES,
    _divides_by_nobody,
)


def _divides_by_nobody_with_id(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """The same, with the standard errors of R's call with id."""
    curve = theirs.tables["curve"] | {"std_err": theirs.tables["with_id"]["std_err"]}
    return _divides_by_nobody(analysis, ours, replace(theirs, tables=theirs.tables | {"curve": curve}))


OWN = (ROBUST_LIMITS, WEIGHTLESS, Known(WEIGHTLESS.description, ("with_id.std_err",), _divides_by_nobody_with_id))
METHOD = Method(ts.nelson_aalen, "Nelson-Aalen", declare, read, EXTRAS, known=(*KNOWN, *OWN))
