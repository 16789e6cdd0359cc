"""The R worker: what it receives, what it is shielded from, and how it fails."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from parity.api import analysis_of
from parity.errors import ReferenceUnavailableError
from parity.r import toolchain, wire
from parity.r.live import LiveR
from parity.run import run

pytestmark = pytest.mark.live
KM = "Surv(time, status) ~ sex"
PID = "list(r = list(pid = Sys.getpid(), folder = Sys.getenv('TMPDIR')))"


def process_of(engine):
    found = engine.evaluate(PID, {}).tables["r"]
    return int(found["pid"][0]), Path(found["folder"][0])


def ended(pid, seconds=10):
    deadline = time.monotonic() + seconds
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    except psutil.NoSuchProcess:
        pass
    return True


@pytest.fixture
def awkward():
    data = {
        "time": [0.1, -0.0, np.nan, np.inf, 5e-324],
        "é": ["x", "ü😀", None, "NA", "y"],
        "f": pd.Categorical(["b", "a", None, "b", "b"], ["b", "z", "a"]),
        "flag": pd.array([True, None, False, True, True], "boolean"),
    }
    return analysis_of("kaplan_meier", "Surv(time) ~ .", pd.DataFrame(data), {})


def test_r_holds_the_bits_that_were_sent(live_r, awkward):
    assert live_r.evaluate("list()", awkward.columns).received_sha256 == awkward.data_sha256


def test_one_bit_lost_on_the_way_changes_the_hash(live_r, awkward, monkeypatch):
    expected, ((name, kind, content, levels), *others) = awkward.data_sha256, wire.encode(awkward.columns)
    monkeypatch.setattr(
        wire, "encode", lambda _: [(name, kind, bytes([content[0] ^ 1]) + content[1:], levels), *others]
    )
    assert live_r.evaluate("list()", awkward.columns).received_sha256 != expected


def test_the_session_is_described_without_folders(live_r):
    reference = live_r.describe()
    assert f"survival_{reference.packages['survival']}" in reference.session_info
    assert str(toolchain.cache_dir()) not in reference.session_info
    assert " /" not in reference.session_info


def test_the_users_r_settings_do_not_reach_the_worker(tmp_path, monkeypatch):
    found, library = toolchain.require(), tmp_path / "library"
    library.mkdir()
    (tmp_path / ".Renviron").write_text(f"R_LIBS={library}\nFROM_RENVIRON=yes\n")
    (tmp_path / ".Rprofile").write_text(f'options(digits = 3); file.create("{tmp_path}/profile-ran")\n')
    settings = {"HOME": tmp_path, "R_PROFILE_USER": tmp_path / ".Rprofile", "R_ENVIRON_USER": tmp_path / ".Renviron"}
    settings |= dict.fromkeys(("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE"), library)
    for key, value in (settings | {"R_HOME": "/nowhere", "LANGUAGE": "de", "R_DEFAULT_PACKAGES": "NULL"}).items():
        monkeypatch.setenv(key, str(value))
    monkeypatch.chdir(tmp_path)
    code = "list(r = list(libraries = .libPaths(), set = Sys.getenv('FROM_RENVIRON'), digits = getOption('digits')))"
    with LiveR(found) as engine:
        seen = engine.evaluate(f"as.numeric('x'); {code}", {})
    assert [Path(each).resolve() for each in seen.tables["r"]["libraries"]] == [(found.r_home / "library").resolve()]
    assert (seen.tables["r"]["set"][0], seen.tables["r"]["digits"][0]) == ("", 7)
    assert seen.warnings == ("NAs introduced by coercion",)
    assert not (tmp_path / "profile-ran").exists()


def test_a_script_finds_nothing_of_the_one_before(live_r):
    live_r.evaluate("left <- 1; options(digits = 3); list()", {})
    seen = live_r.evaluate("list(r = list(left = exists('left'), digits = getOption('digits')))", {}).tables["r"]
    assert (seen["left"][0], seen["digits"][0]) == (0, 7)


def test_after_each_fault_the_other_cases_finish(lung):
    faults = {
        "killed": ("tools::pskill(Sys.getpid(), tools::SIGKILL)", "stopped without an answer"),
        "quits": ("quit(status = 0)", "stopped without an answer"),
        "hangs": ("repeat {}", "time limit of 0.3 s"),
        "older R": ("survival::no_such_function()", "not an exported object"),
    }
    workers = []

    class Faulty(LiveR):
        def run(self, analysis):
            if analysis.note not in faults:
                return super().run(analysis)
            workers.append(process_of(self))
            return self.evaluate(faults[analysis.note][0], analysis.columns, 0.3 if analysis.note == "hangs" else 60)

    base = analysis_of("kaplan_meier", KM, lung, {})
    with Faulty(toolchain.require()) as engine:
        evidence = run("faults", [replace(base, id=name, note=name) for name in ("first", *faults, "last")], engine)
    assert [case.verdict for case in evidence.cases] == ["pass", *["incomplete"] * 4, "pass"]
    assert evidence.verdict == "incomplete"
    for case in evidence.cases[1:-1]:
        assert faults[case.id][1] in case.problems[0]
    assert all(ended(pid) and not folder.exists() for pid, folder in workers)


@pytest.mark.parametrize(
    "code", ["library(absent)", "survival::aeqSurv(1, newer = 1)", 'stopifnot(packageVersion("survival") >= "99.0")']
)
def test_what_an_older_r_lacks_is_no_refusal(live_r, code):
    with pytest.raises(ReferenceUnavailableError, match="could not run the script"):
        live_r.evaluate(code, {})
    assert live_r.evaluate("stop('bad data')", {}).error == "bad data"


def test_an_r_that_died_while_idle_costs_no_case(live_r):
    pid, folder = process_of(live_r)
    os.kill(pid, signal.SIGKILL)
    assert ended(pid)
    time.sleep(0.2)  # until its last thread has gone too
    assert process_of(live_r)[0] != pid
    assert not folder.exists()


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_an_interrupted_run_leaves_no_r_and_keeps_the_earlier_report(tmp_path, sent, status):
    mark, out = tmp_path / "busy", tmp_path / "out"
    out.mkdir()
    (out / "report.html").write_text("earlier")
    (tmp_path / "plan.toml").write_text(
        f'[data]\nexample="lung"\n[[analysis]]\nid="a"\nmethod="logrank"\nformula="{KM}"'
    )
    hang = f"cat(Sys.getpid(), Sys.getenv('TMPDIR'), file = 'm'); file.copy('m', '{mark}'); repeat {{}}"
    program = f"import parity.r.script as s, parity.cli as c; s.script = lambda _: {hang!r}; c.main()"
    command = [sys.executable, "-c", program, "validate", tmp_path / "plan.toml", "--out", out]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and not (mark.exists() and mark.read_text()):
            time.sleep(0.05)
        process.send_signal(sent)
        assert b"Traceback" not in process.communicate(timeout=30)[1]
    pid, folder = mark.read_text().split(maxsplit=1)
    assert process.returncode == status
    assert ended(int(pid))
    assert not Path(folder).exists()
    assert {path.name: path.read_text() for path in out.iterdir()} == {"report.html": "earlier"}


def test_an_r_that_cannot_start_is_no_verdict(tmp_path):
    broken = toolchain.Toolchain(tmp_path, tmp_path / "python", pinned=True)
    with LiveR(broken) as engine, pytest.raises(ReferenceUnavailableError, match="could not be started"):
        engine.describe()
