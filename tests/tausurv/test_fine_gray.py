import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tausurv as ts

FORMULA = "Surv(time, status) ~ age + log(bili) + sex"


@pytest.fixture
def pbc():
    return ts.datasets.load("pbc")


def test_reported_ties_give_crrs_answer(reported_case):
    data, expect = reported_case("fine-gray-crr-vs-finegray")
    fit = ts.fine_gray("Surv(time, status) ~ x + z", data)
    assert_allclose(fit.coef, expect["coef_crr"], rtol=1e-9)
    assert_allclose(fit.std_err, expect["se_crr"], rtol=1e-9)


def test_four_subjects_on_paper():
    """A competing event at 1 and a censoring at 2 leave the first subject the weight 2/3 at times 3 and 4.

    With r = exp(β), the likelihood is r / (5r/3 + 1) × 1 / (2r/3 + 1), which is highest at r² = 9/10.
    """
    fit = ts.fine_gray(ts.Surv([1, 2, 3, 4], [2, 0, 1, 1]), [1, 0, 1, 0])
    start, score, information = fit.solution.start, 1 - 5 / 8 - 2 / 5, 15 / 64 + 6 / 25
    assert_allclose([start.loglik, start.score[0], start.information[0, 0]], [np.log(9 / 40), score, information])
    r = np.exp(score / information)
    assert fit.likelihood(np.log([r])).loglik == pytest.approx(np.log(r / (5 * r / 3 + 1) / (2 * r / 3 + 1)))
    r = np.sqrt(0.9)
    assert fit.coef.iloc[0] == pytest.approx(np.log(r), rel=1e-12)
    hazard = np.cumsum([0, 1 / (5 * r / 3 + 1), 1 / (2 * r / 3 + 1)])
    assert_allclose(fit.predict_incidence([1], [2, 3, 4])["estimate"], 1 - np.exp(-r * hazard))


@pytest.mark.parametrize("cengroup", [None, "edema"])
def test_score_and_information_match_finite_differences(pbc, cengroup):
    likelihood = ts.fine_gray(FORMULA, pbc.assign(time=pbc["time"] // 200), cengroup=cengroup).likelihood
    beta, h = np.array([-0.03, 0.4, 0.2]), 1e-6
    point, pairs = likelihood(beta), [(likelihood(beta + e), likelihood(beta - e)) for e in h * np.eye(3)]
    assert_allclose(point.score, [(up.loglik - down.loglik) / (2 * h) for up, down in pairs], rtol=1e-6)
    assert_allclose(point.information, [(down.score - up.score) / (2 * h) for up, down in pairs], rtol=1e-6)


def test_without_competing_events_it_is_a_robust_breslow_cox_model(lung):
    formula = "Surv(time, status == 2) ~ age + sex"
    fit, cox = ts.fine_gray(formula, lung), ts.cox(formula, lung, ties="breslow", robust=True)
    assert_allclose(fit.coef, cox.coef, rtol=1e-10)
    assert_allclose(fit.vcov, cox.vcov, rtol=1e-10)


def test_identical_censoring_groups_change_nothing_except_in_crrs_variance(pbc):
    twice = pd.concat([pbc.assign(copy=1), pbc.assign(copy=2)])
    pooled = ts.fine_gray(FORMULA, twice)
    full, crr = (ts.fine_gray(FORMULA, twice, cengroup="copy", variance=v) for v in ("full", "crr"))
    assert_allclose(full.vcov, pooled.vcov, rtol=1e-11)
    assert_allclose(crr.coef, pooled.coef, rtol=1e-11)
    assert not np.allclose(crr.std_err, pooled.std_err, rtol=1e-5, atol=0)


def test_standard_errors_of_incidence_match_the_jackknife():
    rng, n = np.random.default_rng(3), 400
    x, time, status = rng.normal(size=n), rng.exponential(size=n), rng.integers(0, 3, n)

    def predict(rows, **options):
        return ts.fine_gray(ts.Surv(time[rows], status[rows]), x[rows]).predict_incidence([0.7], [0.5, 1.5], **options)

    left_out = [predict(np.arange(n) != i, intervals=False)["estimate"] for i in range(n)]
    assert_allclose(predict(np.arange(n))["std_err"], np.std(left_out, axis=0) * np.sqrt(n - 1), rtol=0.03)


def test_residuals_and_new_data(pbc):
    fit = pickle.loads(pickle.dumps(ts.fine_gray(FORMULA, pbc, cause=2, cengroup=pbc["trt"].to_numpy())))
    assert (fit.n, fit.n_dropped) == (312, 106)
    dfbeta = fit.residuals("dfbeta")
    assert_allclose(dfbeta.T @ dfbeta, fit.vcov)
    assert_allclose(fit.residuals().sum(), 0, atol=1e-9)
    new = pd.DataFrame({"age": [50, np.nan], "bili": np.e, "sex": "f"})
    assert_allclose(fit.predict_linear(new)["estimate"], [50 * fit.coef["age"] + fit.coef["log(bili)"], np.nan])
    with pytest.raises(ts.InputError, match="other"):
        fit.predict_incidence(new.assign(sex="other"), [1000])


def test_a_group_without_events_warns(pbc):
    with pytest.warns(ts.FitWarning, match="may be infinite"):
        ts.fine_gray("Surv(time, status) ~ age + I(status == 2)", pbc)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (FORMULA, {"cause": 3}, "one of '1', '2'"),
        (FORMULA, {"cause": 0}, "no events of cause '0'"),
        (FORMULA, {"variance": "model"}, "crr"),
        ("Surv(time, 0 * status) ~ age", {}, "Every row is censored"),
        ("Surv(time, status) ~ 1", {}, "aalen_johansen"),
        ("Surv(time, status) ~ age + I(2 * age)", {}, r"2 \* age.*Drop it"),
        ("Surv(time, status) ~ I(age * 1e200)", {}, "Rescale"),
        ("Surv(time / 2, time, status) ~ age", {}, "delayed entry"),
    ],
)
def test_bad_input_is_refused(pbc, formula, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.fine_gray(formula, pbc, **options)
