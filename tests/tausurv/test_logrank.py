import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tausurv as ts

FOUR = ts.Surv([1, 2, 3, 4], [1, 1, 1, 0])
ARMS = ["a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("keywords", "weight"),
    [
        ({}, [1, 1, 1]),
        ({"rho": 1}, [1, 3 / 4, 1 / 2]),
        ({"gamma": 1}, [0, 1 / 4, 1 / 2]),
        ({"weighting": "gehan-breslow"}, [4, 3, 2]),
        ({"weighting": "tarone-ware"}, np.sqrt([4, 3, 2])),
        ({"weighting": "peto-peto"}, [4 / 5, 3 / 5, 2 / 5]),
        ({"weighting": "modified-peto-peto"}, [16 / 25, 9 / 20, 4 / 15]),
    ],
)
def test_statistic_on_paper(keywords, weight):
    # Arm a is 1/2, 1/3 and 1/2 of those at risk, and has the first and third events.
    score, variance = np.dot(weight, [1 / 2, -1 / 3, 1 / 2]), np.dot(np.square(weight), [1 / 4, 2 / 9, 1 / 4])
    test = ts.logrank(FOUR, ARMS, **keywords)
    assert (test.statistic, test.df) == (pytest.approx(score**2 / variance, rel=1e-13), 1)


def test_reported_stratified_test(reported_case):
    data, expect = reported_case("logrank-stratified")
    for test in (
        ts.logrank("Surv(time, status) ~ arm + strata(site)", data),
        ts.logrank(ts.Surv(data["time"], data["status"]), data["arm"], strata=data["site"]),
    ):
        found = {"chisq": test.statistic, "df": test.df, "p_value": test.p_value, **test.table}
        for key, value in expect.items():
            assert_allclose(found[key], value, rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.logrank(FOUR), "two groups or more"),
        (lambda: ts.logrank(ts.Surv([1, 2], [0, 0]), ["a", "b"]), "no events"),
        (lambda: ts.logrank(FOUR, ARMS, strata=ARMS), "cannot be compared"),
        (lambda: ts.logrank(FOUR, ARMS, weighting="wilcoxon"), "gehan-breslow"),
        (lambda: ts.logrank(FOUR, ARMS, weighting="peto-peto", rho=1), "cannot be combined"),
        (lambda: ts.logrank(FOUR, ARMS, gamma=-1), "at least 0"),
        (lambda: ts.logrank(ts.Surv([0, 1], [2, 3], [1, 1]), ["a", "b"]), "use cox"),
        (lambda: ts.logrank(ts.Surv(np.ones(1001)), np.arange(1001)), "continuous"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ts.InputError, match=message):
        call()


def test_a_million_rows_lose_no_digits_to_cancellation():
    draw, n = np.random.default_rng(0), 10**6
    slot, event, first = draw.integers(0, 20_000, n), draw.random(n) < 0.67, draw.random(n) < 0.5
    at_risk, own = (np.bincount(slot, weights)[::-1].cumsum()[::-1] for weights in (None, first))
    expected = math.fsum(np.bincount(slot, event) * own / at_risk)
    assert ts.logrank(ts.Surv(slot, event), first).expected[1] == pytest.approx(expected, rel=1e-15, abs=0)
