import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tausurv as ts
from parity.cli import app
from parity.r import toolchain
from parity.r.live import LiveR
from tausurv.data.datasets import FIXTURES

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


def pytest_runtest_setup(item):
    if item.get_closest_marker("shared_data") and not SHARED.is_dir():
        pytest.skip("the third-party files in ../shared are absent")
    if item.get_closest_marker("live"):
        toolchain.install(print)


@pytest.fixture(scope="session")
def live_r():
    """The pinned R. `live_r.evaluate(code, columns)` runs any script."""
    with LiveR(toolchain.install(print)) as engine:
        yield engine


@pytest.fixture(scope="session")
def shared():
    return SHARED


@pytest.fixture
def lung():
    return ts.datasets.load("lung")


@pytest.fixture(scope="session")
def reported_case():
    """The data of a folder of fixtures/cases, and R's answer."""

    def read(name):
        folder = FIXTURES / "cases" / name
        expect = json.loads((folder / "case.json").read_text())["expect"]
        return ts.read_data(folder / "data.csv"), expect

    return read


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False)


@pytest.fixture
def no_r(tmp_path, monkeypatch):
    monkeypatch.setenv("TAUSURV_CACHE", str(tmp_path / "empty-cache"))
    monkeypatch.delenv("TAUSURV_R_HOME", raising=False)
