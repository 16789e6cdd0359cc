"""Concordance, the Brier score, the time error and their table."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from tausurv.metrics import pairs, rank_moments

FORMULA = "Surv(time, status) ~ age + sex"


def simulated(n, seed, censor=True):
    draw = np.random.default_rng(seed)
    x = draw.normal(size=n)
    event, followed = np.exp(x + 0.5 * draw.normal(size=n)), draw.uniform(0, 5, n) if censor else np.inf
    return pd.DataFrame({"time": np.minimum(event, followed), "status": event <= followed, "x": x, "truth": event})


def test_the_keyword_states_the_direction(reported_case):
    data, expect = reported_case("concordance-ties-direction")
    surv = ts.Surv(data.time, data.status)
    result = ts.concordance(surv, risk=data.risk)
    assert (result.estimate, result.std_err) == pytest.approx((expect["concordance"], expect["concordance_se"]), 1e-11)
    assert result.counts.to_dict() == {kind: expect[kind] for kind in result.counts.index}
    assert ts.concordance(surv, predicted_time=data.risk).estimate == pytest.approx(expect["concordance_not_reversed"])


def test_pairs_are_those_of_a_double_loop():
    draw, n = np.random.default_rng(0), 60
    start, risk, weight = draw.integers(0, 4, n), draw.integers(0, 6, n), draw.uniform(0.5, 2, n)
    stop, event, stratum = start + draw.integers(1, 6, n), draw.random(n) < 0.6, draw.integers(0, 2, n)
    expected = np.zeros(3)
    for i, j in itertools.permutations(range(n), 2):
        outlasts = stop[j] > stop[i] or (stop[j] == stop[i] and not event[j])
        if event[i] and stratum[i] == stratum[j] and start[j] < stop[i] and outlasts:
            expected[0 if risk[i] > risk[j] else 1 if risk[i] < risk[j] else 2] += weight[i] * weight[j]
    result = ts.concordance(ts.Surv(start, stop, event), risk=risk, weights=weight, strata=stratum)
    np.testing.assert_allclose(result.counts[:3], expected, rtol=1e-12)


@pytest.mark.parametrize("delayed", [False, True])
def test_trees_that_are_cut_into_subtrees_give_the_same(delayed, monkeypatch):
    data, draw = simulated(1_500, 1), np.random.default_rng(1)
    data = data.assign(x=data.x.round(2), start=data.time * draw.random(len(data)) * 0.9, w=draw.random(len(data)))
    data["site"] = draw.choice(3, len(data), p=[0.7, 0.01, 0.29])
    fit = ts.cox(f"Surv({'start, ' * delayed}time, status) ~ x + strata(site)", data, weights="w", robust=False)

    def scores():
        c, r_e = ts.concordance(fit), ts.explained_variation(fit, variance="model")
        return np.hstack([c.pairs, c.std_err, r_e.estimate, r_e.influence.std_err(), r_e.cumulative()["std_err"]])

    whole = scores()
    for module in (pairs, rank_moments):
        monkeypatch.setattr(module, "MAX_LEAVES", 32)
        monkeypatch.setattr(module, "SUBTREE_DEPTH", 4)
    np.testing.assert_allclose(scores(), whole, rtol=1e-12)


def test_equal_rows_of_a_fit_tie_wherever_they_stand():
    data = simulated(1_003, 2).assign(**{f"z{k}": lambda d, k=k: np.floor(d.x + k / 7) * 0.1 for k in range(5)})
    for fit in (model("Surv(time, status) ~ z0 + z1 + z2 + z3 + z4", data) for model in (ts.cox, ts.aft)):
        pattern = data.groupby([f"z{k}" for k in range(5)]).ngroup()
        expected = ts.concordance(ts.Surv(data.time, data.status), risk=pattern).counts["tied_score"]
        assert ts.concordance(fit).counts["tied_score"] == expected


@pytest.mark.parametrize("right", ["x", "x + strata(site)"])
@pytest.mark.parametrize("as_new", [False, True])
def test_the_brier_score_does_not_depend_on_the_blocks_of_rows(right, as_new):
    data, times = simulated(3_000, 3, censor=False), np.linspace(0.1, 3, 100)
    fit = ts.cox(f"Surv(time, status) ~ {right}", data := data.assign(site=np.arange(len(data)) % 7))
    errors = (np.exp(-fit.cumulative_hazard(fit.rows(), times)) - (data.time.to_numpy()[:, None] > times)) ** 2
    by_row = (errors[:, 1:] + errors[:, :-1]).mean(axis=1) / 2
    result = ts.brier(fit, times, newdata=data if as_new else None)
    np.testing.assert_allclose(result.table["estimate"], errors.mean(axis=0), rtol=1e-12)
    assert result.std_err == pytest.approx(by_row.std() / np.sqrt(len(data)), 1e-11)


def test_weighting_recovers_the_scores_of_the_uncensored_times():
    data = simulated(20_000, 1)
    complete = data.assign(time=data.truth, status=True)
    fit = ts.aft("Surv(time, status) ~ x", data, dist="lognormal")
    for score, tolerance in [
        (lambda d: ts.concordance(fit, newdata=d, weighting="uno", horizon=3), 0.003),
        (lambda d: ts.brier(fit, [1, 2, 3], newdata=d), 0.003),
        (lambda d: ts.time_error(fit, newdata=d, horizon=3), 0.01),
    ]:
        assert score(data).estimate == pytest.approx(score(complete).estimate, abs=tolerance)


def test_a_censored_time_is_no_event_time():
    # The row censored at 2 hands its weight to the two after it: (1 + 1.5 × 0 + 1.5 × 2) / 4.
    result = ts.time_error(ts.Surv([1, 2, 3, 4], [1, 0, 1, 1]), predicted_time=[2, 100, 3, 2])
    assert (result.mae, result.rmse, result.horizon) == pytest.approx((1, np.sqrt(7 / 4), 4))


def test_scores_on_the_fitted_rows_as_new_data_are_the_scores_in_sample(lung):
    surv, x = ts.Surv(lung.time, lung.status), lung[["age", "sex"]].to_numpy()
    for score in (ts.concordance, ts.brier, ts.time_error):
        inside = score(ts.cox(FORMULA, lung))
        assert score(ts.cox(FORMULA, lung), newdata=lung).estimate == pytest.approx(inside.estimate, 1e-12)
        assert score(ts.cox(surv, x), newdata=(surv, x)).estimate == pytest.approx(inside.estimate, 1e-12)
        assert repr(pickle.loads(pickle.dumps(inside))) == repr(inside)


@pytest.mark.live
def test_the_paired_difference_is_that_of_r(lung, live_r):
    first, second = (ts.concordance(ts.cox(f"Surv(time, status) ~ {x}", lung)) for x in ("age + sex", "age"))
    table = ts.data.columns.Table(lung)
    answer = live_r.evaluate(
        "a <- coxph(Surv(time, status) ~ age + sex, d); b <- update(a, ~ age); k <- concordance(a, b); u <- c(1, -1)\n"
        "list(t = list(x = c(u %*% coef(k), sqrt(u %*% vcov(k) %*% u))))",
        {name: table[name] for name in table.names},
    )
    np.testing.assert_allclose(first.difference(second).iloc[0, :2], answer.tables["t"]["x"], rtol=1e-11)


def test_partial_and_full_likelihoods_never_share_a_column(lung):
    fits = [ts.cox(FORMULA, lung), ts.aft(FORMULA, lung, dist="gengamma"), ts.aalen_additive(FORMULA, lung)]
    table = ts.compare_models(fits).table.set_index("model")
    assert table.index.tolist() == ["cox", "gengamma", "aalen_additive"]
    assert table["aic"].dropna().to_dict() == {"gengamma": fits[1].aic}
    assert table["partial_aic"].dropna().to_dict() == {"cox": fits[0].aic}
    assert table[["harrell_c", "uno_c", "r_e", "brier", "mae", "rmse"]].notna().all(axis=None)


def test_intervals_get_the_scores_that_they_allow():
    heart = ts.datasets.load("heart")
    result = ts.compare_models({x: ts.cox(f"Surv(start, stop, event) ~ {x}", heart) for x in ("age", "surgery")})
    assert result.table.columns[result.table.notna().all()].tolist() == [
        "model",
        "df",
        "partial_aic",
        "harrell_c",
        "r_e",
    ]
    assert result.differences["score"].tolist() == ["harrell_c", "r_e"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: ts.concordance(ts.Surv(d.time, d.status)), "give one of risk="),
        (lambda d: ts.concordance(ts.Surv(d.time, d.status * 0), risk=d.age), "No pair is comparable"),
        (lambda d: ts.concordance(ts.cox(FORMULA, d), d), "newdata="),
        (lambda d: ts.concordance(ts.cox(ts.Surv(d.time, d.status), d.age), newdata=d.age), r"newdata=\(Surv"),
        (lambda d: ts.brier(ts.kaplan_meier(FORMULA, d)), "needs a fitted model"),
        (lambda d: ts.time_error(ts.cox(FORMULA, d), horizon=5000), "past the last follow-up"),
        (lambda d: ts.compare_models(ts.cox(FORMULA, d), ts.cox(FORMULA + " + wt.loss", d)), "same rows"),
    ],
)
def test_bad_input_is_refused(lung, call, message):
    with pytest.raises(ts.InputError, match=message):
        call(lung)
