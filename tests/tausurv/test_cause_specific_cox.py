"""Cause-specific Cox models, and the incidence that they imply."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tausurv as ts
from tausurv.models import implied_incidence

FORMULA = "Surv(time, status) ~ age + log(bili)"


@pytest.fixture(scope="module")
def pbc():
    return ts.datasets.load("pbc")


def test_each_cause_has_the_model_in_which_the_others_censor(pbc):
    fit = pickle.loads(pickle.dumps(ts.cause_specific_cox(FORMULA, pbc)))
    alone = ts.cox("Surv(time, status == 2) ~ age + log(bili)", pbc, ties="breslow")
    assert list(fit.coef.index) == ["age_1:2", "log(bili)_1:2", "age_1:3", "log(bili)_1:3"]
    assert_allclose(fit.table.query("cause == '2'")["std_err"], alone.std_err, 1e-13)
    pd.testing.assert_frame_equal(fit.model(2).ph_test().table, alone.ph_test().table)
    assert_allclose(ts.cause_specific_cox(ts.Surv(pbc["time"], pbc["status"]), pbc[["age"]]).n_events, 186)


def test_incidence_on_paper():
    """Cause 1 takes one of four at time 1, and each cause one of three at time 2."""
    d = pd.DataFrame({"time": [1, 2, 2, 3], "status": [1, 1, 2, 0], "x": 0})
    frame = ts.cause_specific_cox("Surv(time, status) ~ x", d).predict_incidence({"x": [0]}, [2, 0.5, 1])
    free = np.exp(-1 / 4)
    each = free * (1 - np.exp(-2 / 3)) / 2
    assert_allclose(frame["estimate"], [1 - free + each, 0, 1 - free, each, 0, 0], 1e-14)
    assert_allclose(frame["std_err"][2], free / 4, 1e-14)


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_incidence_and_survival_add_up_to_one(pbc, ties):
    fit = ts.cause_specific_cox(FORMULA + " + strata(sex)", pbc, ties=ties)
    hazard = sum(each.predict_cumulative_hazard(pbc, 3000)["estimate"] for each in fit.fits)
    assert_allclose(fit.predict_incidence(pbc, 3000).groupby("row")["estimate"].sum(), 1 - np.exp(-hazard), 1e-12)


def test_the_variance_from_the_coefficients_follows_their_finite_differences(pbc):
    fit, h = ts.cause_specific_cox(FORMULA, pbc, ties="efron"), 1e-6

    def incidence(beta, covariance):
        moved = [replace(each.baseline, beta=b) for each, b in zip(fit.fits, beta.reshape(2, 2), strict=True)]
        return implied_incidence.implied_incidence(moved, covariance, fit.rows(pbc[:1]), np.array([2000.0]))

    beta, known = fit.solution.estimate, np.zeros((4, 4))
    slope = np.vstack([incidence(beta + e, known)[0] - incidence(beta - e, known)[0] for e in h * np.eye(4)]) / (2 * h)
    added = incidence(beta, fit.covariance)[1] ** 2 - incidence(beta, known)[1] ** 2
    assert_allclose(added[0], (slope.T @ fit.covariance @ slope).diagonal(), 1e-6)


def test_bad_input_is_refused(pbc, monkeypatch):
    fit = ts.cause_specific_cox(FORMULA, pbc)
    monkeypatch.setattr(implied_incidence, "MAX_STEPS", 1000)
    requests = {
        "no events": lambda: ts.cause_specific_cox(FORMULA, pbc.assign(status=0)),
        "Only one cause": lambda: ts.cause_specific_cox(FORMULA, pbc[pbc["status"] != 1]),
        "no covariates": lambda: ts.cause_specific_cox("Surv(time, status) ~ 1", pbc),
        "after a subject's event": lambda: ts.cause_specific_cox(FORMULA, pbc, id="sex"),
        "overlap": lambda: ts.cause_specific_cox(FORMULA, pbc, id=pbc["id"] * (pbc["status"] > 0)),
        "cause must be": lambda: fit.model(3),
        "fewer rows": lambda: fit.predict_incidence(pbc, 100),
        "no single risk score": lambda: fit.risk_score(fit.rows()),
    }
    for message, request in requests.items():
        with pytest.raises(ts.InputError, match=message):
            request()
