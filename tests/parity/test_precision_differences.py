"""Where R loses digits and tausurv does not, 50-digit arithmetic says so."""

from dataclasses import replace
from pathlib import Path

import mpmath as mp
import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from parity.api import analysis_of
from parity.cases import judge
from parity.method import method_named
from tausurv.data.columns import Table

pytestmark = pytest.mark.live

FOUND = Path(__file__).parents[2] / "fixtures" / "found"
IN_TURN = pd.DataFrame({"start": [*range(20), 0], "stop": range(1, 22), "status": [1] * 20 + [0]})
LATE = "Surv(start, time, status) ~ ns(age, df = 2)"


@pytest.fixture(autouse=True)
def fifty_digits():
    with mp.workdps(50):
        yield


@pytest.fixture
def in_r(live_r):
    def evaluate(code, data):
        table = Table(data)
        answer = live_r.evaluate(f"list(t = list(x = c({code})))", {name: table[name] for name in table.names})
        return answer.tables["t"]["x"]

    return evaluate


def found(name):
    return pd.read_csv(FOUND / f"{name}.csv", converters={"x": float, "time": float, "start": float})


def digits(value, exact):
    return -mp.log10(abs(mp.mpf(float(value)) / exact - 1))


def cox_terms(x, beta, at_risk):
    """Without ties, and with an event in every row: each event's risk set's sum, and each row's share of the score."""
    risk, sums, scores = np.array([mp.exp(eta) for eta in x @ beta]), [], 0 * x
    for event, rows in enumerate(at_risk):
        sums.append(risk[rows].sum())
        apart = x - risk[rows] @ x[rows] / sums[-1]
        scores[event] += apart[event]
        scores[rows] -= apart[rows] * (risk[rows] / sums[-1])[:, None]
    return sums, scores


def cox_maximum(fit, at_risk):
    x = np.vectorize(mp.mpf, otypes=[object])(fit.rows().x)
    root = mp.findroot(lambda *beta: list(cox_terms(x, np.array(beta), at_risk)[1].sum(axis=0)), list(fit.coef))
    return x, np.array(list(root))


def test_survfits_small_logit_limit(in_r):
    p, variance = mp.mpf(2) ** -20, mp.mpf(20) / 2  # Greenwood's, of log p
    exact = 1 / (1 + (1 - p) / p * mp.exp(mp.sqrt(2) * mp.erfinv("0.95") * mp.sqrt(variance) / (1 - p)))
    ours = ts.kaplan_meier("Surv(start, stop, status) ~ 1", IN_TURN, conf_type="logit").table["lower"].iloc[-1]
    theirs = in_r("survfit(Surv(start, stop, status) ~ 1, d, conf.type = 'logit')$lower", IN_TURN)[-1]
    assert digits(ours, exact) > 13
    assert digits(theirs, exact) < 10


def test_coxphs_robust_variance_where_hazards_differ_widely(in_r):
    data = found("cox-wide-hazards")
    fit, at_risk = (
        ts.cox("Surv(time, status) ~ x", data, cluster="family"),
        np.less_equal.outer(*[data["time"].values] * 2),
    )
    x, beta = cox_maximum(fit, at_risk)
    information = -mp.diff(lambda b: cox_terms(x, np.array([b]), at_risk)[1].sum(), beta[0])
    scores = cox_terms(x, beta, at_risk)[1]
    exact = sum(scores[data["family"] == each].sum() ** 2 for each in set(data["family"])) / information**2
    assert digits(fit.vcov.iloc[0, 0], exact) > 12
    assert (
        digits(in_r("coxph(Surv(time, status) ~ x, d, cluster = family, control = cox_control)$var", data)[0], exact)
        < 9
    )


def test_basehaz_where_rows_of_high_risk_enter_late(in_r):
    data = found("cox-late-high-risk").sort_values("time")
    time = data["time"].to_numpy()[:, None]
    fit, at_risk = ts.cox(LATE, data), (data["start"].to_numpy() < time) & (time <= time.T)
    exact = np.cumsum([1 / total for total in cox_terms(*cox_maximum(fit, at_risk), at_risk)[0]])
    ours = fit.baseline_hazard(centered=False)["estimate"]
    theirs = in_r(f"basehaz(coxph({LATE}, d, control = cox_control), centered = FALSE)$hazard", data)
    assert min(digits(*pair) for pair in zip(ours, exact, strict=True)) > 9
    assert min(digits(*pair) for pair in zip(theirs, exact, strict=True)) < 7


def test_coxphs_likelihood_ratio_of_many_tied_rows(live_r):
    counts = np.array([[4_000, 4_050], [3_500, 3_400], [2_500, 2_550]])  # the events of two groups, at three times
    data = pd.DataFrame(np.argwhere(counts).repeat(counts.ravel(), axis=0), columns=["time", "x"]).assign(status=1)
    left = counts[::-1].cumsum(axis=0)[::-1]

    def loglik(b):
        total, risk = b * int(counts[:, 1].sum()), np.array([1, mp.exp(b)])
        for d, tied, at_risk in zip(counts.sum(axis=1).tolist(), counts @ risk, left @ risk, strict=True):
            total -= d * mp.log(tied / d) + mp.log(mp.ff(d * at_risk / tied, d))  # Efron's product
        return total

    analysis = analysis_of("cox", "Surv(time, status) ~ x", data, {"diagnostics": False})
    ours, theirs = method_named("cox").run(analysis), live_r.run(analysis)
    # At the maximum, an error in the coefficient's twelfth digit moves the likelihood in its 24th.
    exact = 2 * (loglik(mp.mpf(ours.tables["coefficients"]["estimate"][0])) - loglik(mp.mpf(0)))
    assert abs(ours.tables["tests"]["statistic"][0] - exact) < 1e-10
    assert abs(theirs.tables["tests"]["statistic"][0] - exact) > 1e-9
    assert judge(analysis, ours, theirs).verdict == "known-difference"
    wrong = theirs.tables["tests"] | {"statistic": theirs.tables["tests"]["statistic"] + [1e-5, 0, 0]}
    assert judge(analysis, ours, replace(theirs, tables=theirs.tables | {"tests": wrong})).verdict == "fail"


def test_survfit_gives_a_row_of_low_risk_no_survival_after_an_underflow(in_r):
    curve = "survfit(coxph(Surv(time, status) ~ x, d), d[which.max(d$time), ])"
    survival, hazard = in_r(f"with({curve}, c(min(surv), max(cumhaz)))", found("brier-underflow"))
    assert survival == 0
    assert hazard < 2


@pytest.mark.parametrize(
    ("method", "formula", "data", "options", "table", "column", "error"),
    [
        ("kaplan_meier", "Surv(start, stop, status) ~ 1", IN_TURN, {"conf_type": "logit"}, "curve", "lower", 1e-15),
        ("cox", LATE, found("cox-late-high-risk"), {}, "running_sums", "lost", 1e-12),
        ("cox", LATE, found("cox-late-high-risk"), {}, "survival", "estimate", 1e-2),
        ("brier", "Surv(time, status) ~ x", found("brier-underflow"), {}, "survival_brier", "estimate", 1e-6),
    ],
)
def test_a_larger_error_is_not_excused(live_r, method, formula, data, options, table, column, error):
    analysis = analysis_of(method, formula, data, options)
    ours, theirs = method_named(method).run(analysis), live_r.run(analysis)
    assert judge(analysis, ours, theirs).verdict == "known-difference"
    wrong = theirs.tables | {table: theirs.tables[table] | {column: theirs.tables[table][column] + error}}
    assert judge(analysis, ours, replace(theirs, tables=wrong)).verdict == "fail"
