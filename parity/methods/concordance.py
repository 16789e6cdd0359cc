"""Concordance against `concordance`: of a score if one is named, or else of a model fitted to the formula."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import REFUSAL, Known
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._regression import DEGENERATE
from parity.methods._scored import MODEL_EXTRAS, basis_of, cancelling, check_options, score_call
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
    return {
        "concordance": Table((), {"estimate": value, "std_err": value, "lower": limit, "upper": limit}),
        "counts": Table(("kind",), {"pairs": pairs}, show=True),
        "rows": ROWS,
    }


def read(result: Concordance, settings: Settings) -> dict[str, Any]:
    counts = {"kind": result.counts.index, "pairs": result.counts}
    return {"concordance": result.table, "counts": counts, "rows": rows(result)}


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
METHOD = Method(ts.concordance, "Concordance", declare, read, MODEL_EXTRAS, call, (NO_PAIRS, DEGENERATE))
