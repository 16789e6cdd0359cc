"""Competing risks and multi-state curves. The suite compares them with R; these tests use other evidence."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tausurv as ts


def histories(seed, n):
    """Subjects who move between states 1 and 2 until they are censored or reach 3, entering late and with ties."""
    rng, rows = np.random.default_rng(seed), []
    for subject in range(n):
        start, state, weight = float(rng.integers(3)), int(rng.integers(1, 3)), rng.uniform(0.2, 3)
        while True:
            stop, to = start + rng.integers(1, 5), int(rng.choice([0, 3 - state, 3], p=[0.2, 0.6, 0.2]))
            rows.append((subject, start, stop, state, to, weight))
            if to in (0, 3):
                break
            start, state = stop, to
    return pd.DataFrame(rows, columns=["id", "start", "stop", "state", "to", "w"])


def test_tied_causes_match_both_of_rs_variances(reported_case):
    data, expect = reported_case("aj-tied-causes")
    for variance, key in (("aalen", "cif1_se_cmprsk"), ("jackknife", "cif1_se_survfit")):
        table = ts.aalen_johansen("Surv(time, status) ~ 1", data, variance=variance).at(expect["times"])
        assert_allclose(table["estimate"], expect["cif1"] + expect["cif2"], rtol=1e-12)
        assert_allclose(table["std_err"][:3], expect[key], rtol=1e-12)


def test_jackknife_is_the_derivative_by_each_subjects_weight():
    data = histories(1, 15)

    def fit(w):
        result = ts.multistate("Surv(start, stop, to) ~ 1", data, id="id", istate="state", weights=w)
        return pd.concat([result.at([0, 2, 5, 9]), result.time_in_state(7.5), result.cumulative_intensity([4, 9])])

    nudged = [[fit(data.w * (1 + h * (data.id == i)))["estimate"] for i in range(15)] for h in (1e-5, -1e-5)]
    influence = np.subtract(*nudged) / 2e-5
    assert_allclose(fit(data.w)["std_err"], np.sqrt((influence**2).sum(axis=0)), rtol=1e-7, atol=1e-9)


def test_jackknife_keeps_its_digits_to_the_end_of_a_large_cohort():
    rng, n = np.random.default_rng(2), 200_000
    surv = ts.Surv(rng.exponential(size=n), rng.random(n) < 0.8)
    # Equal weights change nothing, but leave rounding error in sums. With one cause the jackknife is Greenwood's.
    std_err = ts.aalen_johansen(surv, weights=np.full(n, 0.3)).std_err[0]
    greenwood = ts.kaplan_meier(surv).std_err
    assert_allclose(std_err[:-1], greenwood[:-1], rtol=1e-8)


def test_time_lost_and_restricted_mean_add_up_to_tau():
    pbc = ts.datasets.load("pbc")
    lost = ts.aalen_johansen("Surv(time, status) ~ trt", pbc).time_lost(3000)
    kept = ts.rmst("Surv(time, status > 0) ~ trt", pbc, tau=3000).table
    assert_allclose(lost.groupby("group", observed=True)["estimate"].sum().to_numpy() + kept["estimate"], 3000)


def test_one_minus_km_overstates_the_incidence():
    table = ts.aalen_johansen(ts.Surv([1, 2, 3, 4], [2, 1, 2, 1])).versus_kaplan_meier([2, 4])
    assert_allclose(table["estimate"][:2], [1 / 4, 1 / 2])
    assert_allclose(table["one_minus_km"][:2], [1 / 3, 1])
    assert_allclose(table["overstatement"][:2], [1 / 12, 1 / 2])


def test_probabilities_and_times_in_state_are_complete():
    fit = ts.multistate("Surv(start, stop, to) ~ 1", histories(3, 200), id="id", istate="state")
    assert_allclose(fit.table.groupby("time")["estimate"].sum(), 1)
    assert fit.time_in_state(10)["estimate"].sum() == pytest.approx(10 - fit.start_time)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": [0, 1.5, 0]}, "position 1 .* overlaps"),
        ({"start": [0, 2.5, 0]}, "position 1 .* gap"),
        ({"state": [1, 1, 1]}, "position 1 .* istate"),
        ({"to": [2, 1, 3]}, "position 1 .* allow '2 → 1'"),
    ],
)
def test_faulty_histories_are_refused_with_their_row(change, message):
    data = {"id": [7, 7, 8], "start": [0, 2, 0], "stop": [2, 5, 4], "state": [1, 2, 1], "to": [2, 3, 3]}
    options = {"id": "id", "istate": "state", "transitions": [(1, 2), (2, 3), (1, 3)]}
    assert ts.multistate("Surv(start, stop, to) ~ 1", data, **options).transitions["n"].tolist() == [1, 1, 1]
    with pytest.raises(ts.InputError, match=message):
        ts.multistate("Surv(start, stop, to) ~ 1", data | change, **options)


def test_gray_gives_no_test_where_a_group_was_never_at_risk():
    with pytest.warns(ts.FitWarning, match="no test for the causes '1'"):
        table = ts.gray_test(ts.Surv([1, 2, 3, 4], [2, 0, 1, 1]), ["a", "a", "b", "b"]).table
    assert table["p_value"].isna().tolist() == [True, False]


@pytest.mark.parametrize("name", ["aalen_johansen", "gray_test", "multistate"])
def test_spellings_agree_and_results_print_and_pickle(name):
    pbc, estimator = ts.datasets.load("pbc"), getattr(ts, name)
    fit = estimator("Surv(time, status) ~ trt", pbc)
    pd.testing.assert_frame_equal(estimator(ts.Surv(pbc.time, pbc.status), pbc.trt).table, fit.table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).table, fit.table)
    assert "n = 312 (106 more dropped" in repr(fit)
