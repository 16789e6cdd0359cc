"""A survival curve on each of its scales."""

from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.plots.canvas import Axes
from tausurv.plots.lines import curves
from tausurv.plots.traces import require

_HAZARD = {"ylabel": "Cumulative hazard", "quantity": "cumulative_hazard", "initial": 0.0}
_KINDS: dict[str, dict[str, Any]] = {
    "survival": {"ylabel": "Survival probability", "quantity": "survival", "initial": 1.0, "probability": True},
    "incidence": {"ylabel": "Cumulative incidence", "quantity": "incidence", "initial": 0.0},
    "cumulative_hazard": _HAZARD,
    "log-log": _HAZARD | {"log": True, "bands": False, "marks": False, "at_risk": False},
}


def survival(
    table: pd.DataFrame, ax: Axes | None = None, *, kind: str = "survival", hazard: bool = False, **look: Any
) -> Axes:
    """A table of survival S, or with `hazard` one of H = −log S, drawn as this `kind`. `look` goes to `curves`.

    The kinds are "survival", "incidence" (1 − S), "cumulative_hazard", and "log-log", which is H on logarithmic axes.
    There a Weibull distribution is a straight line, and proportional hazards are a constant distance apart.
    """
    defaults = _KINDS[options.choice("kind", kind, _KINDS)]
    quantity = defaults["quantity"]
    if quantity != ("cumulative_hazard" if hazard else "survival"):
        rises = hazard and quantity == "incidence"  # every other change of scale turns the limits over
        swapped = {} if rises else {"lower": "upper", "upper": "lower"}
        columns = {}
        for name in {"estimate", "lower", "upper"}.intersection(require(table, "estimate")):
            share = np.exp(-table[name].to_numpy(float)) if hazard else table[name].to_numpy(float)
            with np.errstate(divide="ignore"):
                value = share if quantity == "survival" else 1 - share if quantity == "incidence" else -np.log(share)
            columns[swapped.get(name, name)] = value
        table = table.assign(**columns)
    return curves(table, ax, **defaults | look)
