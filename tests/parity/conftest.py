import shutil

import pytest

from parity.plan import read_plan
from parity.run import run
from tausurv.data.datasets import FIXTURES


@pytest.fixture
def study(tmp_path):
    """Writes a plan beside copies of the made-up trial's files, and reads it."""
    for name in ("adtte.xpt", "adtte.csv", "adsl.csv"):
        shutil.copy(FIXTURES / "data" / name, tmp_path)

    def write(text):
        (tmp_path / "plan.toml").write_text(text, encoding="utf-8")
        return read_plan(tmp_path / "plan.toml")

    return write


@pytest.fixture
def dossier_of(live_r):
    return lambda plan: run(plan.title, plan.analyses, live_r, criteria=plan.criteria)
