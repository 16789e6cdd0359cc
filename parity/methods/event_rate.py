"""Event rates against `pyears` and `cipoisson`."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._curves import grouped
from parity.methods._refusals import NO_INFORMATION, UNSUITED_ROWS
from parity.quantities import Output, Quantity, Table
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.curves.event_rate import EventRate


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    quantities = (
        dict.fromkeys(("n", "n_event"), Quantity())
        | dict.fromkeys(("person_time", "lower", "upper"), Quantity(CLOSED_FORM))
        | dict.fromkeys(("estimate", "std_err"), Quantity(CLOSED_FORM, basis="derived"))
    )
    return {
        "rates": Table(("group", "start", "stop"), quantities, show=True),
        "counted": Table((), {"n": Quantity(basis="definition")}),
        "rows": ROWS,
    }


def read(fit: EventRate, settings: Settings) -> dict[str, Any]:
    return {"rates": grouped(fit.table), "counted": {"n": fit.size.ravel()}, "rows": rows(fit)}


def _counts_twice(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """We match the script's own count, and pyears adds at most the rows that go on into a later interval."""
    n, extra = ours.tables["rates"]["n"], theirs.tables["rates"]["n"] - ours.tables["rates"]["n"]
    going_on = np.minimum(n, np.append(n[1:], 0))
    return np.array_equal(n, theirs.tables["counted"]["n"]) and bool(((extra >= 0) & (extra <= going_on)).all())


COUNTED_TWICE = Known(
    KnownDifference(
        id="rows-counted-twice",
        title="pyears counts some rows twice in an interval",
        condition="Breaks or entry times that are not exact in binary, such as 1.1 and 7.2.",
        cause="pyears adds up a row's time to move it from break to break. Where rounding leaves it just short of one, "
        "it enters the same interval again, and is counted again. Events, person-time and rates are not affected.",
        proof="The R script counts the rows that overlap each interval, as counted.n, and tausurv matches that count.",
    ),
    ("rates.n",),
    _counts_twice,
)

METHOD = Method(ts.event_rate, "Event rates", declare, read, known=(NO_INFORMATION, UNSUITED_ROWS, COUNTED_TWICE))
