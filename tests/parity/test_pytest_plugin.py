"""The pytest plugin, run as a user's project would run it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import parity
import tausurv as ts
from parity.testing import RReference

COX = ("cox", "Surv(time, status) ~ age + sex")
PLAN = '[data]\nexample = "lung"\n[[analysis]]\nid = "a"\nmethod = "logrank"\nformula = "Surv(time, status) ~ sex"'
TESTS = """
import os, pytest, tausurv as ts

@pytest.mark.parametrize("name", ["a/b", "a b"])
def test_own(r_reference, name):
    data = ts.datasets.load("lung")[int(os.environ.get("SKIP", 0)) if name == "a/b" else 5 :]
    r_reference.assert_matches(data.groupby("sex").size(), "groups.n", "logrank", "Surv(time, status) ~ sex", data)
    r_reference.assert_agrees("logrank", "Surv(time, status) ~ sex", data, rho=1)
"""


def run_pytest(folder, *arguments, **environment):
    environment |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(Path(parity.__file__).parents[1])}
    command = [sys.executable, "-m", "pytest", "-p", "parity.pytest_plugin", "-v", *arguments]
    output = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True).stdout
    return dict(re.findall(r"::(.+) (PASSED|FAILED|ERROR) +\[", output)), output


def test_other_projects_pay_for_no_imports_and_keep_their_toml_files(tmp_path):
    (tmp_path / "test_data.toml").write_text("a = 1")
    (tmp_path / "test_a.py").write_text(
        "import sys\ndef test_a():\n    assert 'parity.pytest_plugin' in sys.modules\n"
        "    assert not {'numpy', 'pandas', 'pydantic', 'tausurv', 'reports'} & set(sys.modules)"
    )
    outcomes, output = run_pytest(tmp_path)
    assert outcomes == {"test_a": "PASSED"}, output


@pytest.mark.live
def test_record_then_replay_without_r(tmp_path):
    (tmp_path / "test_mine.py").write_text(TESTS)
    (tmp_path / "test_plan.toml").write_text(PLAN)
    passing = dict.fromkeys(("test_own[a/b]", "test_own[a b]", "a", "(verdict)"), "PASSED")
    outcomes, output = run_pytest(tmp_path, "--r-reference", "record")
    assert (outcomes, "per-subject values" in output) == (passing, True), output

    (tmp_path / "pytest.ini").write_text("[pytest]\ntausurv_plans = unrecorded.toml")
    (tmp_path / "unrecorded.toml").write_text(PLAN.replace('"a"', '"b"'))
    outcomes, output = run_pytest(tmp_path, "-k", "not (unrecorded and verdict)", SKIP="1", TAUSURV_CACHE=str(tmp_path))
    assert outcomes == passing | {"test_own[a/b]": "FAILED", "b": "FAILED"}, output
    assert "The recording is stale" in output
    assert "tausurv r install" in output


@pytest.mark.live
def test_the_users_own_values_are_held_to_r(lung):
    coef = ts.cox(COX[1], lung).coef
    assert list(parity.r_answer(*COX, lung)["coefficients"]["term"]) == ["age", "sex"]
    for values in (coef, coef[::-1], coef.to_dict(), coef.tolist()):
        parity.assert_matches(values, "coefficients.estimate", *COX, lung)
    parity.assert_matches(coef.round(6), "coefficients.estimate", *COX, lung, tolerance=1e-4)
    wrong = {
        r"1 of 2 values are outside the tolerance.\n  sex: -0.51\d+ against R's -0.513": coef * [1, 1 + 1e-8],
        "missing or infinite": coef * [1, np.nan],
        "you gave 1 values, and R has 2": coef.iloc[0],
        "Your labels are 'AGE', 'SEX'": coef.rename(str.upper),
        "2 of 2 values": coef.tolist()[::-1],
    }
    for message, values in wrong.items():
        with pytest.raises(AssertionError, match=message):
            parity.assert_matches(values, "coefficients.estimate", *COX, lung)
    with pytest.raises(ts.InputError, match=r"Did you mean 'coefficients.estimate'"):
        parity.assert_matches(coef, "coefficient.estimate", *COX, lung)


@pytest.mark.live
@pytest.mark.parametrize("check", ["parity", "fixture"])
def test_a_disagreement_prints_the_worst_value(lung, monkeypatch, check):
    from tausurv.models.cox import Cox

    monkeypatch.setattr(Cox, "aic", 1.5)
    with pytest.raises(AssertionError, match=r"fit.aic: .* Worst: 1.5 against 1489.69"):
        (parity if check == "parity" else RReference()).assert_agrees(*COX, lung)
