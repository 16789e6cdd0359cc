"""Each example gives its report with its one command, and shows what it is there to show."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from reports.evidence import read_evidence

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.live
def test_pbc(cli):
    assert cli("compare", EXAMPLES / "pbc/plan.toml").exit_code == 0
    evidence = read_evidence(Path("tausurv-comparison"))
    death, competing = evidence.comparison.studies
    assert (evidence.verdict, death.models.n, death.models.n_events) == ("pass", 312, 125)
    passed = {case.id for case in evidence.cases if case.verdict == "pass"}
    assert {each.case for study in (death, competing) for each in study.estimands.estimands} <= passed
    for model in death.models.models:
        assert {model.case, *model.score_cases} <= passed
        assert len(model.score_cases) == (25 if model.name == "aalen_additive" else 5)
    incidence, naive, specific, _ = competing.estimands.estimands[:4]
    assert all(a.estimate < b.estimate for a, b in zip(incidence.arms, naive.arms, strict=True))
    assert specific.contrasts[0].estimate == pytest.approx(death.estimands.estimands[1].contrasts[0].estimate, rel=1e-3)
    for each in evidence.comparison.implementations:
        r, ours, statsmodels, *_ = each.engines
        assert (each.against, ours.outcome, statsmodels.outcome) == ("R", "agrees", "agrees")
        assert r.seconds > 0


def test_churn(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["run.py", str(tmp_path)])
    runpy.run_path(str(EXAMPLES / "churn/run.py"), run_name="__main__")
    models = read_evidence(tmp_path).comparison.studies[0].models
    assert (models.n, models.n_events, models.scheme) == (44_197, 44_197, "hold-out")
    assert min(models.models, key=lambda model: model.aic).name == "gengamma"
    assert np.ptp([model.scores["harrell_c"].estimate for model in models.models]) < 1e-3
    assert {(test.reduced, test.p_value < 1e-9) for test in models.tests} == {("weibull", True), ("lognormal", True)}
    members = pd.read_csv(tmp_path / "members.csv").merge(pd.read_csv(tmp_path / "predictions.csv"))
    assert len(members) == 44_197
    assert (members["tenure"] > members["median_tenure"]).mean() == pytest.approx(0.5, abs=0.01)
    assert (tmp_path / "report.html").stat().st_size < 300_000  # so it holds no member


def test_fading(cli, no_r):
    said = cli("compare", EXAMPLES / "fading/plan.toml").output
    assert "Its ranking fades." in said
    assert "against a constant hazard ratio" in said
    local = read_evidence(Path("tausurv-comparison")).comparison.studies[0].models.models[0].local
    assert local[0].lower > 0 > local[-1].lower


@pytest.mark.live
def test_dossier(cli):
    assert cli("validate", EXAMPLES / "dossier/plan.toml", "--install-r").exit_code == 0
    assert cli("verify").exit_code == 0
    assert read_evidence(Path("tausurv-report")).dossier.efficacy[0].arms == ["Placebo", "Low dose", "High dose"]


def test_the_table_from_r_to_python_has_every_public_name():
    page = (EXAMPLES.parent / "docs/r-to-python.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\bts\.(\w+)", page)) == set(ts.__all__)
