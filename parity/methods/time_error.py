"""The time error against its definition on R's predicted medians. No R package in the toolchain has it."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, UNFITTED, check_options, fit_tolerance, score_call
from parity.quantities import Columns, Quantity, Table
from parity.tolerances import CLOSED_FORM
from tausurv.metrics.time_error import TimeError


def call(analysis: Analysis) -> Call:
    if check_options(analysis, "predicted_time"):
        if "id" in analysis.options:
            raise ts.InputError("Each subject has one row here, so id cannot be given. Use cluster.")
        return call_with_formula(ts.time_error, analysis)
    return score_call(ts.time_error, analysis, "horizon", "conf_level")


def _scale(table: Columns) -> Any:
    """An error is a difference of times, and can cancel to 0."""
    return np.fmax(table["rmse"], 1e-3 * np.nan_to_num(table["horizon"], posinf=0))


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value = Quantity(CLOSED_FORM if settings["predicted_time"] else fit_tolerance(settings), _scale, "definition")
    quantities = dict.fromkeys(("mae", "std_err", "rmse"), value) | {"horizon": Quantity(basis="definition")}
    return {"error": Table((), quantities), "rows": ROWS}


def read(result: TimeError, settings: Settings) -> dict[str, Any]:
    return {"error": result.table, "rows": rows(result)}


METHOD = Method(ts.time_error, "Time error", declare, read, MODEL_EXTRAS, call, UNFITTED)
