"""The restricted mean, the smoothed hazard, event rates and the mean count: on paper, and against a known truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tausurv as ts
from tausurv.curves.areas import Areas

SIX = ts.Surv([1, 1.8, 3, 4, 4.5, 5], [1, 0, 1, 0, 1, 0])
VISITS = ts.Surv([0, 1, 2, 0, 0], [1, 2, 4, 3, 1.5], [1, 1, 0, 1, 0])
SUBJECTS = [1, 1, 1, 2, 3]


def test_restricted_mean_on_paper():
    table = ts.rmst(SIX, tau=[0.5, 4]).table
    assert_allclose(table["estimate"], [0.5, 1 + 2 * 5 / 6 + 5 / 8])
    assert_allclose(table["std_err"] ** 2, [0, (2 * 5 / 6 + 5 / 8) ** 2 / 30 + (5 / 8) ** 2 / 12])


def test_without_censoring_the_restricted_mean_is_the_mean_discounted_life():
    time = np.random.default_rng(1).exponential(5, 50)
    worth = 0.8 * (1 - np.exp(-0.03 * np.minimum(time, 6))) / 0.03
    row = ts.rmst(ts.Surv(time), tau=6, discount=0.03, value=0.8).table.iloc[0]
    assert_allclose(row[["estimate", "std_err"]], [worth.mean(), worth.std() / np.sqrt(50)], rtol=1e-12)


def test_paired_rows_give_the_standard_error_of_paired_differences():
    rng = np.random.default_rng(2)
    time = rng.exponential(5, 40) + rng.exponential(1, (2, 40))
    fit = ts.rmst(ts.Surv(time.ravel()), np.repeat([0, 1], 40), tau=6, cluster=np.tile(np.arange(40), 2))
    gain = np.diff(np.minimum(time, 6), axis=0)
    assert_allclose(fit.contrasts[["estimate", "std_err"]].iloc[0], [gain.mean(), gain.std() / np.sqrt(40)], rtol=1e-11)


def test_the_scale_of_fractional_weights_changes_nothing(lung):
    a, b = (ts.rmst("Surv(time, status) ~ sex", lung, tau=365, weights=lung["age"] / k) for k in (7, 700))
    pd.testing.assert_frame_equal(a.contrasts, b.contrasts, rtol=1e-11)


def test_tau_may_pass_only_a_curve_that_has_reached_zero():
    y, arms = ts.Surv([1, 2, 1, 6], [1, 1, 1, 0]), ["a", "a", "b", "b"]
    assert_allclose(ts.rmst(y, arms).table[["tau", "estimate"]], [[6, 1.5], [6, 3.5]])
    with pytest.raises(ts.InputError, match=r"group 'b'.*at most 6"):
        ts.rmst(y, arms, tau=6.1)


def test_there_is_no_test_before_the_first_event():
    fit = ts.rmst(ts.Surv([0.1, 0.2, 9, 0.7, 9], [0, 0, 1, 0, 1]), [0, 0, 0, 1, 1], tau=0.9, discount=0.1)
    assert fit.contrasts["p_value"].isna().all()


def test_areas_of_several_curves():
    counts = ts.kaplan_meier(ts.Surv([1, 3, 1, 3]), [0, 0, 1, 1]).counts
    area = Areas(counts, np.array([4.0, 0.5, 3])).area(np.array([1.0, 2, 0, 4]))
    assert_allclose(area, [[5, 0.5, 3], [5, 0.5, 1]])


def test_hazard_on_paper():
    # The kernel gives the events at 3 and 4.5 the weights 3/4 and 0, and 4 are at risk at 3.
    at = ts.hazard(SIX, bandwidth=1.5).at([3, 6])
    assert_allclose(at[["estimate", "std_err"]], [[0.75 / 1.5 / 4] * 2, [np.nan] * 2])


def test_boundary_kernels_keep_a_linear_hazard_straight():
    share = (np.arange(20_000) + 0.5) / 20_000
    time = np.sqrt(1 - 2 * np.log(share)) - 1  # the quantiles of h(t) = 1 + t
    y = ts.Surv(np.minimum(time, 1), time < 1)
    table = ts.hazard(y, bandwidth=0.3).table
    assert_allclose(table["estimate"], 1 + table["time"], rtol=0.005)
    assert ts.hazard(y, bandwidth=0.3, boundary="none").table["estimate"][0] < 0.6


def test_default_hazard_is_near_the_truth_and_its_band_covers_it():
    rng, times = np.random.default_rng(3), np.array([0.3, 0.6, 1.0])
    draws = []
    for _ in range(150):
        time, end = rng.weibull(2, 400), rng.uniform(0, 3, 400)
        draws.append(ts.hazard(ts.Surv(np.minimum(time, end), time < end)).at(times))
    draws = pd.concat(draws)
    assert_allclose(draws.groupby("time")["estimate"].mean(), 2 * times, rtol=0.04)
    assert 0.92 < ((draws["lower"] < 2 * draws["time"]) & (2 * draws["time"] < draws["upper"])).mean() < 0.98


def test_default_bandwidth_smooths_over_rounded_times():
    time = np.ceil(np.random.default_rng(4).exponential(5, 100_000))
    estimate = ts.hazard(ts.Surv(time), max_time=15).at(np.linspace(4, 6, 21))["estimate"]
    assert_allclose(estimate, 0.2, rtol=0.1)


def test_hazard_does_not_depend_on_the_order_of_rows(lung):
    a, b = (ts.hazard("Surv(time, status) ~ sex", rows).table for rows in (lung, lung[::-1]))
    pd.testing.assert_frame_equal(a, b, check_exact=True)


def test_hazard_stops_at_the_end_of_follow_up():
    with pytest.warns(ts.FitWarning, match="ends at 5"):
        assert ts.hazard(SIX, max_time=9).table["time"].max() == 5


def test_rates_on_paper():
    table = ts.event_rate(SIX, breaks=[1, 3], per=100).table
    expected = [[0, 1, 6, 1, 6], [1, 3, 5, 1, 8.8], [3, np.inf, 3, 1, 4.5]]
    assert_allclose(table[["start", "stop", "n", "n_event", "person_time"]], expected)
    # One event or more has the probability 1 − exp(−m).
    assert_allclose(table[["estimate", "lower"]].iloc[0], [100 / 6, -100 * np.log(0.975) / 6])


def test_rate_without_events_or_without_time():
    table = ts.event_rate(ts.Surv([2, 3], [0, 0]), breaks=[0, 5, 9]).table
    assert_allclose(table[["estimate", "lower", "upper"]], [[0, 0, -np.log(0.025) / 5], [np.nan] * 3])


def test_an_event_that_passes_a_break_by_rounding_belongs_before_it():
    assert ts.event_rate(ts.Surv([0.1 + 0.2, 1], [1, 0]), breaks=[0.3]).table["n_event"].tolist() == [1, 0]


def test_mean_count_on_paper():
    at = ts.mean_cumulative(VISITS, id=SUBJECTS).at([1, 2, 3])
    assert_allclose(at["estimate"], [1 / 3, 5 / 6, 4 / 3])
    influence = np.cumsum([[2 / 9, -1 / 9, -1 / 9], [1 / 4, -1 / 4, 0], [-1 / 4, 1 / 4, 0]], axis=0)
    assert_allclose(at["std_err"], np.linalg.norm(influence, axis=1))
    assert at["n_censor"].tolist() == [0, 1, 0]


def test_mean_count_keeps_every_event_in_every_group():
    cgd = ts.datasets.load("cgd")
    table = ts.mean_cumulative("Surv(tstart, tstop, status) ~ treat", cgd, id="id").table
    assert table.groupby("group", observed=True)["n_event"].sum().tolist() == [56, 20]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.rmst(SIX, tau=-1), "at least 0"),
        (lambda: ts.rmst(SIX, tau="5"), "finite number"),
        (lambda: ts.rmst(SIX, discount=-0.03), "discount must be"),
        (lambda: ts.rmst(SIX, tau=5, weights=[1, 1, 1, 1, 0, 0]), "ends at 4 "),
        (lambda: ts.rmst(SIX, tau=np.linspace(0, 5, 1001), robust=True), "at most 1,000"),
        (lambda: ts.rmst(ts.Surv([-1, 0], [2, 3], [1, 1])), "Shift the times"),
        (lambda: ts.hazard(SIX, bandwidth=0), "above 0"),
        (lambda: ts.hazard(SIX, points=10**9), "points"),
        (lambda: ts.hazard(SIX, boundary="right"), "boundary must be"),
        (lambda: ts.hazard(SIX, min_time=6), "no range"),
        (lambda: ts.event_rate(SIX, breaks=[2, 1]), "must increase"),
        (lambda: ts.event_rate(SIX, per=0), "per must be"),
        (lambda: ts.event_rate(SIX, weights=np.full(6, 0.5)), "whole numbers"),
        (lambda: ts.event_rate(SIX, np.arange(6), breaks=np.arange(200_000)), "over the limit"),
        (lambda: ts.mean_cumulative(VISITS), "needs id"),
        (lambda: ts.mean_cumulative(VISITS, id=SUBJECTS, conf_type="logit"), "conf_type must be"),
        (lambda: ts.mean_cumulative(VISITS, [0, 0, 0, 1, 1], id=[1, 1, 1, 1, 3]), "overlap"),
        (lambda: ts.mean_cumulative(SIX, id=[1, 1, 2, 2, 3, 3]), "3 rows overlap"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ts.InputError, match=message):
        call()
