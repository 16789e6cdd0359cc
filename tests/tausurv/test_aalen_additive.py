import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tausurv as ts

FORMULA = "Surv(time, status) ~ age + sex + ph.ecog"


def test_six_subjects_on_paper():
    """With one 0/1 covariate, dB is the reference group's Nelson-Aalen step and the difference of the groups' steps."""
    fit = ts.aalen_additive(ts.Surv([1, 2, 2, 3, 4, 5], [1, 1, 1, 0, 1, 1]), [0, 1, 0, 1, 0, 1], nmin=1)
    assert_array_equal(fit.time, [1, 2, 4])
    assert fit.horizon == 5
    assert_allclose(fit.increments, [[1 / 3, -1 / 3], [1 / 2, 1 / 3 - 1 / 2], [1, -1]])
    at = fit.at([0.5, 2, 5])
    assert_allclose(at["estimate"], [0, 5 / 6, np.nan, 0, -1 / 2, np.nan])
    assert_allclose(at["std_err"] ** 2, [0, 1 / 9 + 1 / 4, np.nan, 0, 1 / 9 + 1 / 9 + 1 / 4, np.nan])
    # The weights n₀n₁ / (n₀ + n₁) make this the log-rank numerator: −1/2, 2/5, −3/5 and −1/2.
    assert fit.statistic == pytest.approx(1.2**2 / (0.25 + 0.16 + 0.36 + 0.25))
    treated = fit.predict_cumulative_hazard([1], [1, 2])
    assert_allclose(treated[["estimate", "std_err"]], [[0, 0], [1 / 3, 1 / 3]], atol=1e-15)


def test_increments_are_weighted_least_squares_with_delayed_entry():
    rng = np.random.default_rng(1)
    x, weights, start = rng.normal(size=(80, 3)), rng.uniform(0.5, 2, 80), rng.integers(0, 3, 80)
    stop, event = start + rng.integers(1, 9, 80), rng.random(80) < 0.7
    x[np.argmax(start - stop), 0] = 1e7  # it leaves first, and must take its rounding error with it
    fit = ts.aalen_additive(ts.Surv(start, stop, event), x, weights=weights)
    assert len(fit.time) > 5
    for time, increment in zip(fit.time, fit.increments, strict=True):
        root = np.sqrt(weights) * ((start < time) & (time <= stop))
        design = np.column_stack([np.ones(80), x]) * root[:, None]
        assert_allclose(increment, np.linalg.lstsq(design, root * event * (stop == time))[0], atol=1e-9)


def test_predicted_time_is_the_first_crossing_of_a_path_that_also_falls(lung):
    fit = ts.aalen_additive(FORMULA, lung)
    rows = fit.rows()
    paths = fit.cumulative_hazard(rows, fit.time)
    assert (np.diff(paths) < 0).any()
    for prob in (0.02, 0.5, 0.9):
        reached = paths >= -np.log1p(-prob)
        expected = np.where(reached.any(axis=1), fit.time[reached.argmax(axis=1)], np.nan)
        assert_array_equal(fit.predicted_time(rows, prob), expected)
    assert np.isnan(expected).any()


def test_risk_score_does_not_depend_on_the_coding(lung):
    fits = [
        ts.aalen_additive(f"Surv(time, status) ~ {x}", lung) for x in ("age + sex", "I(age - 9 * sex) + I(3 - sex)")
    ]
    first, second = (fit.risk_score(fit.rows()) for fit in fits)
    assert_allclose(first, second, rtol=1e-10)
    assert ts.concordance(ts.Surv(lung["time"], lung["status"]), risk=first).estimate > 0.58


def test_predictions_keep_the_place_of_incomplete_rows_and_stop_at_the_horizon(lung):
    fit = pickle.loads(pickle.dumps(ts.aalen_additive(FORMULA, lung)))
    new = pd.DataFrame({"age": [60, np.nan], "sex": 1, "ph.ecog": 1})
    survival = fit.predict_survival(new, [365, fit.horizon])
    assert survival["estimate"].isna().tolist() == [False, True, True, True]
    assert np.isfinite(fit.cumulative_hazard(fit.rows(new), np.array([fit.horizon]))).all()
    assert "136 of 138 event times" in repr(fit)


def test_a_function_that_is_zero_throughout_has_no_test():
    time, group = np.arange(1.0, 21), np.arange(20) % 2
    fit = ts.aalen_additive(ts.Surv(time, group), group)
    assert not fit.increments[:, 0].any()
    assert fit.tests["p_value"].isna().tolist() == [True, False]


def test_singular_early_times_are_left_out_with_a_warning():
    data = ts.datasets.load("ovarian").assign(entry=lambda d: 200 * (d["rx"] == 2))
    with pytest.warns(ts.FitWarning, match="At 3 of the event times, first at 59"):
        fit = ts.aalen_additive("Surv(entry, futime, fustat) ~ age + rx", data)
    assert fit.time[0] == 268


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(time, status > 2) ~ age", {}, "no events"),
        ("Surv(time, status) ~ 1", {}, "nelson_aalen"),
        ("Surv(time, status) ~ age + I(2 * age)", {}, r"2 \* age.*Drop it"),
        ("Surv(time, status) ~ age + I(0 * age + 0.1)", {}, "is constant"),
        ("Surv(time, status) ~ I(age * 1e200)", {}, "Rescale"),
        ("Surv(time, status) ~ age + strata(sex)", {}, "strata"),
        ("Surv(time, time < 12) ~ poly(age, 6)", {}, "too few"),
        (FORMULA, {"nmin": 500}, "lower nmin"),
        (FORMULA, {"weights": np.arange(228.0)}, "positive"),
        (FORMULA, {"test": "wald"}, "nrisk"),
    ],
)
def test_bad_input_is_refused(lung, formula, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.aalen_additive(formula, lung, **options)
