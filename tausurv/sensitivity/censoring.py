"""Censoring, taken as an event in its own right."""

from dataclasses import replace
from typing import Any

import numpy as np

from tausurv.core.errors import InputError
from tausurv.data.evaluate import bind
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.surv import Surv
from tausurv.data.syntax import Call, deparse, parse_formula
from tausurv.models.cox import Cox, fit_cox


def right_censored(response: str | Surv, data: Any, strata: Any = None) -> ModelFrame:
    """The frame of an analysis in which each subject is one row, followed from time 0."""
    frame = model_frame(response, data, specials=("strata",), strata=strata)
    if frame.outcome.start is not None:
        raise InputError("Dependent censoring is studied on Surv(time, status), with one row for each subject.")
    return frame


def reverse(frame: ModelFrame) -> ModelFrame:
    """The same rows with censoring as the event, and with a response that reads new data in the same way."""
    note = f"{frame.outcome.note} Here its absence, censoring, is counted as the event."
    outcome = replace(frame.outcome, status=(frame.outcome.status == 0).view(np.int8), note=note)
    response = frame.response
    if isinstance(response, Call) and len(parts := bind(response, ["time", "time2", "event", "type"])) > 1:
        time, status = deparse(parts["time"]), deparse(parts.get("event") or parts.get("time2") or parts["time"])
        response = parse_formula(f"Surv({time}, ({status}) != {frame.outcome.causes[0]}) ~ 1").response
    return replace(frame, outcome=outcome, response=response)


def censoring_model(frame: ModelFrame, ties: str, conf_level: float) -> Cox:
    """The Cox model of censoring on the frame's covariates."""
    return fit_cox(reverse(frame), ties, None, conf_level, "first", "full")
