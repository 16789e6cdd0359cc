"""Kaplan-Meier and Nelson-Aalen: answers derived on paper, reported inputs, and bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tausurv as ts

ALL = "Surv(time, status) ~ 1"
SIX = ts.Surv([1, 1.8, 3, 4, 4.5, 5], [1, 0, 1, 0, 1, 0])
TEN = [54, 75, 77, 84, 87, 92, 103, 105, 112, 118]


def close(actual, expected):
    assert_allclose(actual, np.array(expected, dtype=float), rtol=1e-12)


def test_smallest_product_limit():
    at = ts.kaplan_meier(SIX).at([0.5, 1, 3, 4.5, 9])
    close(at["estimate"], [1, 5 / 6, 5 / 8, 5 / 16, 5 / 16])
    close(at["std_err"][2], 5 / 8 * np.sqrt(1 / 30 + 1 / 12))
    assert at["n_risk"].tolist() == [6, 6, 4, 2, 0]


def test_smallest_cumulative_hazard():
    at = ts.nelson_aalen(SIX).at(3)
    close(at[["estimate", "std_err"]].iloc[0], [1 / 6 + 1 / 4, np.sqrt(1 / 36 + 1 / 16)])


def test_at_keeps_the_order_and_repeats_of_its_times():
    close(ts.kaplan_meier(SIX).at([3, 1, 3])["estimate"], [5 / 8, 5 / 6, 5 / 8])


def test_a_late_entrant_is_at_risk_only_after_entry():
    at = ts.kaplan_meier(ts.Surv([0, 0, 2], [2, 4, 3], [1, 0, 1])).at([1, 2, 3])
    assert at["n_risk"].tolist() == [2, 2, 2]
    close(at["estimate"], [1, 1 / 2, 1 / 4])


@pytest.mark.parametrize(
    ("name", "left", "keywords"),
    [
        ("km-fractional-weights", "time", {"weights": "w", "conf_type": "log-log"}),
        ("km-near-tied-times", "time", {}),
        ("km-zero-tail", "time", {"conf_type": "log-log"}),
        ("status-coded-1-2", "time", {}),
        ("km-entry-equals-exit", "entry, time", {}),
    ],
)
def test_reported_curves(reported_case, recwarn, name, left, keywords):
    data, expect = reported_case(name)
    fit = ts.kaplan_meier(f"Surv({left}, status) ~ 1", data, **keywords)
    at = fit.at(expect.pop("times")).rename(
        columns={"estimate": "surv", "lower": "lower_loglog", "upper": "upper_loglog"}
    )
    found = {"n_used": fit.n, "n_distinct_times": len(fit.table), "n_events": fit.table["n_event"].sum(), **at}
    for key, value in expect.items():
        close(found[key], value)
    assert any(each.category is ts.FitWarning for each in recwarn) == (name == "km-entry-equals-exit")


@pytest.mark.parametrize(("conf_type", "suffix"), [("log", ""), ("log-log", "_loglog"), ("plain", "_plain")])
def test_reported_limits(reported_case, conf_type, suffix):
    data, expect = reported_case("km-ci-type")
    fit = ts.kaplan_meier(ALL, data, **({"conf_type": conf_type} if suffix else {}))
    for side in ("lower", "upper"):
        close(fit.at(expect["times"])[side], expect[side + suffix])
    close(fit.quantile(0.5)[["lower", "upper"]].iloc[0], expect["median_ci" + suffix])


def test_reported_flat_quartiles(reported_case):
    data, expect = reported_case("km-median-flat-half")
    close(ts.kaplan_meier(ALL, data).quantile()["estimate"], expect["quartiles"])


def test_reported_tied_hazard(reported_case):
    data, expect = reported_case("nelson-aalen-ties")
    table = ts.nelson_aalen(ALL, data).table
    close(table[["time", "estimate", "std_err"]].T, [expect[key] for key in ("times", "cumhaz", "std_cumhaz")])
    close(ts.nelson_aalen(ALL, data, ties="efron").table["estimate"], expect["cumhaz_tie_corrected"])


@pytest.mark.parametrize("estimator", [ts.kaplan_meier, ts.nelson_aalen, ts.logrank, ts.rmst, ts.hazard, ts.event_rate])
def test_reported_text_status_is_refused_with_its_values(reported_case, estimator):
    with pytest.raises(ts.InputError, match=r"'alive', 'dead'.*status == "):
        estimator(ALL, reported_case("status-as-text")[0])


def test_sas_rules_apply_only_to_a_curve_that_ends_above_zero():
    censored, failed = (ts.Surv(TEN, [1] * 5 + [0] * 4 + [last]) for last in (0, 1))
    assert ts.kaplan_meier(censored).quantile(0.5)["estimate"][0] == 102.5
    assert ts.kaplan_meier(censored).at(120)["estimate"][0] == pytest.approx(0.5)
    fits = [ts.kaplan_meier(y, quantile_rule="sas", past_end="missing") for y in (censored, failed)]
    close([fit.quantile(0.5)["estimate"][0] for fit in fits], [None, 102.5])
    close([fit.at([118, 120])["estimate"] for fit in fits], [[0.5, None], [0, 0]])


@pytest.mark.parametrize("estimator", [ts.kaplan_meier, ts.nelson_aalen])
def test_whole_weights_count_as_repeated_rows(lung, estimator):
    counts = 1 + lung["age"] % 3
    weighted = estimator("Surv(time, status) ~ sex", lung, weights=counts)
    pd.testing.assert_frame_equal(
        weighted.table, estimator("Surv(time, status) ~ sex", lung.loc[lung.index.repeat(counts)]).table
    )


def test_robust_variance_of_independent_rows_is_greenwoods(lung):
    close(ts.kaplan_meier(ALL, lung, robust=True).table["std_err"], ts.kaplan_meier(ALL, lung).table["std_err"])


def test_influences_within_a_lone_cluster_cancel_exactly(lung):
    assert_array_equal(ts.nelson_aalen(ALL, lung, cluster=np.ones(len(lung))).table["std_err"], 0)


@pytest.mark.parametrize("estimator", [ts.kaplan_meier, ts.nelson_aalen, ts.logrank, ts.rmst, ts.hazard, ts.event_rate])
def test_result_is_the_same_in_both_spellings_and_after_pickling(lung, estimator):
    lung["arm"] = np.where(lung["sex"] == 1, "<b>", "a")
    lung.loc[0, "arm"] = None
    fit = estimator("Surv(time, status) ~ arm", lung)
    expected = fit.table.copy()
    pd.testing.assert_frame_equal(estimator(ts.Surv(lung["time"], lung["status"]), lung["arm"]).table, expected)
    table = fit.table
    table.iloc[0, -1] = -1.0
    lung.loc[:, "time"] = 1
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(fit)).table, expected)
    assert (fit.n, fit.n_dropped) == (227, 1)
    assert "status = 2" in repr(fit)
    assert "&lt;b&gt;" in fit._repr_html_()
    assert "Censoring is independent" in fit.assumptions[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ts.kaplan_meier(SIX, conf_type="loglog"), "conf_type must be one of"),
        (lambda: ts.kaplan_meier(SIX, conf_level=95), "conf_level must be"),
        (lambda: ts.kaplan_meier(SIX, quantile_rule="SAS"), "quantile_rule must be one of"),
        (lambda: ts.kaplan_meier(SIX, past_end="zero"), "past_end must be one of"),
        (lambda: ts.kaplan_meier(SIX, weights=[1, 1, 1, 1, 1, -1]), "cannot be negative"),
        (lambda: ts.kaplan_meier(SIX, [1, 2]), "has 2 rows"),
        (lambda: ts.kaplan_meier(SIX).at([1, np.nan]), "finite number"),
        (lambda: ts.kaplan_meier(SIX).quantile(50), "at most 1"),
        (lambda: ts.kaplan_meier(ts.Surv([1, 2, 3], [0, 1, 2])), "aalen_johansen"),
        (lambda: ts.kaplan_meier(ts.Surv([-1, 2], [1, 1])), "negative"),
        (lambda: ts.kaplan_meier(ts.Surv([], [])), "empty"),
        (lambda: ts.kaplan_meier(ts.Surv([0, 1], [2, 3], [1, 1]), robust=True), "needs id or cluster"),
        (lambda: ts.nelson_aalen(SIX, ties="exact"), "ties must be one of"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ts.InputError, match=message):
        call()
