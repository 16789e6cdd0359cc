"""`tausurv compare`: its splits, scores, estimands and engines."""

import base64
import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import parity
import tausurv as ts
from parity.comparison import engines
from parity.comparison.spec import CompareSpec
from parity.comparison.splits import split
from parity.plan import parse_plan
from parity.r.live import LiveR
from reports.evidence import read_evidence

LUNG = "Surv(time, status) ~ age + sex"
HEART = "Surv(start, stop, event) ~ age + transplant"
BARE = "families = [], engines = []"


def plan_text(*analyses, data='example = "lung"', compare=BARE):
    """Each analysis is a method, a formula and further lines."""
    blocks = (
        f'[[analysis]]\nid = "m{k}"\nmethod = "{method}"\nformula = "{formula}"\n' + "\n".join(more)
        for k, (method, formula, *more) in enumerate(analyses)
    )
    return "\n".join([f"data = {{ {data} }}", f"compare = {{ {compare} }}", *blocks])


def compared(*analyses, **tables):
    plan = parse_plan(plan_text(*analyses, **tables).encode(), Path("plan.toml"))
    return parity.compare(plan, reference="none").comparison


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setattr(engines, "REGISTERED", fresh := {})
    monkeypatch.setattr("parity.comparison.implementations.REGISTERED", fresh)


def test_a_split_keeps_subjects_together_and_deals_events_evenly():
    heart = ts.datasets.load("heart")
    outcome, subjects = ts.Surv(heart.start, heart.stop, heart.event).outcome(), heart["id"].factorize()[0]
    folds = np.array(split(outcome, subjects, CompareSpec()).held_out)
    assert (folds.sum(axis=0) == 1).all()
    assert all(not set(subjects[held]) & set(subjects[~held]) for held in folds)
    assert np.ptp(folds @ outcome.status.astype(int)) <= 1
    assert np.array_equal(folds, split(outcome, subjects, CompareSpec()).held_out)
    assert not np.array_equal(folds, split(outcome, subjects, CompareSpec(seed=2)).held_out)


def test_held_out_scores_are_those_of_fits_to_the_other_rows(lung):
    models = compared(("cox", LUNG), ("aft", "Surv(time, status) ~ age"), compare=f"{BARE}, holdout = 0.3")
    models = models.studies[0].models
    (held,) = split(ts.Surv(lung.time, lung.status).outcome(), None, CompareSpec(holdout=0.3)).held_out
    assert held.sum() == 68
    fits = ts.cox(LUNG, lung[~held]), ts.aft("Surv(time, status) ~ age", lung[~held])
    due = ts.compare_models(*fits, newdata=lung[held], times=models.brier_times, horizon=models.horizon)
    for row in due.differences.itertuples():
        found = models.models[1].differences[row.score]
        assert (found.estimate, found.lower, found.p_value) == pytest.approx((row.estimate, row.lower, row.p_value))
        assert models.models[0].scores[row.score].estimate == pytest.approx(due.table[row.score][0])


def test_noise_scores_well_only_in_sample(tmp_path, lung):
    noise = {f"x{k}": np.random.default_rng(k).normal(size=len(lung)) for k in range(30)}
    lung[["time", "status"]].assign(**noise).to_csv(tmp_path / "d.csv", index=False)

    def harrell(folds):
        tables = {"data": f"path = '{tmp_path / 'd.csv'}'", "compare": f"{BARE}, folds = {folds}"}
        models = compared(("cox", "Surv(time, status) ~ ."), **tables).studies[0].models
        return models.scheme, models.models[0].scores["harrell_c"].lower > 0.5

    assert (harrell(1), harrell(5)) == (("in sample", True), ("cross-validation", False))


def test_models_share_their_rows_and_only_nested_ones_are_tested(lung):
    formulas = (LUNG, f"{LUNG} + meal.cal", "Surv(time, status) ~ age + strata(sex)")
    models = compared(*(("cox", each) for each in formulas)).studies[0].models
    complete = lung.dropna(subset="meal.cal")
    small, large = (ts.cox(each, complete) for each in formulas[:2])
    assert (models.n, models.models[0].aic) == (len(complete), small.aic)
    assert "47 rows" in models.notes[0]
    assert [(t.reduced, t.full, t.p_value) for t in models.tests] == [("m0", "m1", large.anova(small).p_value[0])]
    assert models.models[0].likelihood == models.models[1].likelihood != models.models[2].likelihood
    assert [len(model.differences) for model in models.models] == [0, 5, 2]  # other strata rank other pairs


