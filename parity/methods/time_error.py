"""The time error against its definition on R's predicted medians. No R package in the toolchain has it."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, score_call
from parity.quantities import Quantity, Table, column
from parity.tolerances import CLOSED_FORM, FIT
from tausurv.metrics.time_error import TimeError


def call(analysis: Analysis) -> Call:
    if "predicted_time" in analysis.options:
        return call_with_formula(ts.time_error, analysis)
    return score_call(ts.time_error, analysis, "horizon", "conf_level")


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value = Quantity(CLOSED_FORM if settings["predicted_time"] else FIT, column("rmse"), "definition")
    quantities = dict.fromkeys(("mae", "std_err", "rmse"), value) | {"horizon": Quantity(basis="definition")}
    return {"error": Table((), quantities), "rows": ROWS}


def read(result: TimeError, settings: Settings) -> dict[str, Any]:
    return {"error": result.table, "rows": rows(result)}


METHOD = Method(ts.time_error, "Time error", declare, read, MODEL_EXTRAS, call)
