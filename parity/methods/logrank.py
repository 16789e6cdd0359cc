"""The log-rank test against `survdiff`. It has only `rho`, so other weights are checked against their definitions."""

from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._common import ROWS, covariance, matrix_table, rows
from parity.methods._refusals import NO_INFORMATION
from parity.quantities import Output, Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import Basis, KnownDifference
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


def _within_rounding(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """Both values differ by no more than one rounding error a row. Below 45,000 rows, that is inside the tolerance."""
    a, b = ours.tables["test"], theirs.tables["test"]
    most = np.finfo(float).eps * ours.tables["rows"]["n"][0] * max(1, b["statistic"][0])
    return abs(a["statistic"] - b["statistic"])[0] <= most and np.allclose(a["p_value"], b["p_value"], most, 0)


LONG_SUMS = Known(
    KnownDifference(
        id="survdiff-long-sums",
        title="survdiff loses the eleventh digit of its statistic on very large data",
        condition="Over 45,000 rows, where the two statistics differ by less than one rounding error a row.",
        cause="Observed minus expected cancels to about √n of n, which magnifies the rounding in R's running sums. "
        "tausurv's sums carry their rounding error.",
        proof="The observed and expected counts and their covariance agree. On a million simulated rows with rho = 1, "
        "extended precision gives 1.99791721481429, tausurv 1.99791721481441 and survdiff 1.99791721493114.",
    ),
    ("test.statistic", "test.p_value"),
    _within_rounding,
)
METHOD = Method(ts.logrank, "Log-rank test", declare, read, known=(NO_INFORMATION, LONG_SUMS))
