"""The dossier and its bundle, from a study's file to `verify`."""

import base64
import contextlib
import hashlib
import io
import json
import os
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tausurv as ts
from parity import bundle
from parity.cli import app
from parity.installation import installation
from parity.method import method_named
from parity.run import run
from parity.verdicts import settled
from parity.verify import verify
from reports.evidence import read_evidence
from reports.render import page_of, render
from tausurv.data.datasets import FIXTURES

pytestmark = pytest.mark.live

DATA = '[data]\npath = "adtte.xpt"\n'
LOGRANK = '[[analysis]]\nid = "test"\nmethod = "logrank"\nformula = "Surv(AVAL, CNSR == 0) ~ TRTP"\n'


def two_commands(source, folder):
    shutil.copy(source, folder)
    with contextlib.chdir(folder):
        for command in (["init", "adtte.xpt"], ["validate", "plan.toml"], ["verify"]):
            result = CliRunner().invoke(app, command)
            assert result.exit_code == 0, result.output
    return folder / "tausurv-report"


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    return two_commands(FIXTURES / "data" / "adtte.xpt", tmp_path_factory.mktemp("study"))


@pytest.fixture
def copy(made_up, tmp_path):
    return shutil.copytree(made_up, tmp_path / "copy")


@pytest.fixture
def rscript(live_r):
    def reproduce(script, *arguments):
        command = [live_r.toolchain.r_home / "bin" / "Rscript", "--vanilla", script, *arguments]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C.UTF-8"})

    return reproduce


def assert_reproduced(done, analyses, live_r):
    """The script's output is every value of R's tables, per-subject ones aside."""
    assert done.returncode == 0, done.stderr
    printed, count = pd.read_csv(io.StringIO(done.stdout), dtype=str, keep_default_na=False), 0
    for analysis in analyses:
        tables = live_r.run(analysis).tables
        for name, table in method_named(analysis.method).tables(analysis).items():
            for column in () if table.per_subject else table.quantities:
                rows = printed[(printed["analysis"] == analysis.id) & (printed["quantity"] == f"{name}.{column}")]
                np.testing.assert_array_equal(
                    [float(v.replace("NA", "nan")) for v in rows["value"]], tables[name][column]
                )
                for key in (key for key in table.keys if tables[name][key].dtype == object and len(rows)):
                    assert rows[key].tolist() == tables[name][key].tolist()
                count += len(rows)
    assert count == len(printed) > 0


def test_two_commands_give_a_dossier_whose_table_is_the_trials(made_up):
    evidence, adtte = read_evidence(made_up), ts.datasets.load("adtte")
    assert {path.name for path in made_up.iterdir()} == {
        *("report.html", "evidence.json", "plan.toml", "reproduce.R", "manifest.sha256")
    }
    assert all(case.received_sha256 == case.sent_sha256 != "" for case in evidence.cases)
    assert "attached base packages" in evidence.reference.session_info
    (table,) = evidence.dossier.efficacy
    assert table.arms == ["Placebo", "Low dose", "High dose"]
    rows = {row.label: row.cells for row in table.rows}
    for arm, events, curve in zip(table.arms, rows["With an event"], table.curves, strict=True):
        own = adtte[adtte["TRTP"] == arm]
        assert events[0].ours == (own["CNSR"] == 0).sum()
        assert curve.at_risk == [(own["AVAL"] >= time).sum() for time in table.ticks]
    fit = ts.cox("Surv(AVAL, CNSR == 0) ~ factor(TRTPN)", adtte)
    placebo, *doses = rows["Hazard ratio (95% CI)"]
    assert (placebo, [dose[0].reference for dose in doses]) == ([], pytest.approx(np.exp(fit.coef).tolist()))
    assert {"Median", "χ² on 2 df", "Proportional hazards, p-value", "Difference (95% CI)"} <= rows.keys()


@pytest.mark.shared_data
def test_the_pilot_study_passes_in_two_commands(shared, tmp_path, rscript, live_r, study):
    (folder := tmp_path / "pilot").mkdir()
    report = two_commands(shared / "data" / "adam" / "adtte.xpt", folder)
    assert "254 subjects, 152 events" in (report / "report.html").read_text()
    shutil.copy(folder / "adtte.xpt", tmp_path)
    assert_reproduced(rscript(report / "reproduce.R"), study((folder / "plan.toml").read_text()).analyses, live_r)


