"""Event rates against `pyears` and `cipoisson`."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._curves import grouped
from parity.quantities import Quantity, Table
from parity.tolerances import CLOSED_FORM
from tausurv.curves.event_rate import EventRate


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    quantities = (
        dict.fromkeys(("n", "n_event"), Quantity())
        | dict.fromkeys(("person_time", "lower", "upper"), Quantity(CLOSED_FORM))
        | dict.fromkeys(("estimate", "std_err"), Quantity(CLOSED_FORM, basis="derived"))
    )
    return {"rates": Table(("group", "start", "stop"), quantities, show=True), "rows": ROWS}


def read(fit: EventRate, settings: Settings) -> dict[str, Any]:
    return {"rates": grouped(fit.table), "rows": rows(fit)}


METHOD = Method(ts.event_rate, "Event rates", declare, read)
