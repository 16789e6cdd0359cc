"""Gray's test against `cuminc`."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.quantities import Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from tausurv.curves.gray_test import GrayTest


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    p_value = Quantity(CLOSED_FORM, basis="derived", p_value=True)
    tests = {"statistic": Quantity(CLOSED_FORM, one), "df": Quantity(), "p_value": p_value}
    return {"tests": Table(("cause",), tests, show=True), "rows": ROWS}


def read(test: GrayTest, settings: Settings) -> dict[str, Any]:
    return {"tests": test.table, "rows": rows(test)}


METHOD = Method(ts.gray_test, "Gray's test", declare, read)
