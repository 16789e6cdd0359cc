"""The Brier score against `brier` where that applies, and else against its definition on R's predictions."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, score_call
from parity.quantities import Quantity, Table, column, one
from parity.tolerances import FIT
from reports.evidence import Basis
from tausurv.data.syntax import deparse
from tausurv.metrics.brier import Brier


def call(analysis: Analysis) -> Call:
    return score_call(ts.brier, analysis, "times", "conf_level")


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    own = settings["model"] == "cox" and "strata(" not in deparse(analysis.tree.predictors)
    basis: Basis = "r" if own else "definition"
    defined = Quantity(FIT, basis="definition")
    quantities = {"estimate": Quantity(FIT, basis=basis), "null": defined, "r_squared": Quantity(FIT, one, basis)}
    return {
        "brier": Table(("time",), quantities, show=True, curve="Brier score", steps=False),
        "integrated": Table((), {"estimate": defined, "std_err": Quantity(FIT, column("estimate"), "definition")}),
        "rows": ROWS,
    }


def read(result: Brier, settings: Settings) -> dict[str, Any]:
    integrated = {"estimate": result.integrated, "std_err": result.std_err}
    return {"brier": result.table, "integrated": integrated, "rows": rows(result)}


METHOD = Method(ts.brier, "Brier score", declare, read, MODEL_EXTRAS | {"times": None}, call)
