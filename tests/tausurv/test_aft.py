import pickle

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from tausurv.models import aft_search

DISTS = ["exponential", "weibull", "lognormal", "loglogistic", "gengamma"]
FORMULA = "Surv(time, status) ~ age + sex"


def test_reported_generalized_gamma(reported_case):
    data, expect = reported_case("aft-gengamma")
    fit = ts.aft("Surv(time, status) ~ 1", data, dist="gengamma")
    assert [fit.coef.iloc[0], fit.scale, fit.shape] == pytest.approx([expect[k] for k in ("mu", "sigma", "Q")], 1e-4)
    assert 0 <= fit.loglik - expect["loglik"] + 1e-12 < 1e-6


def test_reported_loglogistic(reported_case):
    data, expect = reported_case("aft-loglogistic-precision")
    fit = ts.aft("Surv(time, status) ~ x + z", data, dist="loglogistic")
    found = [*fit.coef, *fit.std_err, fit.scale, fit.loglik]
    assert found == pytest.approx([*expect["coef"], *expect["se"], expect["scale"], expect["loglik"]], 1e-7)


def test_reported_zero_time(reported_case):
    with pytest.raises(ts.InputError, match="time is 0 in 1 rows"):
        ts.aft("Surv(time, status) ~ x + z", reported_case("aft-zero-time")[0], dist="lognormal")


@pytest.mark.parametrize("dist", DISTS)
def test_units_of_time_and_of_covariates_change_nothing(lung, dist):
    fit = ts.aft(FORMULA, lung, dist=dist)
    moved = lung.assign(time=lung.time * 1e7, age=lung.age + 1e9, sex=lung.sex * 1e9)
    other = ts.aft(FORMULA, moved, dist=dist)
    np.testing.assert_allclose(other.coef[1:] * [1, 1e9], fit.coef[1:], rtol=1e-10)
    np.testing.assert_allclose(other.ancillary.iloc[:, 1:], fit.ancillary.iloc[:, 1:], rtol=1e-10)
    assert other.loglik == pytest.approx(fit.loglik - fit.n_events * np.log(1e7), 1e-13)
    np.testing.assert_allclose(other.predict_mean(moved).iloc[:, 1:], fit.predict_mean().iloc[:, 1:] * 1e7, rtol=1e-10)


@pytest.mark.parametrize("dist", DISTS)
def test_predictions_agree_with_each_other(lung, dist):
    fit = pickle.loads(pickle.dumps(ts.aft(FORMULA + " + offset(ph.ecog / 5)", lung, dist=dist)))
    new = pd.DataFrame({"age": [60, np.nan, 60], "sex": 1, "ph.ecog": [0, 0, 5]})
    median = fit.predict_quantile(new, 0.5)["estimate"].to_numpy()
    assert np.isnan(median[1]) and median[2] == pytest.approx(median[0] * np.e)
    np.testing.assert_allclose(
        fit.predict_survival(new[:1], [0, median[0], 1e300])["estimate"], [1, 0.5, 0], atol=1e-14
    )
    rows = fit.rows(new)
    np.testing.assert_allclose(fit.predicted_time(rows), median[[0, 2]])
    np.testing.assert_allclose(fit.cumulative_hazard(rows, median[[0, 2]]).diagonal(), np.log(2))
    np.testing.assert_allclose(fit.risk_score(rows), -fit.predict_linear(new)["estimate"].dropna())
    assert "time_ratio" in repr(fit)


@pytest.mark.parametrize("dist", ["weibull", "lognormal", "gengamma"])
def test_large_data_reaches_the_same_maximum_from_a_part_of_its_rows(dist, monkeypatch):
    rng, n = np.random.default_rng(2), 31_000
    x = rng.normal(size=(n, 2))
    time = rng.weibull(1.5, n) * np.exp(x @ [0.3, -0.2])
    surv, weights = ts.Surv(time * rng.uniform(0, 0.1, n), time, rng.random(n) < 0.7), rng.uniform(1, 2, n)
    fit = ts.aft(surv, x, dist=dist, weights=weights)
    monkeypatch.setattr(aft_search, "_LARGE", np.inf)
    plain = ts.aft(surv, x, dist=dist, weights=weights)
    np.testing.assert_allclose(fit.table.iloc[:, 1:3], plain.table.iloc[:, 1:3], rtol=1e-9)
    assert fit.solution.start.loglik != plain.solution.start.loglik
    assert fit.loglik == pytest.approx(plain.loglik, rel=1e-13)
    np.testing.assert_allclose(fit.covariance, plain.covariance, rtol=1e-9, atol=1e-16)


