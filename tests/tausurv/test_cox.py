"""The Cox model on paper, against finite differences, on reported inputs and on bad input."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import tausurv as ts
from tausurv.models import exact_ties, sweep

# The first test data set of Therneau and Grambsch, Modeling Survival Data, appendix E.
PAPER = pd.DataFrame({"time": [1, 1, 6, 6, 8, 9], "status": [1, 0, 1, 1, 0, 1], "x": [1, 1, 1, 0, 0, 0]})
XZ = "Surv(time, status) ~ x + z"


def on_paper(ties, beta):
    """With r = exp(β), the risk sets sum to 3r + 3 at time 1 and r + 3 at time 6, where two fail. Each term is
    log(r^k / (ar + b)), which adds k − m to the score and m (1 − m) to the information, for m = ar / (ar + b)."""
    r = np.exp(beta)
    terms = {
        "breslow": [(1, 3, 3), (1, 1, 3), (0, 1, 3)],
        "efron": [(1, 3, 3), (1, 1, 3), (0, 0.5, 2.5)],
        "exact": [(1, 3, 3), (1, 3, 3)],  # of the six pairs at time 6, three have risk r and three have risk 1
    }[ties]
    k, a, b = np.array(terms).T
    m = a * r / (a * r + b)
    return np.log(r**k / (a * r + b)).sum(), (k - m).sum(), (m * (1 - m)).sum()


def awkward(delayed=False, n=40):
    draw = np.random.default_rng(5)
    time = np.ceil(draw.exponential(4, n))
    columns = {"time": time, "start": np.floor(time * draw.random(n)) * delayed, "status": draw.random(n) < 0.7}
    columns |= {"x": draw.normal(size=n), "z": draw.integers(0, 2, n), "g": draw.integers(0, 2, n)}
    return pd.DataFrame(columns | {"w": draw.uniform(0.5, 2, n), "o": draw.normal(size=n) / 3})


@pytest.mark.filterwarnings("ignore:The coefficient of 'x' may be infinite")
@pytest.mark.parametrize(("ties", "first_step"), [("breslow", 8 / 5), ("efron", 156 / 83), ("exact", 2)])
def test_iterations_zero_and_one_on_paper(ties, first_step):
    likelihood = ts.cox("Surv(time, status) ~ x", PAPER, ties=ties).likelihood
    start = likelihood(np.zeros(1))
    assert_allclose(start.score[0] / start.information[0, 0], first_step, 1e-14)
    for beta in (0.0, first_step):
        point = likelihood(np.array([beta]))
        assert_allclose([point.loglik, point.score[0], point.information[0, 0]], on_paper(ties, beta), 1e-13)


def test_convergence_on_paper():
    fit, r = ts.cox("Surv(time, status) ~ x", PAPER, ties="breslow"), (3 + np.sqrt(33)) / 2  # the root of r² − 3r − 6
    loglik, _, information = on_paper("breslow", np.log(r))
    assert_allclose([fit.coef["x"], fit.loglik, fit.vcov.iloc[0, 0]], [np.log(r), loglik, 1 / information], 1e-11)
    gain = 2 * (loglik - on_paper("breslow", 0)[0])
    assert_allclose(fit.tests["statistic"], [gain, np.log(r) ** 2 * information, 8 / 5], 1e-11)
    h1, h6, h9 = np.cumsum([1 / (3 * r + 3), 2 / (r + 3), 1])
    assert_allclose(fit.baseline_hazard(centered=False)["estimate"], [h1, h6, h6, h9], 1e-11)
    assert_allclose(fit.residuals(), [1 - r * h1, -r * h1, 1 - r * h6, 1 - h6, -h6, 1 - h9], 1e-11)
    assert_allclose(fit.residuals("schoenfeld")["x"], [1 / (r + 1), 3 / (r + 3), -r / (r + 3), 0], 1e-11, 1e-14)
    error = np.sqrt(h1**2 + (h1 * r / (r + 1)) ** 2 / information)
    assert_allclose(fit.predict_cumulative_hazard({"x": [0]}, [1])["std_err"], error, 1e-11)

    efron = np.roots([1, 0, -23, -30]).real.max()  # Efron's score is 0 where r³ − 23r − 30 is
    assert_allclose(ts.cox("Surv(time, status) ~ x", PAPER).coef["x"], np.log(efron), 1e-11)
    with pytest.warns(ts.FitWarning, match="may be infinite"):  # the exact score is 2 / (r + 1)
        ts.cox("Surv(time, status) ~ x", PAPER, ties="exact")


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("ties", ["efron", "breslow", "exact"])
def test_score_and_information_are_the_derivatives(ties, delayed):
    formula = f"Surv({'start, ' * delayed}time, status) ~ x + z + strata(g) + offset(o)"
    likelihood = ts.cox(formula, awkward(delayed), ties=ties, weights=None if ties == "exact" else "w").likelihood
    beta, h = np.array([0.4, -0.7]), 1e-5
    point, pairs = likelihood(beta), [(likelihood(beta + step), likelihood(beta - step)) for step in h * np.eye(2)]
    assert_allclose(point.score, [(up.loglik - down.loglik) / (2 * h) for up, down in pairs], 1e-7)
    assert_allclose(point.information, [(down.score - up.score) / (2 * h) for up, down in pairs], 1e-7)


@pytest.mark.parametrize("delayed", [False, True])
def test_nothing_depends_on_where_the_sweep_is_cut_into_batches(delayed, monkeypatch):
    data = awkward(delayed, 3000)
    data["time"] += np.random.default_rng(6).integers(0, 100, len(data)) / 100

    def results():
        response = "Surv(start, time, status)" if delayed else "Surv(time, status)"
        fit = ts.cox(f"{response} ~ x + z + strata(g)", data, weights="w", cluster=np.arange(len(data)))
        return [fit.vcov, *map(fit.residuals, ("score", "schoenfeld")), fit.predict_survival(data[:3], [2, 5])]

    whole = results()
    monkeypatch.setattr(sweep, "_BATCH_CELLS", 1)
    for cut, expected in zip(results(), whole, strict=True):
        assert_allclose(cut, expected, rtol=1e-11, atol=1e-13)


def test_exact_likelihood_is_the_sum_over_subsets():
    d = awkward(delayed=True, n=16)
    fit = ts.cox("Surv(start, time, status) ~ x", d, ties="exact")
    risk, loglik = np.exp(fit.coef["x"] * d["x"]), 0.0
    for time, failed in risk[d["status"]].groupby(d["time"]):
        subsets = itertools.combinations(risk[(d["start"] < time) & (time <= d["time"])], len(failed))
        loglik += np.log(failed.prod() / sum(map(np.prod, subsets)))
    assert_allclose(fit.loglik, loglik, 1e-12)


def test_exact_ties_do_not_overflow_and_have_a_limit(monkeypatch):
    x, failed = np.repeat([0, 1, 0, 1], [1200, 800, 800, 1200]), np.repeat([0, 1], 2000)
    surv = ts.Surv(np.ones(4000), failed)  # one 2 × 2 table, with 10^1200 subsets
    assert_allclose(ts.cox(surv, x, ties="exact").coef, np.log(1.5**2), 1e-3)
    monkeypatch.setattr(exact_ties, "MAX_WORK", 10**6)
    with pytest.raises(ts.InputError, match="2,000 events at one time"):
        ts.cox(surv, x, ties="exact")


def agrees(fit, expect, suffix=""):
    for key, values in (("coef", fit.coef), ("se", fit.std_err)):
        assert_allclose(values, np.array(expect[key + suffix], float), 1e-7)


@pytest.mark.parametrize(
    ("case", "formula"),
    [
        *((case, XZ) for case in ("baseline-centring", "huge-covariate", "missing-rows", "ties-method")),
        ("collinear-columns", XZ + " + not_z"),
        ("reference-level", 'Surv(time, status) ~ x + factor(arm, levels = c("placebo", "low", "high"))'),
        ("start-stop-baseline", "Surv(entry, time, status) ~ x + z"),
        ("strata-concordance", XZ + " + strata(site)"),
    ],
)
def test_reported_fits(reported_case, case, formula):
    d, expect = reported_case(f"cox-{case}")
    fit = ts.cox(formula, d)
    agrees(fit, expect)
    assert_allclose(fit.loglik, expect["loglik"], 1e-9)
    assert (fit.n, fit.n_dropped) == (expect.get("n_used", len(d)), expect.get("n_dropped", 0))
    if case == "ties-method":
        for ties in ("breslow", "exact"):
            agrees(ts.cox(formula, d, ties=ties), expect, f"_{ties}")
    if case == "strata-concordance":
        assert_allclose(ts.concordance(fit).estimate, expect["concordance"], 1e-9)
    if "times" in expect:
        at_zero = fit.predict_cumulative_hazard({"x": [0], "z": [0]}, expect["times"])
        assert_allclose(at_zero["estimate"], expect["cumhaz_at_zero"], 1e-7)
    if case == "baseline-centring":
        assert_allclose(fit.means, expect["reference_values"], 1e-12)
        for centered, key in ((True, "cumhaz_centered"), (False, "cumhaz_at_zero")):
            curve = fit.baseline_hazard(centered=centered).set_index("time")["estimate"]
            assert_allclose(curve[expect["times"]], expect[key], 1e-7)


def test_reported_monotone_likelihood(reported_case):
    d, expect = reported_case("cox-monotone-likelihood")
    with pytest.warns(ts.FitWarning, match="'z' may be infinite"):
        fit = ts.cox(XZ, d)
    assert_allclose([fit.coef["x"], fit.std_err["x"], fit.loglik], list(expect.values()), 1e-7)


def test_reported_ph_test(reported_case):
    d, expect = reported_case("cox-zph")
    fit = ts.cox(XZ, d)
    table = fit.ph_test().table
    assert list(table["term"]) == ["x", "z", "GLOBAL"]
    assert_allclose(table["statistic"], [*expect["zph_chisq"], expect["zph_global_chisq"]], 1e-7)
    assert_allclose(table["p_value"][:2], expect["zph_p"], 1e-7)
    assert_allclose(fit.ph_test("rank").table["statistic"][:2], expect["zph_chisq_rank"], 1e-7)


@pytest.mark.shared_data
def test_sas_conventions_give_its_printed_figures(shared):
    sas = {"ties": "breslow", "stopping": "gradient"}
    whas = pd.read_sas(shared / "reference/sas/whas500.sas7bdat")
    row = ts.cox("Surv(LENFOL, FSTAT) ~ factor(AFB)", whas, reference="last", **sas).table.iloc[0]
    assert (round(row["estimate"], 5), round(row["std_err"], 5), round(row["statistic"] ** 2, 4)) == (
        -0.53899,
        0.16544,
        10.6143,
    )
    bmt = pd.read_sas(shared / "reference/sas/bmt.sas7bdat")
    fit = ts.cox("Surv(`T`, Status == 1) ~ factor(Group) + strata(WaitTime < 200)", bmt, **sas)
    assert [*fit.coef.round(5), *fit.std_err.round(5)] == [-0.94534, 0.6162, 0.45076, 0.36361]
    assert list(fit.tests["statistic"].round(4)) == [15.3651, 14.1547, 15.8279]


def test_new_data_is_read_like_the_fit_and_a_missing_value_keeps_its_row(lung):
    fit = ts.cox("Surv(time, status) ~ ns(age, df = 2) + wt.loss + offset(ph.ecog / 3) + strata(sex)", lung)
    own, new = fit.predict_survival(None, [400, 100]), fit.predict_survival(lung[:20], [400, 100])
    pd.testing.assert_frame_equal(new, own[:40], rtol=1e-12)
    assert new["estimate"][:2].isna().all()
    assert new["estimate"][2] < new["estimate"][3]


def test_both_spellings_agree_and_results_pickle():
    d = awkward()
    by_formula, by_arrays = ts.cox(XZ, d), ts.cox(ts.Surv(d["time"], d["status"]), d[["x", "z"]].to_numpy())
    test = pickle.loads(pickle.dumps(by_arrays.ph_test()))
    assert list(test.table["term"]) == ["x1", "x2", "GLOBAL"]
    assert_allclose(test.table["statistic"], by_formula.ph_test().table["statistic"], 1e-12)
    assert_allclose(test.fit.predict_survival([[1, 0]], 3), by_formula.predict_survival({"x": [1], "z": [0]}, 3), 1e-12)


def test_predicted_time_is_where_the_curve_first_passes_the_probability():
    fit = ts.cox(XZ + " + strata(g)", awkward())
    curves = fit.predict_survival().pivot(index="row", columns="time", values="estimate") <= 0.02
    assert not curves.any(axis=1).all()
    assert_allclose(fit.predicted_time(fit.rows(), 0.98), curves.idxmax(axis=1).where(curves.any(axis=1)))


def test_nested_models(lung):
    def fit(terms, **options):
        return ts.cox(f"Surv(time, status) ~ {terms}", lung, **options)

    large = fit("sex + poly(age, 2)")
    for table in (large.anova(fit("sex")), fit("sex").anova(large)):
        assert_allclose(table[["statistic", "df", "p_value"]], large.anova()[["statistic", "df", "p_value"]][1:], 1e-9)
    assert large.anova(fit("age + offset(sex / 2)"))["df"][0] == 2
    wrong = {"not nested": fit("log(age)"), "different rows": fit("wt.loss"), "must share": fit("age + strata(sex)")}
    for message, other in (wrong | {"robust": fit("sex", robust=True)}).items():
        with pytest.raises(ts.InputError, match=message):
            large.anova(other)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"status": 0}, {}, "no events"),
        ({"x": np.inf}, {}, "infinite"),
        ({"w": -1}, {"weights": "w"}, "negative"),
        ({}, {"weights": "w", "ties": "exact"}, "neither weights"),
        ({}, {"ties": "discrete"}, "ties must be"),
        ({}, {"stopping": "early"}, "stopping must be"),
    ],
)
def test_bad_input_is_refused(change, options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.cox(XZ, awkward().assign(**change), **options)


def test_one_row_estimates_nothing_and_too_many_columns_warn():
    fit = ts.cox("Surv(time, status) ~ x", PAPER[:1])
    assert fit.coef.isna().all()
    with pytest.raises(ts.InputError, match="no coefficient"):
        fit.ph_test()
    with pytest.warns(ts.FitWarning):
        ts.cox(ts.Surv(np.arange(1, 9), np.arange(8) < 3), np.random.default_rng(0).normal(size=(8, 6)))


def test_bad_requests_of_a_fit_are_refused():
    d = awkward()
    fit = ts.cox("Surv(time - 1, status) ~ factor(z) + strata(g)", d, ties="exact")
    requests = {
        "levels that the fit did not see": lambda: fit.predict_survival(d.assign(z=2), 1),
        "strata that the fit did not see": lambda: fit.predict_linear(d.assign(g=2)),
        "finite": lambda: fit.predict_survival(d, [np.nan]),
        "above 0": lambda: fit.ph_test("log"),
        "no dfbeta residuals": lambda: fit.residuals("dfbeta"),
        "type must be": lambda: fit.residuals("pearson"),
        "too few distinct": ts.cox(XZ, d.assign(time=1)).ph_test,
    }
    for message, request in requests.items():
        with pytest.raises(ts.InputError, match=message):
            request()


def test_nothing_depends_on_the_unit_or_origin_of_a_covariate():
    d = awkward()
    moved = d.assign(x=1e9 * (d["x"] + 5))
    plain, huge = ts.cox(XZ, d, robust=True), ts.cox(XZ, moved, robust=True)
    assert_allclose(huge.tests["statistic"], plain.tests["statistic"], 1e-10)
    assert_allclose(huge.ph_test().table["statistic"], plain.ph_test().table["statistic"], 1e-10)
    assert_allclose(huge.predict_survival(moved, [2, 5]), plain.predict_survival(d, [2, 5]), 1e-10)


@pytest.mark.filterwarnings("ignore::tausurv.FitWarning")
def test_a_ph_test_whose_variance_is_rounding_noise_is_refused():
    both = [50.99992639505281, 51.000029381183275, 85.00017610944685, 73.00003915383229, 37.00017947194998]
    x = np.column_stack([[1, 1, 1, 0, 0], [49, 49, 83, 73, 37], both])
    with pytest.raises(ts.InputError, match="too few distinct"):
        ts.cox(ts.Surv([0.00034, 8.4e-05, 0.0034, 0.0027, 0.0026], [0, 1, 1, 1, 1]), x).ph_test()