def test_a_model_that_fails_is_reported_and_the_rest_go_on():
    formula = "Surv(time - 5, status) ~ age"
    comparison = compared(("aft", formula), ("cox", formula))
    failed, fitted = comparison.studies[0].models.models
    assert "The time is 0" in failed.error
    assert list(comparison.failures) == ["m0"]
    assert (comparison.studies[0].models.baseline, len(fitted.scores)) == ("m1", 5)


def test_intervals_are_not_split_without_their_subjects():
    heart = {"data": 'example = "heart"'}
    assert compared(("cox", HEART), **heart).studies[0].models.scheme == "in sample"
    models = compared(("cox", HEART, 'subject = "id"'), **heart).studies[0].models
    assert (models.scheme, list(models.models[0].scores)) == ("cross-validation", ["harrell_c", "r_e"])
    with pytest.raises(ts.InputError, match="must stay together"):
        compared(("cox", HEART), **heart, compare="folds = 3")


def test_the_averaged_curve_of_large_data_is_close_to_that_of_all_rows(monkeypatch):
    whole = compared(("aft", LUNG)).studies[0].models
    monkeypatch.setattr("parity.comparison.models._AVERAGED_ROWS", 50)
    assert compared(("aft", LUNG)).studies[0].models.models[0].curve == pytest.approx(whole.models[0].curve, abs=2e-3)
    assert whole.models[0].curve == pytest.approx(whole.kaplan_meier.columns["estimate"], abs=0.06)


@pytest.mark.parametrize("last", [False, True])
def test_estimands_are_those_of_the_estimators(lung, last):
    formula = "Surv(time, status) ~ sex"
    analysis = ("cox", formula, *['reference = "last"'] * last)
    section = compared(analysis, compare=f"{BARE}, times = 365, horizon = 500").studies[0].estimands
    assert section.arms == ["sex = 1", "sex = 2"][:: -1 if last else 1]
    survival, ratio, mean, envelope = (each.contrasts[0] for each in section.estimands)
    sign, at = -1 if last else 1, ts.kaplan_meier(formula, lung).at(365)
    assert survival.estimate == pytest.approx(sign * at.estimate.diff()[1])
    assert survival.upper - survival.estimate == pytest.approx(1.959964 * np.hypot(*at.std_err))
    assert ratio.estimate == pytest.approx(np.exp(sign * ts.cox(formula, lung).coef.item()))
    assert mean.estimate == pytest.approx(sign * ts.rmst(formula, lung, tau=500).contrasts.estimate[0])
    assert envelope.lower < mean.estimate < envelope.upper


def test_recurrent_events_get_no_survival_estimands():
    study = compared(("cox", "Surv(tstart, tstop, status) ~ treat + cluster(id)"), data='example = "cgd"').studies[0]
    assert (study.estimands, study.models.scheme) == (None, "cross-validation")
    assert "several events" in study.notes[0]


def test_an_engine_is_told_from_a_convention_an_early_stop_and_an_error(registered):
    def engine(ties="efron", shift=0.0):
        return lambda task: {"estimate": ts.cox(ts.Surv(task.time, task.event), task.x, ties=ties).coef + shift}

    due = {
        "agrees": engine(),
        "stops-earlier": engine(shift=1e-7),
        "convention": engine("breslow"),
        "differs": engine(shift=0.01),
        "failed": lambda task: {"estimate": [1.0]},
        "not-run": lambda task: None,
    }
    for outcome, function in due.items():
        parity.register_engine(outcome, function)
    rows = compared(("cox", LUNG), compare=f"families = [], engines = {list(due)}").implementations[0].engines[1:]
    assert [row.outcome for row in rows] == list(due)
    assert "Breslow" in rows[2].explanation


