"""The log-rank test against `survdiff`. It has only `rho`, so other weights are checked against their definitions."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._common import ROWS, covariance, matrix_table, rows
from parity.methods._refusals import NO_INFORMATION
from parity.quantities import Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis
from tausurv.curves.logrank import LogRank


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    defined = settings["gamma"] or settings["weighting"] != "logrank"
    basis: Basis = "definition" if defined else "r"
    count, value = Quantity(basis=basis), Quantity(CLOSED_FORM, basis=basis)
    test = {
        "statistic": Quantity(CLOSED_FORM, one, basis),
        "df": Quantity(basis="definition" if defined else "derived"),
        "p_value": Quantity(CLOSED_FORM, basis=basis, p_value=True),
    }
    return {
        "test": Table((), test, show=True),
        "groups": Table(("group",), {"n": count, "observed": value, "expected": value}, show=True),
        "vcov": covariance(CLOSED_FORM, basis),
        "rows": ROWS,
    }


def read(test: LogRank, settings: Settings) -> dict[str, Any]:
    return {
        "test": {"statistic": test.statistic, "df": test.df, "p_value": test.p_value},
        "groups": test.table,
        "vcov": matrix_table(test.vcov, test.groups),
        "rows": rows(test),
    }


METHOD = Method(ts.logrank, "Log-rank test", declare, read, known=(NO_INFORMATION,))
