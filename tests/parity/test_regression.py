"""Recordings, `tausurv diff`, JUnit XML, and output folders that fail or are shared."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import tausurv as ts
from parity import api, recording
from parity.errors import ReferenceUnavailableError
from parity.plan import read_plan
from parity.quantities import Output
from parity.run import run
from reports.evidence import read_evidence
from reports.output import write_files

pytestmark = pytest.mark.live
RECORDING = Path("plan.recording.json.gz")
PLAN = """
[data]
path = "lung.csv"
[[analysis]]
id = "test <b>\\u001b"
method = "logrank"
formula = "Surv(time, status) ~ sex"
[[analysis]]
id = "cox"
method = "cox"
formula = "Surv(time, status) ~ age"
"""
REPLAY = ("validate", "plan.toml", "--reference", "recorded")


@pytest.fixture(scope="module")
def original(tmp_path_factory, live_r):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "plan.toml").write_text(PLAN)
    ts.datasets.load("lung").to_csv(folder / "lung.csv", index=False)
    recording.record(read_plan(folder / "plan.toml"), live_r)
    return folder


@pytest.fixture(autouse=True)
def project(original, tmp_path, cli):
    """The current folder holds a plan, its data and its recording."""
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)


def verdicts(folder="tausurv-report"):
    return [case.verdict for case in read_evidence(Path(folder)).cases]


def age_one_patient():
    data = ts.read_data("lung.csv")
    data.loc[0, "age"] += 1
    data.to_csv("lung.csv", index=False)


def altered(path, change):
    """Write a copy of the recording in which R's answer to the Cox model is changed."""
    old = recording.read_recording(RECORDING)
    change(old.answers["cox"])
    recording.write_recording(Path(path), old.reference.model_copy(update={"r_version": "9.9.9"}), old.answers)


def scale(table, column, factor):
    def change(answer):
        answer.numbers[table][column][0] *= factor

    return change


def test_recording_again_gives_the_same_bytes_and_a_caution(cli):
    result = cli("record", "plan.toml", "--out", "again")
    assert (result.exit_code, "per-subject values" in result.stdout) == (0, True)
    again, first = (recording.read_recording(path) for path in ("again" / RECORDING, RECORDING))
    assert again.answers == first.answers
    recording.write_recording("again" / RECORDING, first.reference, again.answers)
    assert ("again" / RECORDING).read_bytes() == RECORDING.read_bytes()


def test_a_recording_serves_without_r(cli, no_r):
    result = cli(*REPLAY)
    assert (result.exit_code, "R did not run" in result.stdout, verdicts()) == (0, True, ["pass", "pass"])


@pytest.mark.parametrize(
    "change",
    [
        age_one_patient,
        lambda: Path("plan.toml").write_text(PLAN + 'ties = "breslow"'),
        lambda: Path("plan.toml").write_text(PLAN.replace("~ age", "~ age + sex")),
        lambda: Path("plan.toml").write_text(PLAN.replace('id = "cox"', 'id = "other"')),
    ],
    ids=["data", "option", "formula", "id"],
)
def test_a_change_makes_its_case_stale(cli, change):
    change()
    result = cli(*REPLAY)
    assert (result.exit_code, "stale" in result.stdout, verdicts()) == (3, True, ["pass", "incomplete"])


def test_a_recording_outlives_a_change_of_script_unless_it_lacks_a_quantity():
    analysis = read_plan(Path("plan.toml")).analyses[1]
    answer = recording.read_recording(RECORDING).answers["cox"]
    answer = answer.model_copy(update={"side": answer.side.model_copy(update={"code": "# older"})})
    assert recording.replay(answer, analysis).code == "# older"
    del answer.numbers["vcov"]
    with pytest.raises(ReferenceUnavailableError, match=r"stale.*other quantities"):
        recording.replay(answer, analysis)