@pytest.mark.parametrize(
    ("engine", "module"), [("statsmodels",) * 2, ("lifelines",) * 2, ("scikit-survival", "sksurv")]
)
def test_each_package_is_called_so_that_it_can_agree(engine, module):
    pytest.importorskip(module)
    groups = "Surv(time, status) ~ sex"
    analyses = [("cox", LUNG), ("cox", LUNG, 'ties = "breslow"'), ("cox", HEART, 'data = "heart"')]
    analyses += [(method, groups) for method in ("kaplan_meier", "nelson_aalen", "logrank", "rmst")]
    analyses += [("aft", LUNG, f'dist = "{dist}"') for dist in ("weibull", "gengamma")]
    analyses += [("aalen_johansen", groups, 'data = "pbc"')]
    found = compared(*analyses, compare=f"families = [], folds = 1, engines = ['{engine}']").implementations
    outcomes = [each.engines[1].outcome for each in found]
    assert set(outcomes) <= {"agrees", "stops-earlier", "convention", "not-run"}
    assert outcomes.count("not-run") <= 4


def test_a_plan_from_init_gives_a_report_that_renders_again(cli, no_r):
    assert cli("init", ts.datasets.path("adtte"), "--out", "plan.toml").exit_code == 0
    assert cli("compare", "plan.toml", "--out", "out").exit_code == 0
    evidence, page = read_evidence(Path("out")), Path("out/report.html").read_text()
    assert (evidence.verdict, evidence.reference.mode) == ("incomplete", "none")
    assert all(len(study.models.models) == 7 and study.estimands for study in evidence.comparison.studies)
    assert "nothing here was checked" in page
    assert "MADEUP-" not in page + Path("out/evidence.json").read_text()
    assert cli("report", "out", "--out", "again").exit_code == 0
    assert Path("again/report.html").read_text() == page
    assert cli("compare", "plan.toml", "--reference", "live").exit_code == 3


def test_text_stays_text(cli, no_r, lung):
    markup = "<b id=injected>$x_$&amp;"
    lung.assign(sex=lung.sex.map({1: "men", 2: markup})).to_csv("d.csv", index=False)
    text = plan_text(("cox", "Surv(time, status) ~ sex"), data='path = "d.csv"').replace('"m0"', json.dumps(markup))
    Path("plan.toml").write_text(text)
    assert cli("compare", "plan.toml", "--out", "out").exit_code == 0
    page = Path("out/report.html").read_text()
    assert "<b id=injected" not in page
    images = [ElementTree.fromstring(base64.b64decode(each)) for each in re.findall(r'base64,([^"]+)', page)]
    assert sum(markup in "".join(image.itertext()) for image in images) >= 3


@pytest.mark.live
def test_a_disagreement_with_r_shows_beside_its_result(cli, monkeypatch):
    answer = LiveR.run

    def shifted(self, analysis):
        output = answer(self, analysis)
        if analysis.method != "compare_models":
            return output
        models = output.tables["models"]
        return replace(output, tables=output.tables | {"models": models | {"brier": models["brier"] + 1e-6}})

    monkeypatch.setattr(LiveR, "run", shifted)
    Path("plan.toml").write_text(plan_text(("cox", LUNG), compare=f"{BARE}, holdout = 0.5"))
    assert cli("compare", "plan.toml", "--out", "out").exit_code == 1
    badges = re.findall(r'<a class="badge (\w+)"', Path("out/report.html").read_text())
    assert badges == ["pass", "fail", "fail"]


@pytest.mark.parametrize(
    ("formula", "table", "message"),
    [
        (LUNG, "fold = 3", "Did you mean 'folds'"),
        (LUNG, "folds = 3, holdout = 0.2", "not both"),
        (LUNG, "holdout = 0.01", "subjects with an event"),
        (LUNG, 'treatment = "age"', "2 to 6 values"),
        (LUNG, 'treatment = "sexx"', "Did you mean 'sex'"),
        (LUNG, 'treatment = "sex", times = [5000]', "past the follow-up"),
        (LUNG, "horizon = 5000", "past the follow-up"),
        (LUNG, 'engines = ["lifeline"]', "Did you mean 'lifelines'"),
        ("Surv(time, status) ~ agee", "", "Did you mean 'age'"),
        ("Surv(time, ph.ecog) ~ age", "", "nothing to compare"),
    ],
)
def test_bad_input_is_explained(cli, no_r, formula, table, message):
    Path("plan.toml").write_text(plan_text(("cox", formula), compare=", ".join(filter(None, ("families = []", table)))))
    result = cli("compare", "plan.toml", "--out", "out")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert message in result.output


def test_a_dossier_is_not_overwritten(cli, no_r):
    Path("plan.toml").write_text(plan_text(("cox", LUNG)))
    Path("manifest.sha256").touch()
    assert "holds a validation dossier" in cli("compare", "plan.toml", "--out", ".").output
