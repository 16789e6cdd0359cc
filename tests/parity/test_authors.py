"""The authors' code for R_E as a reference: its recorded outputs, and the adapter that runs a copy of it live."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

from parity import api
from parity.authors import code
from parity.authors.recorded import FOLDER
from parity.cases import judge
from parity.plan import read_plan
from parity.recording import Recorded
from parity.run import run_ours
from reports.evidence import read_evidence
from tausurv import InputError
from tausurv.data.datasets import FIXTURES

STAND_IN = Path(__file__).with_name("authors_stand_in.R")
LUNG = {"data": "lung", "formula": "Surv(time, status) ~ age + sex + ph.ecog"}
HEART = {"data": "heart", "formula": "Surv(start, stop, event) ~ age + surgery + transplant"}


@pytest.fixture(scope="module")
def suite_plan():
    return read_plan(FIXTURES / "plans" / "explained_variation.toml")


def write_plan(folder, **analyses):
    blocks = [{"id": name, "method": "explained_variation"} | keys for name, keys in analyses.items()]
    lines = ["[[analysis]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in block.items()) for block in blocks]
    (path := folder / "plan.toml").write_text("\n".join(lines))
    return path


def sides(plan, name):
    (analysis,) = (each for each in plan.analyses if each.id == name)
    return analysis, run_ours([analysis])[0], Recorded([plan]).run(analysis)


def test_the_suite_checks_every_recorded_output(suite_plan):
    records = {path.stem: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}
    due = {(name, key) for name, record in records.items() for key in ("authors", "definition") if key in record}
    options = [each.options for each in suite_plan.analyses if "recorded" in each.options]
    assert {(each["recorded"], each.get("convention", "definition")) for each in options} == due


def test_recorded_values_are_labelled_and_name_their_source(suite_plan):
    case = judge(*sides(suite_plan, "re-sim1001-cox-authors"))
    bases = {quantity.name: quantity.basis for quantity in case.quantities}
    assert (bases["recorded_authors.Re"], bases["recorded_original.Re"]) == ("authors", "published")
    assert case.verdict == "pass"
    assert "TimeMetric" in " ".join(case.remarks)


@pytest.mark.parametrize("name", ["re-sim1001-weibull-authors", "re-heart-cox-authors"])
def test_known_differences_are_strict(suite_plan, name):
    analysis, ours, theirs = sides(suite_plan, name)
    assert judge(analysis, ours, theirs).verdict == "known-difference"
    assert judge(analysis, ours, replace(theirs, tables=ours.tables)).verdict == "fail"
    wrong = ours.tables | {"measure": ours.tables["measure"] | {"std_err": ours.tables["measure"]["std_err"] * 1.01}}
    verdicts = {q.name: q.verdict for q in judge(analysis, replace(ours, tables=wrong), theirs).quantities}
    assert verdicts["recorded_authors.se"] == "fail"


@pytest.mark.live
def test_a_copy_runs_live_beside_each_analysis_that_it_can_do(cli, tmp_path):
    plan = write_plan(
        tmp_path,
        cox=LUNG,
        matrix=LUNG | {"censoring": "cox"},
        lognormal=LUNG | {"model": "aft", "dist": "lognormal"},
        weibull=LUNG | {"model": "aft"},
        additive={"data": "ovarian", "formula": "Surv(futime, fustat) ~ age", "model": "aalen_additive"},
        entries=HEART,
        given=HEART | {"censoring": "kaplan_meier"},
        score={"data": "lung", "formula": "Surv(time, status) ~ 1", "risk": "age"},
    )
    result = cli("validate", plan, "--authors-code", STAND_IN, "--out", "out")
    assert result.exit_code == 0, result.output
    evidence = read_evidence(tmp_path / "out")
    live = {case.id.split("+")[0]: case.verdict for case in evidence.cases if case.id.endswith("+authors-code")}
    agreeing = dict.fromkeys(("cox", "matrix", "lognormal", "additive", "given"), "pass")
    assert live == agreeing | dict.fromkeys(("weibull", "entries"), "known-difference")
    record, report = evidence.authors_code, (tmp_path / "out" / "report.html").read_text()
    assert record.sha256 == hashlib.sha256(STAND_IN.read_bytes()).hexdigest()
    assert (record.published, record.not_run) == (False, ["score"])
    assert record.sha256 in report
    assert not [file for file in (tmp_path / "out").iterdir() if str(STAND_IN.parent) in file.read_text()]
    assert "summary.re" not in report + (tmp_path / "out" / "evidence.json").read_text()


@pytest.mark.live
def test_the_setting_names_a_copy_and_a_wrong_answer_fails(tmp_path, monkeypatch):
    (wrong := tmp_path / "wrong.R").write_text(STAND_IN.read_text().replace("Re = s[1]", "Re = 1e-6 + s[1]"))
    monkeypatch.setenv(code.SETTING, str(wrong))
    evidence = api.validate(write_plan(tmp_path, cox=LUNG))
    assert evidence.verdict == "fail"
    assert [q.name for case in evidence.cases for q in case.quantities if q.verdict == "fail"] == ["authors.Re"]


@pytest.mark.live
@pytest.mark.parametrize(("text", "message"), [("x <- 1", "no function re"), ("re <- (", "not the authors' code")])
def test_another_file_is_refused(tmp_path, live_r, text, message):
    (other := tmp_path / "other.R").write_text(text)
    with pytest.raises(InputError, match=message):
        code.prepare(other, read_plan(write_plan(tmp_path, cox=LUNG)).analyses, live_r)


def test_refusals_come_before_r_starts(tmp_path):
    analyses = read_plan(write_plan(tmp_path, cox=LUNG)).analyses
    with pytest.raises(InputError, match="not a file"):
        code.prepare(tmp_path / "absent.R", analyses, None)
    with pytest.raises(InputError, match="No analysis"):
        code.prepare(STAND_IN, [replace(analyses[0], options={"holdout": 3})], None)
    with pytest.raises(InputError, match="only in live R"):
        api.validate(reference="recorded", authors_code=STAND_IN)
    with pytest.raises(InputError, match=r"GB for 228,000 rows"):
        code.prepare(STAND_IN, [replace(analyses[0], data=analyses[0].data.sample(228_000, replace=True))], None)


def test_a_plan_cannot_name_code_to_run(tmp_path):
    with pytest.raises(InputError, match="Unknown key 'authors_code'"):
        read_plan(write_plan(tmp_path, cox=LUNG | {"authors_code": str(STAND_IN)}))
