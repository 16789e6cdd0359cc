"""Identities, and seeded simulation from a known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import tausurv as ts
from tausurv.sensitivity.copulas import FAMILIES, copula_of

FORMULA = "Surv(time, status) ~ sex"
TIMES = np.array([0.5, 1.0, 1.5])


def clayton_cohort(rng, n, kendall_tau):
    """Unit exponential event and censoring times that share a gamma frailty, which gives Clayton's copula."""
    theta = 2 * kendall_tau / (1 - kendall_tau)
    event, censoring = np.log1p(rng.exponential(size=(2, n)) / rng.gamma(1 / theta, size=n)) / theta
    return ts.Surv(np.minimum(event, censoring), event <= censoring)


def test_copula_graphic_recovers_the_curve_that_kaplan_meier_misses():
    surv, truth = clayton_cohort(np.random.default_rng(1), 20_000, 0.5), np.exp(-TIMES)
    right, naive = ts.copula_graphic(surv, kendall_tau=0.5).at(TIMES), ts.kaplan_meier(surv).at(TIMES)
    assert (np.abs(right["estimate"] - truth) < np.minimum(3 * right["std_err"], 0.01)).all()
    assert (naive["lower"] - truth > 0.05).all()


def test_copula_graphic_standard_error_matches_the_spread_of_samples():
    rng = np.random.default_rng(2)
    fits = pd.concat([ts.copula_graphic(clayton_cohort(rng, 500, 0.5), kendall_tau=0.5).at(1) for _ in range(400)])
    assert fits["std_err"].mean() == pytest.approx(fits["estimate"].std(), rel=0.1)


@pytest.mark.parametrize("family", FAMILIES)
def test_independence_is_kaplan_meier_and_is_approached_smoothly(lung, family):
    expected = ts.kaplan_meier(FORMULA, lung).table
    for kendall_tau, tolerance in ((0, 1e-12), (1e-9, 1e-7)):
        table = ts.copula_graphic(FORMULA, lung, kendall_tau=kendall_tau, copula=family).table
        pd.testing.assert_frame_equal(table, expected, rtol=tolerance, atol=0)


@pytest.mark.parametrize(("family", "tau"), [(f, t) for f in FAMILIES for t in (0.05, 0.7)] + [("frank", -0.4)])
def test_each_copula_has_the_kendalls_tau_asked_for(family, tau):
    copula = copula_of(family, tau)  # τ = 1 + 4 ∫ φ/φ′ for any Archimedean copula
    integral = quad(lambda p: p * np.exp(copula.log_generator(p) - copula.log_slope(p)), 0, 1)[0]
    assert 1 - 4 * integral == pytest.approx(tau, abs=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_envelope_holds_every_curve_of_its_range_and_lies_within_petersons_bounds(lung, family):
    low = 0 if family == "gumbel" else -0.95
    table = ts.sensitivity_envelope(FORMULA, lung, copula=family, kendall_tau=(low, 0.95)).table
    inner = [ts.copula_graphic(FORMULA, lung, copula=family, kendall_tau=t).estimate for t in (0.7, 0.3, low / 2)]
    bounds = ts.peterson_bounds(FORMULA, lung).table
    assert np.diff([bounds["lower"], table["lower"], *inner, table["upper"], bounds["upper"]], axis=0).min() > -1e-12


def test_strong_dependence_does_not_overflow_in_a_large_cohort():
    surv = clayton_cohort(np.random.default_rng(3), 100_000, 0.95)
    fit = ts.copula_graphic(surv, kendall_tau=0.95)
    assert np.isfinite(fit.std_err[:-1]).all()
    assert_allclose(fit.at(TIMES)["estimate"], np.exp(-TIMES), atol=0.005)


def test_the_difference_is_zero_at_the_tipping_point():
    data, formula = ts.datasets.load("pbc"), "Surv(time, status == 2) ~ trt"
    points = ts.sensitivity_envelope(formula, data, tau=3000).tipping_points
    point = points.query("estimand == 'survival' and dependent_in == 'group'").iloc[0]
    assert abs(point["difference"]) > 0.01
    first = ts.kaplan_meier(formula, data).at(3000)["estimate"][0]
    second = ts.copula_graphic(formula, data, kendall_tau=point["kendall_tau"]).at(3000)["estimate"][1]
    assert second == pytest.approx(first, abs=1e-10)


def covariate_cohort(seed, n):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, n)
    event, censoring = rng.exponential(np.exp(-1.5 * x)), rng.exponential(2 * np.exp(-1.5 * x))
    return np.minimum(event, censoring), event <= censoring, x


