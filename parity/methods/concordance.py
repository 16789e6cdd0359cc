"""Concordance against `concordance`: of a score if one is named, or else of the formula's Cox model."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.quantities import Quantity, Table, largest, one
from parity.tolerances import CLOSED_FORM, EXACT
from tausurv.metrics.concordance import Concordance


def call(analysis: Analysis) -> Call:
    options = analysis.options
    if "risk" in options or "predicted_time" in options:
        return call_with_formula(ts.concordance, analysis)
    own = {key: options[key] for key in ("weighting", "conf_level") if key in options}
    return Call(ts.concordance, (call_with_formula(ts.cox, analysis),), own)


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value, limit = Quantity(CLOSED_FORM), Quantity(CLOSED_FORM, one, "derived")
    pairs = Quantity(CLOSED_FORM, largest("pairs")) if settings["weights"] else Quantity(EXACT)
    return {
        "concordance": Table((), {"estimate": value, "std_err": value, "lower": limit, "upper": limit}),
        "counts": Table(("kind",), {"pairs": pairs}, show=True),
        "rows": ROWS,
    }


def read(result: Concordance, settings: Settings) -> dict[str, Any]:
    counts = {"kind": result.counts.index, "pairs": result.counts}
    return {"concordance": result.table, "counts": counts, "rows": rows(result)}


METHOD = Method(ts.concordance, "Concordance", declare, read, {"ties": "efron"}, call)