def test_a_row_that_overflows_at_the_maximum_of_a_part_does_not_stop_the_fit():
    rng, n = np.random.default_rng(3), 31_000
    x = rng.normal(size=n)
    time = rng.weibull(3, n) * np.exp(x)
    x[20] = -999  # a code for a missing value, in a row that the part lacks
    fit = ts.aft(ts.Surv(time, np.ones(n)), x)
    assert fit.converged
    np.testing.assert_allclose(fit.likelihood(fit.centred.estimate).score, 0, atol=1e-5)


def test_every_spelling_of_censoring_gives_one_fit(lung):
    time, event, x = lung.time.to_numpy(float), (lung.status == 2).to_numpy(), lung[["age"]]
    right, left = ts.aft(ts.Surv(time, event), x), ts.aft('Surv(time, status, type = "left") ~ age', lung)
    for fit, surv in [
        (right, ts.Surv(time, np.where(event, time, np.inf), type="interval2")),
        (right, ts.Surv(time, np.full_like(time, np.nan), event * 1, type="interval")),
        (right, ts.Surv(0 * time, time, event, type="counting")),
        (left, ts.Surv(time, event, type="left")),
        (left, ts.Surv(np.where(event, time, np.nan), time, type="interval2")),
        (left, ts.Surv(np.where(event, time, 0), time, type="interval2")),
        (left, ts.Surv(time, time, 2 - event, type="interval")),
    ]:
        pd.testing.assert_frame_equal(ts.aft(surv, x).table, fit.table, rtol=1e-12)
    assert left.loglik != right.loglik


def test_a_fit_keeps_none_of_the_users_arrays():
    time, x, weights = np.arange(1.0, 7), np.array([[0, 1], [1, 3], [0, 2], [1, 1], [2, 2], [1, 0.0]]), np.ones(6)
    fit = ts.aft(ts.Surv(time), x, weights=weights)
    before = fit.residuals(weighted=True)
    time[:], x[:], weights[:] = 9, 9, 9
    pd.testing.assert_series_equal(fit.residuals(weighted=True), before)


@pytest.mark.parametrize("estimator", ["kaplan_meier", "nelson_aalen", "logrank", "aalen_johansen", "cox"])
@pytest.mark.parametrize("response", ['Surv(time, status, type = "left")', 'Surv(time, time + 1, type = "interval2")'])
def test_other_estimators_refuse_left_and_interval_censoring(lung, estimator, response):
    with pytest.raises(ts.InputError, match="needs right-censored times"):
        getattr(ts, estimator)(response + " ~ sex", lung)


def test_a_left_censored_fit_predicts_but_gives_no_response_to_score(lung):
    fit = ts.aft('Surv(time, status, type = "left") ~ sex', lung)
    assert len(fit.predict_mean(lung)) == len(lung)
    for newdata in (None, lung):
        with pytest.raises(ts.InputError, match="right-censored"):
            fit.rows(newdata, response=True)


