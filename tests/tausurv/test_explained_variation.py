import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from tausurv.core.progress import track
from tausurv.data.datasets import FIXTURES
from tausurv.metrics import explained, rank_sums

LUNG = "Surv(time, status) ~ age + sex + ph.ecog"
RECORDED = FIXTURES / "explained_variation"


def split(data, cuts):
    """The same follow-up as (start, stop] rows."""
    edges, data = [0, *cuts, np.inf], data.assign(id=np.arange(len(data)))
    return pd.concat(
        data[data.time > a].assign(
            start=a, stop=lambda d, b=b: d.time.clip(upper=b), event=lambda d, b=b: (d.status == 2) & (d.time <= b)
        )
        for a, b in itertools.pairwise(edges)
    )


def test_three_subjects_worked_on_paper():
    # At time 1 the middle rank fails: a = 0, b = 1. At time 2 the higher of two fails: a = b = 1/2.
    result = ts.explained_variation(ts.Surv([1, 2, 3]), risk=[2, 3, 1])
    assert (result.estimate, result.generalized_c) == pytest.approx((1 / 3, 2 / 3))
    assert result.cumulative().estimate.tolist() == pytest.approx([0, 1 / 3, 1 / 3])
    assert result.local(2).estimate.tolist() == pytest.approx([np.nan, 1 / 3, 1], nan_ok=True)
    assert result.local(interval=[0, 1, 5, 9]).estimate.tolist() == pytest.approx([0, 1, np.nan], nan_ok=True)
    assert ts.explained_variation(ts.Surv([1, 2, 3]), risk=[1, 2, 3]).estimate == -1


def test_splitting_rows_changes_nothing_but_under_the_authors_convention(lung):
    pieces = split(lung, [11, 180, 310])
    whole = ts.cox(LUNG, lung)
    parts = ts.cox("Surv(start, stop, event) ~ age + sex + ph.ecog", pieces, id="id")
    for variance in ("model", "jackknife"):
        a, b = (ts.explained_variation(fit, variance=variance) for fit in (whole, parts))
        assert (b.estimate, b.std_err, b.re_imp) == pytest.approx((a.estimate, a.std_err, a.re_imp), rel=1e-9)
        pd.testing.assert_frame_equal(a.cumulative(), b.cumulative())
    a, b = (ts.explained_variation(fit, convention="authors").estimate for fit in (whole, parts))
    assert abs(a - b) > 1e-3


def test_strata_are_pooled_as_unos_concordance_pools_them(lung):
    fit = ts.cox("Surv(time, status) ~ age + ph.ecog + strata(sex)", lung)
    result, uno = ts.explained_variation(fit, variance="jackknife"), ts.concordance(fit, weighting="uno")
    assert (result.generalized_c, result.std_err / 2) == pytest.approx((uno.estimate, uno.std_err), rel=1e-12)


def test_a_given_matrix_of_weights_gives_the_recorded_values():
    data, chance = (ts.read_data(RECORDED / f"dependent_censoring{end}.csv") for end in ("", "_G"))
    recorded = json.loads((RECORDED / "dependent_censoring_cox.json").read_text())["definition"]
    fit, lost = (ts.cox(f"Surv(time, status == {k}) ~ x1 + x2", data) for k in (1, 0))
    for censoring in (chance, lost):
        result = ts.explained_variation(fit, censoring=censoring)
        assert (result.estimate, result.std_err) == pytest.approx((recorded["Re"], recorded["se"]), rel=1e-9)


