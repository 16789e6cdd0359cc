"""Concordance against `concordance`: of a score if one is named, or else of a model fitted to the formula."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, score_call
from parity.quantities import Quantity, Table, largest, one
from parity.tolerances import CLOSED_FORM, EXACT
from tausurv.metrics.concordance import Concordance


def call(analysis: Analysis) -> Call:
    if "risk" in analysis.options or "predicted_time" in analysis.options:
        return call_with_formula(ts.concordance, analysis)
    return score_call(ts.concordance, analysis, "weighting", "horizon", "conf_level")


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value, limit = Quantity(CLOSED_FORM), Quantity(CLOSED_FORM, one, "derived")
    weighted = settings["weights"] or settings["weighting"] == "uno"
    pairs = Quantity(CLOSED_FORM, largest("pairs")) if weighted else Quantity(EXACT)
    return {
        "concordance": Table((), {"estimate": value, "std_err": value, "lower": limit, "upper": limit}),
        "counts": Table(("kind",), {"pairs": pairs}, show=True),
        "rows": ROWS,
    }


def read(result: Concordance, settings: Settings) -> dict[str, Any]:
    counts = {"kind": result.counts.index, "pairs": result.counts}
    return {"concordance": result.table, "counts": counts, "rows": rows(result)}


METHOD = Method(ts.concordance, "Concordance", declare, read, MODEL_EXTRAS, call)
