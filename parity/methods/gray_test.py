"""Gray's test against `cuminc`."""

import warnings
from collections import Counter, defaultdict
from fractions import Fraction
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.known import REFUSAL, Known
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._refusals import NO_INFORMATION, UNSUITED_ROWS
from parity.quantities import Columns, Output, Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.curves.curve import spans
from tausurv.curves.gray_test import GrayTest
from tausurv.data.frame import model_frame
from tausurv.risksets import risk_sets


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    p_value = Quantity(CLOSED_FORM, basis="derived", p_value=True)
    tests = {"statistic": Quantity(CLOSED_FORM, one), "df": Quantity(), "p_value": p_value}
    answered = Table((), dict.fromkeys(("as_given", "from_no_covariance"), Quantity(basis="derived")))
    return {"tests": Table(("cause",), tests, show=True, recomputed=_changed), "answered": answered, "rows": ROWS}


def read(test: GrayTest, settings: Settings) -> dict[str, Any]:
    return {"tests": test.table, "answered": {"as_given": True, "from_no_covariance": 0}, "rows": rows(test)}


def _changed(theirs: dict[str, Columns]) -> bool:
    return bool(theirs["answered"]["as_given"][0] == 0 or theirs["answered"]["from_no_covariance"][0])


INDEFINITE = Known(
    KnownDifference(
        id="gray-negative-variance",
        title="cuminc gives a statistic from a matrix that is no covariance",
        condition="Gray's test on a few subjects with tied events.",
        cause="The correction for ties can then be negative, and give some contrast of the groups a negative variance. "
        "cuminc reports the quadratic form as a chi-square all the same. tausurv warns, and gives no test.",
        proof="The matrix that cuminc inverts has a negative eigenvalue.",
    ),
    ("answered.from_no_covariance",),
    lambda analysis, ours, theirs: (
        theirs.tables["answered"]["from_no_covariance"][0] <= np.isnan(ours.tables["tests"]["statistic"]).sum()
    ),
)


LONE_GROUP = Known(
    KnownDifference(
        id="lone-group-at-risk",
        title="cuminc can stop with an error at events that find only one group at risk",
        condition="Gray's test on small groups or strata, where the pooled incidence reaches 1 before the last event.",
        cause="Such events add 0 to the scores and their variance, but cuminc divides that 0 by 1 minus the pooled "
        "incidence. Whether it fails then depends on rounding. tausurv ends the sums when one group is left.",
        proof="With those events given as censored, cuminc answers, and agrees with tausurv.",
    ),
    ("answered.as_given",),
    lambda analysis, ours, theirs: theirs.tables["answered"]["as_given"][0] == 0,
)


def _divides_by_zero(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """In exact fractions, the pooled incidence of a cause is 1 before one of its events that finds two groups."""
    with warnings.catch_warnings(action="ignore"):
        strata = analysis.options.get("strata")
        frame = model_frame(analysis.formula, analysis.data, specials=("strata",), competing=True, strata=strata)
    groups, sets = frame.groups(), risk_sets(frame.outcome, frame.strata)
    assert groups is not None
    group = groups.values[sets.order]
    for begin, end in spans(sets.bounds):
        survival, pooled = defaultdict[int, Fraction](lambda: Fraction(1)), defaultdict[int, Fraction](Fraction)
        for j in range(begin, end):
            rows = slice(sets.first[j], sets.first[j + 1])
            at_risk, failed = Counter(group[rows.start : sets.first[end]].tolist()), sets.status[rows] > 0
            for cause, d in Counter(sets.status[rows][failed].tolist()).items():
                if pooled[cause] == 1 and len(at_risk) > 1:
                    return True
                pooled[cause] += Fraction(d) / sum(n / survival[k] for k, n in at_risk.items())
            for k, d in Counter(group[rows][failed].tolist()).items():
                survival[k] *= 1 - Fraction(d, at_risk[k])
    return False


NO_VARIANCE = Known(
    KnownDifference(
        id="gray-variance-undefined",
        title="cuminc divides by rounding error where the variance of Gray's test is undefined",
        condition="Small groups or strata, where the pooled incidence is exactly 1 at an event that finds two groups.",
        cause="The variance divides by 1 minus that incidence. cuminc fails if the difference comes out as 0, and "
        "returns a statistic if it comes out as 1e-16. tausurv refuses.",
        proof="The pooled incidence is worked out in exact fractions, and is 1.",
    ),
    (REFUSAL,),
    lambda analysis, ours, theirs: "is undefined" in (ours.error or "") and _divides_by_zero(analysis, ours, theirs),
)

KNOWN = (NO_INFORMATION, UNSUITED_ROWS, LONE_GROUP, NO_VARIANCE, INDEFINITE)
METHOD = Method(ts.gray_test, "Gray's test", declare, read, known=KNOWN)
