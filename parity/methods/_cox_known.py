"""Where `coxph` and the functions of its fit lose digits, or answer from rounding noise."""

from collections.abc import Mapping

import numpy as np

from parity.analysis import Analysis
from parity.comparator import compare_table
from parity.known import Known
from parity.quantities import Output, Table
from parity.tolerances import FIT
from reports.evidence import KnownDifference
from tausurv.core.distributions import chi_square_p_value


def late_high_risk(declared: Mapping[str, Table]) -> Known:
    curves = {name: declared[name] for name in ("baseline", "survival", "cumulative_hazard")}

    def explains(analysis: Analysis, ours: Output, theirs: Output) -> bool:
        """The curves agree to 1e-15 times the ratio of R's highest hazard to its lowest."""
        if not (analysis.delayed and len(linear := theirs.tables["linear"]["estimate"])):
            return False
        within = {FIT: 1e-15 * np.exp(min(np.ptp(linear), 700))}
        judged = (compare_table(k, t.judged_at(within), ours.tables[k], theirs.tables[k]) for k, t in curves.items())
        return all(quantity.verdict == "pass" for table in judged for quantity in table)

    description = KnownDifference(
        id="late-high-risk",
        title="R's Cox curves lose digits where rows of far higher risk enter later",
        condition="(start, stop] rows whose fitted hazards differ by a factor above a million, where the curves differ "
        "by no more than 1e-15 times that factor.",
        cause="survfit finds a risk set's sum as that of the rows yet to leave, less that of the rows yet to enter. "
        "The rounding error of the largest risk stays in the difference. tausurv's sums carry their rounding error.",
        proof="A test works out the baseline hazard of six rows to 50 digits: tausurv has 9 of them, and basehaz fewer "
        "than 7.",
    )
    return Known(description, tuple(f"{k}.{each}" for k, t in curves.items() for each in t.quantities), explains)


def _within_long_sums(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """Only likelihood ratios differ, by no more than one rounding of the log-likelihood a row."""
    most = np.finfo(float).eps * ours.tables["rows"]["n"][0] * abs(theirs.tables["fit"]["loglik_null"][0])
    for name in {"tests", "anova"} & ours.tables.keys():
        a, b = ours.tables[name], theirs.tables[name]
        slack = FIT + most * (name == "anova" or a["test"] == "likelihood_ratio")
        if not (np.array_equal(a["df"], b["df"]) and np.allclose(a["statistic"], b["statistic"], FIT, slack, True)):
            return False
        if not np.allclose(a["p_value"], chi_square_p_value(a["statistic"], a["df"]), FIT, 0, True):
            return False
    return bool(most > FIT)


LONG_SUMS = Known(
    KnownDifference(
        id="coxph-long-sums",
        title="coxph can lose the ninth digit of a small likelihood ratio on thousands of rows",
        condition="The two statistics differ by less than one rounding of the log-likelihood a row.",
        cause="The statistic is the difference of two sums that are thousands of times larger. With tied times and "
        "few distinct covariates their terms repeat, and so do the rounding errors.",
        proof="Both log-likelihoods agree. A test works out the statistic of 20,000 rows in two groups to 50 digits: "
        "tausurv is within 1e-10 of it, and coxph is not within 1e-9.",
    ),
    tuple(f"{name}.{each}" for name in ("tests", "anova") for each in ("statistic", "p_value")),
    _within_long_sums,
)

TEST_OF_NOISE = Known(
    KnownDifference(
        id="zph-without-variance",
        title="cox.zph can give a test whose variance is 0",
        condition="An effect is informed only by events that share one transformed time, as when delayed entry takes "
        "the Kaplan-Meier curve to 0 at the first event.",
        cause="The score and its variance are then both 0. cox.zph fails if rounding leaves its matrix singular, and "
        "otherwise divides noise by noise. tausurv refuses the test.",
        proof="The R script sums the test's information from coxph.detail, and finds it singular.",
    ),
    ("zph.from_noise",),
    lambda analysis, ours, theirs: not len(ours.tables["ph_test"]["term"]),
)
