"""The restricted mean against `survfit`'s `rmean`. Its limits and contrasts are derived from R's values."""

from dataclasses import replace
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._curves import grouped
from parity.methods._refusals import NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS
from parity.quantities import Columns, Output, Quantity, Table, column, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis, KnownDifference
from tausurv.curves.rmst import RestrictedMean


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    def cancelled(table: Columns) -> Any:
        """A difference is only as exact as the means are, and those are of the size of tau."""
        return np.where(table["contrast"] == "difference", settings["value"] * table["tau"], 0.0)

    robust = _may_be_robust(analysis, settings)
    changed = settings["discount"] or settings["value"] != 1 or (settings["weights"] and analysis.delayed)
    basis: Basis = "derived" if changed else "r"
    limit, derived = Quantity(CLOSED_FORM, column("estimate"), "derived"), Quantity(CLOSED_FORM, basis="derived")
    value, difference = Quantity(CLOSED_FORM, basis=basis), Quantity(CLOSED_FORM, cancelled, "derived")
    means = {"estimate": value, "std_err": derived if robust else value, "lower": limit, "upper": limit}
    contrasts = {
        "estimate": difference,
        "std_err": derived,
        "statistic": Quantity(CLOSED_FORM, one, "derived"),
        "p_value": Quantity(CLOSED_FORM, basis="derived", p_value=True),
        "lower": difference,
        "upper": difference,
    }
    return {
        "means": Table(("group", "tau"), means, show=True),
        "contrasts": Table(("group", "contrast", "tau"), contrasts, show=True),
        "as_printed": Table(("group", "tau"), {"std_err": value}),
        "rows": ROWS,
    }


def read(fit: RestrictedMean, settings: Settings) -> dict[str, Any]:
    means = grouped(fit.table)
    printed = means[["group", "tau", "std_err"]]
    return {"means": means, "contrasts": fit.contrasts, "as_printed": printed, "rows": rows(fit)}


def _may_be_robust(analysis: Analysis, settings: Settings) -> bool:
    chosen = any(settings[key] for key in ("weights", "cluster", "id", "robust")) or "cluster(" in analysis.formula
    return chosen and settings["robust"] is not False


def _is_greenwood(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """What R prints is what we give when told not to be robust."""
    plain = METHOD.run(replace(analysis, options={**analysis.options, "robust": False}))
    return bool(np.allclose(plain.tables["means"]["std_err"], theirs.tables["as_printed"]["std_err"], CLOSED_FORM, 0))


NOT_ROBUST = Known(
    KnownDifference(
        id="rmean-not-robust",
        title="survfit's standard error of the restricted mean is never robust",
        condition="Clusters, fractional weights, subjects with several events, or robust = true.",
        cause="survfit gives the curve a robust variance, but computes se(rmean) from the counts, as if each unit of "
        "weight were an independent subject. It ignores clusters, and halves if the weights are multiplied by 4.",
        proof='tausurv matches the standard error from R\'s own jackknife residuals, residuals(fit, type = "rmst"), '
        "and with robust = false it matches se(rmean). Both are checked in each such case.",
    ),
    ("as_printed.std_err",),
    _is_greenwood,
)

METHOD = Method(
    ts.rmst,
    "Restricted mean survival time",
    declare,
    read,
    known=(NO_INFORMATION, PAST_FOLLOW_UP, UNSUITED_ROWS, NOT_ROBUST),
)
