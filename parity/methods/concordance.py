"""Concordance against `concordance`: of a score if one is named, or else of a model fitted to the formula."""

import warnings
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import REFUSAL, Known
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, UNFITTED, basis_of, cancelling, check_options, score_call
from parity.quantities import Output, Quantity, Table, largest, one
from parity.tolerances import CLOSED_FORM, EXACT
from reports.evidence import KnownDifference
from tausurv.metrics.concordance import Concordance


def call(analysis: Analysis) -> Call:
    if check_options(analysis, "risk", "predicted_time"):
        return call_with_formula(ts.concordance, analysis)
    return score_call(ts.concordance, analysis, "weighting", "horizon", "conf_level")


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    basis = basis_of(analysis, settings)
    value = Quantity(CLOSED_FORM, cancelling, basis)
    limit = Quantity(CLOSED_FORM, one, "derived" if basis == "r" else basis)
    weighted = settings["weights"] or settings["weighting"] == "uno"
    pairs = Quantity(CLOSED_FORM, largest("pairs"), basis) if weighted else Quantity(EXACT, None, basis)
    tables = {
        "concordance": Table((), {"estimate": value, "std_err": value, "lower": limit, "upper": limit}),
        "counts": Table(("kind",), {"pairs": pairs}, show=True),
        "rows": ROWS,
    }
    return tables | ({"all_rows": Table((), {"same": Quantity(basis="derived")})} if _has_two_weights(settings) else {})


def _has_two_weights(settings: Settings) -> bool:
    """With case weights and Uno's, R is asked once without the rows of weight 0 and once with all."""
    return bool(settings["weights"]) and settings["weighting"] == "uno"


def read(result: Concordance, settings: Settings) -> dict[str, Any]:
    counts = {"kind": result.counts.index, "pairs": result.counts}
    tables = {"concordance": result.table, "counts": counts, "rows": rows(result)}
    return tables | ({"all_rows": {"same": True}} if _has_two_weights(settings) else {})


def _has_no_pairs(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    if theirs.error is not None or not (ours.error or "").startswith("No pair is comparable"):
        return False
    pairs = np.abs(theirs.tables["counts"]["pairs"])
    return bool(pairs[:3].sum() <= 1e-12 * max(pairs.max(), 1))  # weights that enter and leave can leave rounding error


NO_PAIRS = Known(
    KnownDifference(
        id="concordance-without-pairs",
        title="Without a comparable pair, R gives NaN and tausurv refuses",
        condition="No event, up to the horizon, happens while another subject of its stratum remains at risk.",
        cause="The concordance is then 0 / 0. R returns that without a word. tausurv says why there is no answer.",
        proof="R's own counts of concordant, discordant and tied pairs are all 0.",
    ),
    (REFUSAL,),
    _has_no_pairs,
)


def _has_a_weightless_event(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    with warnings.catch_warnings(action="ignore", category=ts.FitWarning):
        sets = call(analysis).run(analysis.data).influence.sets
    return sets.weight is not None and bool(sets.status[sets.weight == 0].any())


WEIGHTLESS_EVENT = Known(
    KnownDifference(
        id="uno-weightless-event",
        title="An event of weight 0 changes R's concordance with Uno's weights",
        condition='weighting = "uno", and an event whose case weight is 0.',
        cause="R's table of Uno's weights leaves out a time whose events have no weight, and is then out of step with "
        "the event times. A row of weight 0 should change nothing.",
        proof="Given only the rows of positive weight, R agrees with tausurv on the estimate, its standard error and "
        "the counts. all_rows.same says whether its answer for all the rows is the same.",
    ),
    ("all_rows.same",),
    _has_a_weightless_event,
)
KNOWN = (NO_PAIRS, WEIGHTLESS_EVENT, *UNFITTED)
METHOD = Method(ts.concordance, "Concordance", declare, read, MODEL_EXTRAS, call, KNOWN)