@pytest.mark.parametrize(
    "spoil", [lambda b: b[: len(b) // 2], lambda b: b[:99] + bytes([b[99] ^ 1]) + b[100:], lambda b: b"", bytes.upper]
)
def test_a_corrupt_recording_is_no_verdict(cli, spoil):
    RECORDING.write_bytes(spoil(RECORDING.read_bytes()))
    result = cli(*REPLAY)
    assert (result.exit_code, "is damaged" in result.stderr) == (3, True)
    assert cli("diff", RECORDING, RECORDING).exit_code == 2


def test_long_columns_are_recorded_bit_for_bit():
    analysis, reference = read_plan(Path("plan.toml")).analyses[1], recording.read_recording(RECORDING).reference
    values = np.r_[np.nan, -np.inf, -0.0, 5e-324, np.random.default_rng(0).standard_normal(30_000)]
    answer = recording.Answer.of(analysis, Output("", {"t": {"long": values, "short": values[:4]}}))
    recording.write_recording(Path("long.gz"), reference, {"cox": answer})
    table = recording.read_recording(Path("long.gz")).answers["cox"].output().tables["t"]
    assert (table["long"].tobytes(), table["short"].tobytes()) == (values.tobytes(), values[:4].tobytes())


def test_a_corrupt_recording_costs_only_its_own_plan():
    Path("other.toml").write_text(PLAN.replace('id = "', 'id = "other '))
    Path("other.recording.json.gz").write_bytes(b"?")
    plans = [read_plan(Path(name)) for name in ("other.toml", "plan.toml")]
    evidence = run("both", [each for plan in plans for each in plan.analyses], recording.Recorded(plans))
    assert [case.verdict for case in evidence.cases] == ["incomplete", "incomplete", "pass", "pass"]


def test_a_partial_recording_never_replaces_an_earlier_one(live_r):
    class Older:
        describe = live_r.describe

        def run(self, analysis):
            return live_r.evaluate("newer_function()", {}) if analysis.id == "cox" else live_r.run(analysis)

    plan, before = read_plan(Path("plan.toml")), RECORDING.read_bytes()
    with pytest.raises(ReferenceUnavailableError, match="left as it was"):
        recording.record(plan, Older())
    assert RECORDING.read_bytes() == before
    RECORDING.unlink()
    with pytest.raises(ReferenceUnavailableError, match="lacks these"):
        recording.record(plan, Older())
    assert [case.verdict for case in api.validate("plan.toml", reference="recorded").cases] == ["pass", "incomplete"]


def test_diff_of_recordings_says_what_moved_and_by_how_much(cli):
    altered("new.gz", scale("coefficients", "std_err", 1 + 5e-6))
    result = cli("diff", RECORDING, "new.gz")
    assert result.exit_code == 1
    for text in (result.stdout, Path("tausurv-diff/diff.html").read_text()):
        assert all(part in text for part in ("coefficients.std_err at age", "5.3", "9.9.9", "1 case changed"))


def test_diff_minds_a_table_that_one_recording_lacks_but_not_one_that_both_do(cli):
    altered("new.gz", lambda answer: answer.numbers.pop("vcov"))
    assert [cli("diff", old, "new.gz", "--plan", "plan.toml").exit_code for old in (RECORDING, "new.gz")] == [1, 0]


def test_diff_passes_a_move_within_tolerance(cli):
    altered("new.gz", scale("coefficients", "std_err", 1 + 5e-13))
    result = cli("diff", RECORDING, "new.gz")
    assert (result.exit_code, "1 array moved, keeping 12.3 digits" in result.stdout) == (0, True)


def test_diff_without_the_plan_shows_no_value(cli):
    altered("new.gz", scale("coefficients", "std_err", 2))
    Path("lung.csv").unlink()
    result = cli("diff", RECORDING, "new.gz")
    assert result.exit_code == 1
    assert "cox: coefficients.std_err: 1 of 1 values are outside the tolerance. (0.0 digits kept)" in result.stdout


def test_diff_of_runs(cli):
    cli(*REPLAY, "--out", "old")
    assert cli("diff", "old", "old/evidence.json").exit_code == 0
    assert cli("diff", "old", RECORDING).exit_code == 2
    altered(RECORDING, scale("coefficients", "estimate", 1.002))
    assert cli(*REPLAY, "--out", "new").exit_code == 1
    result = cli("diff", "old", "new")
    assert result.exit_code == 1
    assert all(part in result.stdout for part in ("verdict: pass -> fail", "R's coefficients.estimate at age", "2.6 d"))
    assert "tausurv's" not in result.stdout


def test_diff_of_runs_on_other_data_shows_both_sides_move(cli):
    cli(*REPLAY, "--out", "old")
    age_one_patient()
    cli(*REPLAY, "--out", "stale")
    assert cli("diff", "stale", "stale").exit_code == 3
    Path("plan.toml").write_text(PLAN.replace('id = "test', 'id = "<i>'))
    assert cli("validate", "plan.toml", "--out", "new").exit_code == 0
    result, page = cli("diff", "old", "new"), Path("tausurv-diff/diff.html")
    expected = ("SHA-256 of lung", "the data or the analysis", "tausurv's coefficients.estimate", "only in the new one")
    assert all(part in result.stdout for part in expected)
    assert "\x1b" not in result.stdout
    assert "&lt;i&gt; &lt;b&gt;" in page.read_text()


@pytest.mark.parametrize(
    ("change", "status", "tag"),
    [
        (lambda: None, 0, None),
        (lambda: altered(RECORDING, scale("coefficients", "estimate", 2)), 1, "failure"),
        (age_one_patient, 3, "error"),
    ],
)
def test_junit(cli, change, status, tag):
    change()
    assert cli(*REPLAY, "--junit", "ci/junit.xml").exit_code == status
    (suite,) = ElementTree.parse("ci/junit.xml").getroot()
    found = [(test.get("name"), [child.tag for child in test]) for test in suite]
    assert found == [("test <b>\\x1b", []), ("cox", [tag] if tag else [])]
    assert [int(suite.get(key)) for key in ("tests", "failures", "errors")] == [2, tag == "failure", tag == "error"]


def test_two_writers_leave_the_files_of_one(tmp_path):
    names = [f"{number}.txt" for number in range(20)]
    with ThreadPoolExecutor(2) as pool:
        for _ in range(5):
            list(pool.map(lambda mark: write_files(tmp_path / "out", dict.fromkeys(names, mark)), (b"a", b"b")))
            assert len({path.read_bytes() for path in (tmp_path / "out").iterdir()}) == 1
