"""The smoothed hazard against `muhaz`. What muhaz lacks is checked against its definition, on `survfit`'s steps."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._curves import grouped
from parity.quantities import Quantity, Table, largest
from parity.tolerances import CLOSED_FORM
from tausurv.curves.hazard import Hazard


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    by_muhaz = settings["ties"] == "efron" and not analysis.delayed
    # The kernel cancels at its edges, and a boundary kernel changes sign, so values are judged by the curve's height.
    band = Quantity(CLOSED_FORM, largest("upper"), "definition")
    curve = {
        "time": Quantity(CLOSED_FORM, largest("time"), "definition"),  # computed on both sides, so it is no key
        "estimate": Quantity(CLOSED_FORM, largest("estimate"), "r" if by_muhaz else "definition"),
        "std_err": Quantity(CLOSED_FORM, largest("std_err"), "definition"),
        "lower": band,
        "upper": band,
    }
    chosen = dict.fromkeys(("bandwidth", "min_time", "max_time"), Quantity(CLOSED_FORM, basis="definition"))
    return {
        "curve": Table(("group",), curve, curve="Hazard", steps=False),
        "settings": Table(("group",), chosen, show=True),
        "rows": ROWS,
    }


def read(fit: Hazard, settings: Settings) -> dict[str, Any]:
    chosen = {"bandwidth": fit.bandwidth, "min_time": fit.min_time, "max_time": fit.max_time}
    return {"curve": grouped(fit.table), "settings": {"group": fit.groups or ("",)} | chosen, "rows": rows(fit)}


METHOD = Method(ts.hazard, "Smoothed hazard", declare, read)