@pytest.mark.parametrize("convention", ["definition", "authors"])
def test_the_tree_and_the_visit_of_every_row_agree(lung, convention, monkeypatch):
    monkeypatch.setattr(rank_sums, "_BLOCK_CELLS", 1)
    data = split(lung.assign(time=lung.time // 20 + 1, w=lung.age / 50), [4, 9]).reset_index(drop=True)
    data["score"] = data["ph.karno"] + data.start * (data.age > 60)
    chance = np.linspace(1, 0.3, data.stop[data.event].nunique())
    shared = {"weights": "w", "id": "id", "convention": convention}
    formula = "Surv(start, stop, event) ~ strata(sex)"
    fast = ts.explained_variation(formula, data, risk="score", censoring=chance, **shared)
    known = data.dropna(subset="score")
    for risk in (lambda t: known.score * t, np.outer(known.score, chance)):
        slow = ts.explained_variation(formula, known, risk=risk, censoring=np.tile(chance, (len(known), 1)), **shared)
        for table in (lambda r: r.table, lambda r: r.by_stratum(), lambda r: r.local()):
            pd.testing.assert_frame_equal(table(pickle.loads(pickle.dumps(slow))), table(fast), rtol=1e-10)


@pytest.mark.parametrize("convention", ["definition", "authors"])
def test_the_jackknife_is_the_derivative_by_each_case_weight(convention):
    rng = np.random.default_rng(1)
    y, weights = ts.Surv(np.arange(24) % 6 + 1, np.arange(24) % 4 > 0), rng.uniform(0.5, 2, 24)
    keywords = {
        "risk": rng.integers(0, 5, (24, 6)),
        "censoring": rng.uniform(0.4, 1, (24, 6)),
        "convention": convention,
    }

    def measure(factor):
        return ts.explained_variation(y, weights=weights * factor, **keywords)

    slopes = [(measure(1 + step).estimate - measure(1 - step).estimate) / 2e-6 for step in np.eye(24) * 1e-6]
    assert measure(1).std_err == pytest.approx(np.linalg.norm(slopes), rel=1e-6)


def test_a_score_that_varies_with_time_is_ranked_at_each_time():
    y, early = ts.Surv([1, 2, 3, 4]), np.array([4, 1, 2, 3])
    assert ts.explained_variation(y, risk=lambda t: early * (1 if t < 2 else -1)).estimate == 1


def test_each_transition_has_the_unweighted_measure_of_its_own_rows():
    rng = np.random.default_rng(2)
    data = pd.DataFrame(
        {"origin": rng.choice(["well", "ill"], 200), "a": rng.normal(size=200), "b": rng.normal(size=200)}
    )
    data["time"] = rng.exponential(np.exp(-data.a))
    data["to"] = np.where(data.origin == "well", rng.integers(0, 3, 200), 2 * rng.integers(0, 2, 200))
    result = ts.explained_variation("Surv(time, to) ~ 1", data, istate="origin", risk={1: "a", 2: "b"})
    table = result.table.set_index("transition")
    assert table.index.tolist() == ["ill → 2", "well → 1", "well → 2"]
    for origin, to, risk in (("ill", 2, "b"), ("well", 1, "a"), ("well", 2, "b")):
        own = data[data.origin == origin]
        alone = ts.explained_variation(f"Surv(time, to == {to}) ~ 1", own, risk=risk, censoring="none")
        found = table.loc[f"{origin} → {to}", ["estimate", "std_err"]]
        assert found.tolist() == pytest.approx([alone.estimate, alone.std_err])
    last = result.cumulative().groupby("transition").estimate.last()
    assert last.tolist() == pytest.approx(table.estimate.tolist())


def test_events_count_after_a_risk_set_has_died_out():
    y = ts.Surv([0, 2, 2, 2], [1, 3, 4, 5], [1, 1, 1, 0])
    assert ts.explained_variation(y, risk=[0, 3, 2, 1]).estimate == 1


@pytest.mark.parametrize("dist", ["weibull", "lognormal", "gengamma"])
def test_new_data_that_repeats_the_fits_own_gives_the_same(lung, dist):
    fit = ts.aft(LUNG, lung, dist=dist)
    own, again = ts.explained_variation(fit), ts.explained_variation(fit, newdata=lung.iloc[::-1])
    pd.testing.assert_frame_equal(own.table, again.table)
    assert own.std_err == pytest.approx(ts.explained_variation(fit, variance="jackknife").std_err, rel=0.2)


def test_a_quadratic_standard_error_waits_until_it_is_asked_for(lung, monkeypatch):
    monkeypatch.setattr(explained, "_PRINTED_CELLS", 0)
    result = pickle.loads(pickle.dumps(ts.explained_variation(ts.aft(LUNG, lung, dist="lognormal"))))
    assert "quadratic time" in repr(result)
    with monkeypatch.context() as patch:
        patch.setattr(rank_sums, "MAX_CELLS", 100)
        with pytest.raises(ts.InputError, match="jackknife"):
            result.cumulative()
    assert f"{result.std_err:.5g}" in repr(result)


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(terminal, monkeypatch, capsys):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    assert list(track([1, 2], "Ranking", slow=True)) == [1, 2]
    assert ("Ranking" in capsys.readouterr().err) == terminal


def test_subjects_can_be_given_beside_a_fit(lung):
    pieces = split(lung, [180])
    formula = "Surv(start, stop, event) ~ age + ph.ecog"
    inside = ts.explained_variation(ts.cox(formula, pieces, id="id"), variance="jackknife")
    beside = ts.explained_variation(fit := ts.cox(formula, pieces), id=pieces.id, variance="jackknife")
    assert beside.std_err == pytest.approx(inside.std_err, rel=1e-12)
    with pytest.raises(ts.InputError, match="must be an array"):
        ts.explained_variation(fit, id="id")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "risk="),
        ({"risk": [1, 2, 3], "variance": "model"}, "jackknife"),
        ({"risk": [1, 2, 3], "convention": "author"}, "convention must be"),
        ({"risk": [1, 2, 3], "censoring": "cox"}, "needs a fit"),
        ({"risk": [1, 2, 3], "censoring": [1, 0.5, 0.2]}, "each of the 2 distinct event times"),
        ({"risk": [1, 2, 3], "censoring": [[1, 1], [1, 0], [1, 1]]}, "must be positive"),
        ({"risk": np.ones((3, 3))}, r"shape \(3, 2\)"),
        ({"risk": lambda t: [1, np.nan, 3]}, "finite"),
        ({"risk": lambda t: ["a", "b", "c"]}, "numbers only"),
        ({"risk": {1: [1, 2, 3]}}, "transitions=True"),
        ({"risk": [1, 2, 3], "strata": [1, 2, 3]}, "Nothing can be ranked"),
    ],
)
def test_bad_input_is_refused(keywords, message):
    with pytest.raises(ts.InputError, match=message):
        ts.explained_variation(ts.Surv([1, 2, 3], [1, 1, 0]), **keywords)


@pytest.mark.parametrize("keywords", [{"window": 0}, {"window": 2.5}, {"interval": [3, 1]}, {"interval": 4}])
def test_a_bad_window_is_refused(keywords):
    with pytest.raises(ts.InputError, match=next(iter(keywords))):
        ts.explained_variation(ts.Surv([1, 2, 3]), risk=[2, 3, 1]).local(**keywords)