def test_the_r_script_follows_joins_filters_and_odd_names(study, tmp_path, rscript, live_r, dossier_of):
    adsl = ts.datasets.load("adsl").assign(**{"body mass": lambda d: (d["AGE"] * 7 % 13 + 0.5).where(d.index > 2)})
    adsl["STAGE"] = adsl["STAGE"].replace("IV", '"); stop("é')
    (tmp_path / "adsl.csv").write_text("Subjects\n\n" + adsl[::-1].to_csv(sep=";", decimal=",", index=False))
    plan = study(
        """conventions = "sas"
        [data]
        path = "adtte.xpt"
        join = "adsl.csv"
        where = 'PPROTFL == "Y" & ADT < "2022-12-01"'
        columns = { months = "AVAL / 30.4375", old = "AGE >= 65" }
        levels = { TRTP = ["Placebo", "Low dose", "High dose"] }
        [[analysis]]
        id = "two \\"arms\\""
        method = "cox"
        formula = "Surv(months, CNSR == 0) ~ TRTP + STAGE + `body mass` + strata(old)"
        where = 'TRTP != "Placebo"'
        [[analysis]]
        id = "example"
        data = "lung"
        method = "kaplan_meier"
        formula = "Surv(time, status) ~ sex"
        """
    )
    evidence, folder = dossier_of(plan), tmp_path / "elsewhere" / "report"
    assert evidence.verdict == "pass"
    bundle.write_bundle(evidence, plan, folder)
    assert_reproduced(rscript(folder / "reproduce.R", tmp_path), plan.analyses, live_r)
    (tmp_path / "adtte.xpt").write_bytes(b"other")
    assert "is not the file that was validated" in rscript(folder / "reproduce.R", tmp_path).stderr


def test_two_runs_differ_only_in_time(made_up, study, dossier_of):
    def timeless(text):
        return json.loads(text, object_hook=lambda record: record | {"created": 0, "seconds": 0})

    again = dossier_of(study((made_up / "plan.toml").read_text()))
    assert timeless(again.model_dump_json()) == timeless((made_up / "evidence.json").read_text())


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda folder: (folder / "reproduce.R").write_text("1"), "Changed: reproduce.R"),
        (lambda folder: (folder / "plan.toml").unlink(), "Missing: plan.toml"),
        (lambda folder: (folder / "evidence.json").write_text("{"), "not an evidence record"),
        (lambda folder: (folder / "manifest.sha256").unlink(), "Missing: manifest.sha256"),
        (lambda folder: (folder / "manifest.sha256").write_text(f"{'0' * 64}  ../x\n"), "Damaged: manifest.sha256"),
        (lambda folder: (folder / "a").mkdir() or (folder / "a" / ".b").touch(), "Added: a/.b"),
    ],
)
def test_verify_finds_any_changed_missing_or_added_file(copy, cli, spoil, problem):
    spoil(copy)
    result = cli("verify", copy)
    assert result.exit_code == 1
    assert problem in result.output


def rehash(folder):
    names = sorted(path.name for path in folder.iterdir() if path.name != bundle.MANIFEST)
    lines = (f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names)
    (folder / bundle.MANIFEST).write_text("".join(lines))


@pytest.mark.parametrize(
    ("path", "value", "problem"),
    [
        (("cases", 0, "quantities", 3, "pairs", 0, "ours"), 7, "its values give fail"),
        (("cases", 0, "quantities", 3, "digits"), 5, "its values give fail"),
        (("cases", 0, "quantities", 3, "tolerance"), 0.1, "not in the acceptance criteria"),
        (("cases", 0, "quantities"), [], "km is recorded as pass"),
        (("cases", 0, "reference", "warnings"), ["x"], "km is recorded as pass"),
        (("cases", 0, "received_sha256"), "0", "km is recorded as pass"),
        (("totals", "values"), 1, "The totals"),
        (("self_test", 0, "caught"), 0, "The run is recorded as pass"),
        (("dossier", "requirements", 0, "cases"), [], "traceability matrix"),
        (("dossier", "plan_sha256"), "0", "does not hold the plan"),
    ],
)
def test_verify_derives_the_verdicts_again_even_under_new_hashes(copy, path, value, problem):
    record = evidence = json.loads((copy / "evidence.json").read_text())
    for key in path[:-1]:
        record = record[key]
    record[path[-1]] = value
    (copy / "evidence.json").write_bytes(content := json.dumps(evidence).encode())
    (copy / "report.html").write_bytes(page_of(content))
    rehash(copy)
    assert problem in " ".join(verify(copy).problems)


def test_verify_reports_evidence_that_cannot_be_rendered(copy, cli):
    evidence = json.loads((copy / "evidence.json").read_text())
    (copy / "evidence.json").write_text(json.dumps(evidence | {"cases": evidence["cases"][1:]}))
    assert cli("verify", copy).exit_code == 1


def test_the_efficacy_table_takes_only_analyses_of_the_same_arms(study, dossier_of):
    analyses = [
        ("kaplan_meier", "I(AGE > 60)"),
        ("rmst", "I(AGE > 70)"),
        ("cox", "I(AGE > 70)"),
        ("cox", "I(AGE > 60) * SEX"),
        ("cox", "factor(I(AGE > 60)) + SEX"),
    ]
    blocks = [
        LOGRANK.replace("test", str(number)).replace("logrank", method).replace("TRTP", right)
        for number, (method, right) in enumerate(analyses)
    ]
    (table,) = dossier_of(study(DATA + "".join(blocks))).dossier.efficacy
    assert {row.case for row in table.rows} == {"0", "4"}


def test_verify_finds_an_edited_report_under_new_hashes_and_rendering_again_restores_it(copy, cli):
    page = (copy / "report.html").read_bytes()
    assert hashlib.sha256((copy / "evidence.json").read_bytes()).hexdigest().encode() in page
    (copy / "report.html").write_bytes(page.replace(b"173 events", b"137 events"))
    rehash(copy)
    assert verify(copy).problems == ["report.html is not what its evidence renders to."]
    cli("report", copy)
    assert (copy / "report.html").read_bytes() == page