def test_weighting_recovers_the_curve_when_a_covariate_drives_censoring():
    time, status, x = covariate_cohort(4, 30_000)
    truth = [quad(lambda x, t=t: np.exp(-t * np.exp(1.5 * x)) / 2, -1, 1)[0] for t in TIMES]
    surv = ts.Surv(time, status)
    assert_allclose(ts.ipcw_kaplan_meier(surv, x).at(TIMES)["estimate"], truth, atol=0.01)
    assert (ts.kaplan_meier(surv).at(TIMES)["lower"] - truth > 0.015).all()
    row = ts.censoring_diagnostic(surv, x).table.iloc[0]
    assert row["lower"] < 1.5 < row["upper"]


def test_weighted_sums_by_series_equal_the_direct_ones():
    time, status, x = covariate_cohort(5, 1500)
    fit, grid = ts.ipcw_kaplan_meier(ts.Surv(time, status), x), np.sort(time[status])[:-1]
    weight = np.exp(fit.model.cumulative_hazard(fit.model.rows(), grid)) * (time[:, None] >= grid)
    failed = weight * (time[:, None] == grid)
    rate = failed.sum(axis=0) / weight.sum(axis=0)
    influence = np.cumsum((weight * rate - failed) / (weight - failed).sum(axis=0), axis=1)
    survival, table = np.cumprod(1 - rate), fit.at(grid)
    assert_allclose(table["estimate"], survival, rtol=1e-11)
    assert_allclose(table["std_err"], survival * np.sqrt((influence**2).sum(axis=0)), rtol=1e-11)


@pytest.mark.parametrize("status", ["status", "status == 2", "status - 1"])
def test_the_censoring_model_reads_new_data_as_it_read_its_own(lung, status):
    model = ts.censoring_diagnostic(f"Surv(time, {status}) ~ age", lung).model
    assert (model.rows(lung, response=True).outcome.status == (lung.status == 1)).all()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("copula_graphic", {}, "Give kendall_tau"),
        ("copula_graphic", {"kendall_tau": 1}, "at most 0.95"),
        ("copula_graphic", {"kendall_tau": -0.1, "copula": "gumbel"}, "no negative dependence"),
        ("sensitivity_envelope", {"kendall_tau": 0.5}, "must be a range"),
        ("sensitivity_envelope", {"tau": 5000}, "past the follow-up"),
    ],
)
def test_bad_options_are_refused(lung, name, options, message):
    with pytest.raises(ts.InputError, match=message):
        getattr(ts, name)(FORMULA, lung, **options)


@pytest.mark.parametrize(
    "name", ["censoring_diagnostic", "ipcw_kaplan_meier", "peterson_bounds", "copula_graphic", "sensitivity_envelope"]
)
def test_spellings_agree_and_results_print_and_pickle(lung, name):
    estimator, options = getattr(ts, name), {"kendall_tau": 0.3} if name == "copula_graphic" else {}
    fit = estimator(FORMULA, lung, **options)
    pd.testing.assert_frame_equal(estimator(ts.Surv(lung.time, lung.status), lung.sex, **options).table, fit.table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).table, fit.table)
    assert "n = 228." in repr(fit)
