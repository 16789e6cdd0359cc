"""The mean cumulative count against the cumulative hazard of `survfit` with `id`."""

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._refusals import UNSUITED_ROWS
from parity.methods._survfit import KNOWN, read_survival, survival_tables
from parity.quantities import Quantity, Table, column
from parity.tolerances import CLOSED_FORM


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value, limit = Quantity(CLOSED_FORM), Quantity(CLOSED_FORM, column("estimate"), "derived")
    values = {"estimate": value, "std_err": value, "lower": limit, "upper": limit}
    return survival_tables("Mean number of events", analysis, settings, values)


METHOD = Method(
    ts.mean_cumulative, "Mean cumulative count", declare, read_survival, {"times": None}, known=(*KNOWN, UNSUITED_ROWS)
)
