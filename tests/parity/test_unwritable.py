"""Folders that really cannot be written to: read-only for a process without privileges, or full by a limit on size."""

import ctypes
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

import tausurv as ts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="drops privileges and finds processes as Linux does")

ROOT = Path(__file__).parents[2]
PLAN = """
[data]
example = "lung"
[[analysis]]
id = "km"
method = "kaplan_meier"
formula = "Surv(time, status) ~ sex"
"""
CAMPAIGN = "campaign --method kaplan_meier --workers 1 --out out --cases "
COMMANDS = ("validate plan.toml --out out", "record plan.toml --out out", "report out")
_DROP, _OVERRIDES = 24, (1, 2)
"""PR_CAPBSET_DROP, and the capabilities by which root ignores permissions."""


def python(folder, code, *arguments, most_bytes=None, **environment):
    """Root without its overrides obeys permissions as any user does, and can still read its own Python."""

    def restrict():
        import resource

        for capability in _OVERRIDES if os.geteuid() == 0 else ():
            assert ctypes.CDLL(None).prctl(_DROP, capability, 0, 0, 0) == 0
        if most_bytes is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    # Some versions of Python leave half a .pyc when they meet the limit.
    variables = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"} | environment
    variables = {name: str(value) for name, value in variables.items() if value is not None}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, env=variables, preexec_fn=restrict, capture_output=True, text=True)


def tausurv(folder, line, **options):
    """It must leave no process and no temporary file. Each child inherits the temporary folder, which marks it."""
    (temporary := folder / "tmp").mkdir(exist_ok=True)
    done = python(folder, "from parity.cli import main; main()", *line.split(), TMPDIR=temporary, **options)
    deadline = time.monotonic() + 10
    while (left := [*processes_with(temporary), *temporary.iterdir()]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not left
    return done


def processes_with(folder):
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"TMPDIR={folder}".encode() in path.read_bytes():
                yield path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def set_writable(folder, writable):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if writable else 0o555)


@pytest.fixture
def earlier(tmp_path, cli):
    """A folder with the output of an earlier run."""
    (tmp_path / "plan.toml").write_text(PLAN)
    assert [cli(*line.split()).exit_code for line in COMMANDS[:2]] == [0, 0]
    yield tmp_path / "out"
    set_writable(tmp_path, True)


@pytest.mark.live
def test_a_read_only_folder_is_named_and_left_whole(earlier):
    set_writable(earlier, False)
    before = contents(earlier)
    for line in (*COMMANDS, CAMPAIGN + "2"):
        done = tausurv(earlier.parent, line)
        assert (done.returncode, "Cannot write to out: Permission denied" in done.stderr) == (2, True), line
        assert contents(earlier) == before


@pytest.mark.live
def test_a_full_folder_is_named_and_left_whole(earlier):
    before = contents(earlier)
    for line in (*COMMANDS, f"init {ts.datasets.path('lung')} --out out/new.toml"):
        done = tausurv(earlier.parent, line, most_bytes=500 if "init" in line else 5000)  # R needs some to start
        assert (done.returncode, "File too large" in done.stderr) == (2, True), (line, done.stderr)
        assert contents(earlier) == before


@pytest.mark.live
def test_a_campaign_that_fills_its_folder_keeps_its_report_and_finished_cases(tmp_path):
    def finished():
        with closing(sqlite3.connect(journal)) as connection:
            return connection.execute("SELECT trial FROM trials ORDER BY number").fetchall()

    journal = tmp_path / "out" / "journal.sqlite"
    assert tausurv(tmp_path, CAMPAIGN + "2").returncode == 0
    before, cases = contents(journal.parent), finished()
    done = tausurv(tmp_path, CAMPAIGN + "50", most_bytes=journal.stat().st_size)
    assert (done.returncode, "out/journal.sqlite: disk I/O error" in done.stderr) == (2, True), done.stderr
    assert finished()[:2] == cases
    assert contents(journal.parent) == before | {journal: journal.read_bytes()}


@pytest.mark.parametrize("trouble", ["read-only install", "and no home", "full disk"])
def test_a_first_run_works_and_says_that_it_is_compiling(tmp_path, trouble):
    install, home = tmp_path / "install", tmp_path / "home"
    shutil.copytree(ROOT / "tausurv", install / "tausurv", ignore=shutil.ignore_patterns("__pycache__"))
    home.mkdir(0o555 if trouble == "and no home" else 0o755)
    set_writable(install, trouble == "full disk")
    code = "import tausurv as ts; print(ts.__file__, *ts.kaplan_meier(ts.Surv([1, 2], [1, 1])).estimate)"
    settings = {"PYTHONPATH": install, "HOME": home, "XDG_CACHE_HOME": None, "NUMBA_CACHE_DIR": None}
    done = python(install, code, most_bytes=0 if trouble == "full disk" else None, **settings)
    set_writable(install, True)
    assert done.stdout.split() == [str(install / "tausurv" / "__init__.py"), "0.5", "0.0"], done.stderr
    assert done.stderr.count("compiling") == 1
    assert ("NUMBA_CACHE_DIR" in done.stderr) == (trouble == "and no home")
    assert {path.parts[0] for path in (each.relative_to(tmp_path) for each in tmp_path.rglob("*.nbc"))} == (
        {"home"} if trouble == "read-only install" else set()
    )