def test_nested_models(lung):
    large, small = ts.aft(FORMULA, lung, dist="gengamma"), ts.aft("Surv(time, status) ~ age", lung)
    test = small.anova(large).iloc[0]
    assert (test["statistic"], test["df"]) == (2 * (large.loglik - small.loglik), 2)
    assert large.family_tests["loglik"][0] == pytest.approx(ts.aft(FORMULA, lung).loglik)
    for other, message in [
        (ts.aft(FORMULA, lung, dist="loglogistic"), "not nested"),
        (ts.aft("Surv(time, status) ~ sex + I(age^2)", lung), "not nested"),
        (ts.aft(FORMULA + " + wt.loss", lung), "different rows"),
        (ts.aft(FORMULA, lung, weights="sex"), "share their response"),
        (ts.aft(FORMULA, lung, robust=True), "independent rows"),
        (ts.cox(FORMULA, lung), "only against another"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            small.anova(other)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, 0 * status) ~ age", {}, "no events"),
        ('Surv(time, 0 * status, type = "left") ~ age', {}, "Every time is left-censored"),
        ("Surv(time - 5, status) ~ age", {}, "time is 0"),
        ("Surv(time - 10, time, status) ~ age", {}, "entry time is negative"),
        ("Surv(time, status) ~ I(1 / ph.ecog)", {}, "infinite values"),
        ("Surv(time, status) ~ I(age * 1e200)", {}, "Rescale"),
        ("Surv(time, status) ~ 0", {}, "neither an intercept"),
        ("Surv(time, status) ~ strata(sex)", {}, "does not take strata"),
        ('Surv(time, status, type = "middle") ~ 1', {}, "must be one of"),
        ("Surv(time, status, type = sex) ~ 1", {}, "word in quotes"),
        ('Surv(time, type = "interval2") ~ 1', {}, r"Surv\(time, time2"),
        ('Surv(time, time, age, type = "interval") ~ 1', {}, "must be 0"),
        ("Surv(time / 2, time, status) ~ 1", {"robust": True}, "needs cluster"),
        (FORMULA, {"cluster": np.ones(228)}, "more than one cluster"),
        (FORMULA, {"weights": "wt.loss"}, "cannot be negative"),
        (FORMULA, {"weights": "ph.ecog"}, "must be positive"),
        (FORMULA, {"dist": "gamma"}, "must be one of"),
    ],
)
def test_bad_input_is_refused(lung, formula, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.aft(formula, lung, **options)


def test_bad_predictions_are_refused(lung):
    fit = ts.aft("Surv(time, status) ~ factor(sex)", lung)
    for call, message in [
        (lambda: fit.predict_mean(pd.DataFrame({"sex": [3]})), "did not see"),
        (lambda: fit.predict_quantile(lung, [0.5, 1]), "below 1"),
        (lambda: fit.predict_survival(lung, -1), "at least 0"),
        (lambda: fit.predict_survival(lung), "Give the times"),
    ]:
        with pytest.raises(ts.InputError, match=message):
            call()


@pytest.mark.parametrize("dist", DISTS[1:])
@pytest.mark.parametrize(("time", "x"), [([5], None), ([5, 5, 5], None), ([1, 2, 4], [[0, 1], [1, 0], [3, 3]])])
def test_a_perfect_fit_has_no_maximum_and_says_so(dist, time, x):
    with pytest.warns(ts.FitWarning, match="did not converge"):
        assert not ts.aft(ts.Surv(time), x, dist=dist).converged


def test_a_shape_that_runs_away_is_reported():
    with pytest.warns(ts.FitWarning, match="shape Q runs off"):
        fit = ts.aft(ts.Surv(np.linspace(0.1, 1, 12) ** 0.5), dist="gengamma")
    assert "did not converge" in repr(fit)


@pytest.mark.parametrize("dist", DISTS)
def test_a_group_without_events_is_named_and_leaves_the_rest_right(lung, dist):
    data = lung.assign(safe=(lung.status == 1) & (lung.age > 65))
    with pytest.warns(ts.FitWarning, match="of 'safeTRUE' may be infinite"):
        fit = ts.aft(FORMULA + " + safe", data, dist=dist)
    np.testing.assert_allclose(fit.coef[:3], ts.aft(FORMULA, data[~data.safe], dist=dist).coef, rtol=1e-7)


def test_the_higher_of_two_peaks_is_found_with_delayed_entry(monkeypatch):
    start, time = (
        [0.01, 0.32, 0.69, 0.01, 0.39, 0.04, 0.32, 1.88, 0.69],
        [1.88, 0.41, 0.85, 0.09, 4.34, 0.35, 0.34, 2.72, 1.13],
    )
    data = {"start": start, "time": time, "status": [1] * 9, "x": [1, 2, 1.34, 1.3, 0.85, 1.65, 1.58, 1.65, 0.99]}
    fit = ts.aft("Surv(start, time, status) ~ x", data, dist="loglogistic")
    monkeypatch.setattr(aft_search, "_REACHES", np.empty(0))
    first = ts.aft("Surv(start, time, status) ~ x", data, dist="loglogistic")
    assert first.converged
    assert fit.loglik > first.loglik + 0.3


def test_a_peak_below_a_ridge_is_kept_and_reported_with_delayed_entry():
    data = {"start": [2, 0, 2], "time": [3, 2, 3], "status": [1, 1, 0], "x": [-1.48, -0.43, 0.17]}
    with pytest.warns(ts.FitWarning, match="higher as a coefficient runs off"):
        assert ts.aft("Surv(start, time, status) ~ x", data, dist="loglogistic").converged


def test_a_local_maximum_below_the_edge_of_the_family_is_kept_and_reported():
    """As Q goes to infinity the family tends to the power law F(t) = (t / end)ᵃ, whose maximum has a closed form."""
    time = np.array([2, 3, 8, 38, 42, 42, 44, 51, 64, 84, 91, 124])
    with pytest.warns(ts.FitWarning, match="local maximum"):
        fit = ts.aft(ts.Surv(time), dist="gengamma")
    power = 1 / np.log(time.max() / time).mean()
    assert np.log(power / time).sum() - len(time) > fit.loglik
    assert abs(fit.shape) < 5 and "local maximum" in repr(fit)


@pytest.mark.parametrize(("dist", "limit"), [("weibull", 0), ("lognormal", 0), ("gengamma", 0), ("exponential", None)])
def test_the_hazard_at_time_0_is_its_limit(lung, dist, limit):
    hazard = ts.aft("Surv(time, status) ~ age", lung, dist=dist).predict_hazard(lung[:1], [0, 100])["estimate"]
    assert hazard[0] == pytest.approx(hazard[1] if limit is None else limit)
    assert ts.aft("Surv(time^3, status) ~ age", lung).predict_hazard(lung[:1], 0)["estimate"][0] == np.inf