def test_a_requirement_without_a_case_makes_the_run_incomplete(study, dossier_of, cli, tmp_path):
    wanted = "".join(f'[[requirement]]\nid = "U-{n}"\ntext = "Need {n}"\n' for n in (1, 2))
    plan = study(DATA + wanted + LOGRANK + 'requirements = ["U-1"]\n')
    evidence = dossier_of(plan)
    matrix = [(each.id, each.cases, each.verdict) for each in evidence.dossier.requirements[:3]]
    assert matrix == [("U-1", ["test"], "pass"), ("U-2", [], "incomplete"), ("REQ-LOGRANK", ["test"], "pass")]
    bundle.write_bundle(evidence, plan, tmp_path / "out")
    result = cli("verify", "out")
    assert (evidence.verdict, result.exit_code, result.output[:6]) == ("incomplete", 3, "Intact")


class Altered:
    """Live R, with its answers changed on their way."""

    def __init__(self, engine, alter):
        self.describe, self.run = engine.describe, lambda analysis: alter(engine.run(analysis))


def test_a_plans_own_criteria_apply_and_a_looser_one_shows_first(study, live_r):
    def shifted(output):
        output.tables["test"]["statistic"] = output.tables["test"]["statistic"] * (1 + 1e-8)
        return output

    def first_screen(acceptance):
        plan = study(DATA + LOGRANK + acceptance)
        evidence = run("", plan.analyses, Altered(live_r, shifted), criteria=plan.criteria)
        return evidence.verdict, "looser than the default" in render(evidence).split("<nav>")[0]

    assert first_screen("") == ("fail", False)
    assert first_screen("[acceptance]\nfit = 1e-12\n") == ("fail", False)
    assert first_screen("[acceptance]\ntolerance = 1e-6\n") == ("pass", True)


def test_other_bits_in_r_fail_the_case(study, live_r):
    plan = study(DATA + LOGRANK)
    engine = Altered(live_r, lambda output: replace(output, received_sha256="0"))
    evidence = run("", plan.analyses, engine, criteria=plan.criteria)
    assert evidence.cases[0].problems == ["The reference did not receive the same data, bit for bit."]
    assert {each.id: each.verdict for each in evidence.dossier.requirements}["RUN-DATA"] == "fail"


def test_installed_files_are_checked_against_their_record(tmp_path, made_up):
    (tmp_path / "tausurv").mkdir()
    (info := tmp_path / "tausurv_parity-1.dist-info").mkdir()
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"x").digest()).decode().rstrip("=")
    (info / "RECORD").write_text("".join(f"tausurv/{name}.py,sha256={digest},1\n" for name in "abc"))
    for name in "abc":
        (tmp_path / "tausurv" / f"{name}.py").write_text("x")
    assert (installation(tmp_path).recorded, installation(tmp_path).changed) == (True, [])
    (tmp_path / "tausurv" / "a.py").write_text("y")
    (tmp_path / "tausurv" / "b.py").rename(tmp_path / "tausurv" / "d.py")
    found = installation(tmp_path)
    assert found.changed == ["tausurv/a.py", "tausurv/b.py", "tausurv/d.py"]
    evidence = read_evidence(made_up)
    dossier = evidence.dossier.model_copy(update={"installation": found})
    assert settled(evidence.model_copy(update={"dossier": dossier})).verdict == "fail"


@pytest.mark.parametrize(
    ("method", "right"),
    [("cox", "AGE + TRTP + cluster(USUBJID)"), ("cox", "USUBJID"), ("kaplan_meier", "USUBJID"), ("logrank", "USUBJID")],
)
def test_no_subject_is_named(study, dossier_of, method, right):
    analysis = LOGRANK.replace("logrank", method).replace("TRTP", right)
    evidence = dossier_of(study(DATA + "where = 'AGE > 74'\n" + analysis))
    assert evidence.totals.values > 0
    assert "MADEUP" not in evidence.model_dump_json() + render(evidence)


def test_a_bundle_replaces_only_its_own_files(study, dossier_of, tmp_path):
    plan = study(DATA + LOGRANK)
    evidence = dossier_of(plan)
    bundle.write_bundle(evidence, plan, tmp_path)
    bundle.write_bundle(evidence, None, tmp_path)
    assert {path.name for path in tmp_path.glob("*.[tR]*")} == {"plan.toml"}
    (other := tmp_path / "other").mkdir()
    (other / "plan.toml").write_text("mine")
    with pytest.raises(ts.InputError, match="not part of an earlier report"):
        bundle.write_bundle(evidence, plan, other)


def test_a_failed_run_leaves_the_earlier_bundle_whole(copy, study, cli, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    study(DATA + LOGRANK)
    monkeypatch.setattr(os, "fsync", full)
    result = cli("validate", "plan.toml", "--out", copy)
    assert (result.exit_code, verify(copy).problems) == (2, [])
    assert "No space left" in result.output
