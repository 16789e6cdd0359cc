"""The proofs behind the scores' differences from R, and the options that their plans refuse."""

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from parity.api import analysis_of
from parity.method import method_named
from tausurv.data.columns import Table

FORMULA = "Surv(time, status) ~ x"


def in_r(live_r, code, data):
    table = Table(data)
    return live_r.evaluate(f"list(t = list(x = {{{code}}}))", {name: table[name] for name in table.names}).tables["t"][
        "x"
    ]


@pytest.mark.live
def test_rs_brier_score_jumps_at_a_midway_time_and_comes_back(live_r):
    data = pd.DataFrame({"time": [1, 2, 3, 4, 5], "status": [1, 0, 1, 1, 1], "x": [1, 0, 0, 2, 1]})
    code = f"newdata <- d; brier(coxph({FORMULA}, d, control = cox_control), 2.5 + c(0, 1e-9), newdata = newdata)$brier"
    ours, theirs = ts.brier(ts.cox(FORMULA, data), [2.5, 2.5 + 1e-9]).score, in_r(live_r, code, data)
    assert ours[0] == ours[1] == pytest.approx(theirs[1], 1e-9)
    assert abs(theirs[0] - theirs[1]) > 1e-3


@pytest.mark.live
def test_rs_brier_score_of_close_times_depends_on_their_unit(live_r):
    time = np.array([1, 1, 2, 2.002, 3, 4]) * 1e-5
    data = pd.DataFrame({"time": time, "status": [1, 0, 1, 1, 0, 1], "x": [1, 0, 0, 2, 1, 0.5]})
    code = f"newdata <- d; brier(coxph({FORMULA}, d, control = cox_control), d$time[5], newdata = newdata)$brier"
    small, large = (in_r(live_r, code, data.assign(time=data.time * unit))[0] for unit in (1, 1e5))
    assert ts.brier(ts.cox(FORMULA, data), time[4]).estimate == pytest.approx(large, 1e-9)
    assert abs(small - large) > 1e-4


@pytest.mark.live
def test_an_event_of_weight_zero_moves_rs_uno_concordance(live_r):
    data = pd.DataFrame({"time": range(1, 8), "status": [1, 0, 1, 0, 1, 1, 1], "x": [0, 3, 6, 1, 5, 2, 4], "w": 1.0})
    call = f"concordance({FORMULA}, {{}}, weights = w, timewt = 'n/G2', reverse = TRUE)$concordance"
    data.loc[4, "w"] = 0
    plain, dropped = in_r(live_r, f"c({call.format('d')}, {call.format('d[d$w > 0, ]')})", data)
    ours = ts.concordance("Surv(time, status) ~ 1", data, risk="x", weights="w", weighting="uno")
    assert ours.estimate == pytest.approx(dropped, 1e-12)
    assert plain != pytest.approx(dropped, 1e-3)


@pytest.mark.live
def test_the_medians_of_a_cox_fit_are_those_of_quantile_survfit(live_r, lung):
    code = "c(quantile(survfit(coxph(Surv(time, status) ~ age + sex, d), d), 0.5, conf.int = FALSE))"
    fit = ts.cox("Surv(time, status) ~ age + sex", lung)
    np.testing.assert_array_equal(fit.predicted_time(fit.rows()), in_r(live_r, code, lung))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("brier", {"dist": "lognormal"}),
        ("standardize", {"treatment": "sex", "model": "aft", "ties": "breslow"}),
        ("concordance", {"risk": "age", "holdout": 3}),
        ("concordance", {"strata": "sex"}),
        ("time_error", {"model": "aalen_additive", "cluster": "inst"}),
    ],
)
def test_an_option_that_nothing_reads_is_refused(lung, method, options):
    with pytest.raises(ts.InputError, match=f"{list(options)[-1]} cannot be given"):
        method_named(method).run(analysis_of(method, "Surv(time, status) ~ sex", lung, options))
