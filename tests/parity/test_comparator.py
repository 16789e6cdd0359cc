"""The comparator fails what it should, and the verdict follows it."""

from dataclasses import replace

import numpy as np
import pytest

from parity import selftest
from parity.api import analysis_of
from parity.cases import judge
from parity.comparator import compare
from parity.errors import ReferenceUnavailableError
from parity.method import method_named
from parity.plan import read_plan
from parity.quantities import Quantity, Table, as_columns, column
from parity.recording import Recorded
from parity.run import run
from tausurv.data.datasets import FIXTURES

CLOSE = Quantity(1e-9)


def verdict(quantity, ours, theirs):
    table = Table((), {"x": quantity, "size": Quantity()})
    sides = ({"t": as_columns({"x": value, "size": 2.0})} for value in (ours, theirs))
    return compare({"t": table}, *sides)[0]


@pytest.mark.parametrize(
    ("quantity", "ours", "theirs", "expected"),
    [
        (CLOSE, 1 + 9e-10, 1, "pass"),
        (CLOSE, 1 + 11e-10, 1, "fail"),
        (CLOSE, 1e-200, 2e-200, "fail"),
        (CLOSE, 1e-17, 0, "fail"),
        (CLOSE, np.nan, np.nan, "pass"),
        (CLOSE, np.nan, 1, "fail"),
        (CLOSE, 1, np.inf, "fail"),
        (CLOSE, -np.inf, np.inf, "fail"),
        (CLOSE, np.nan, np.inf, "fail"),
        (Quantity(), np.nextafter(3, 4), 3, "fail"),
        (Quantity(1e-9, column("size")), 1e-9, 0, "pass"),
        (Quantity(1e-9, column("size")), 3e-9, 0, "fail"),
        (Quantity(1e-9, p_value=True), 1e-17 * (1 + 5e-8), 1e-17, "pass"),
        (Quantity(1e-9, p_value=True), 1e-17 * (1 + 1e-7), 1e-17, "fail"),
        (Quantity(1e-9, p_value=True), 0, 1e-17, "fail"),
    ],
)
def test_one_value(quantity, ours, theirs, expected):
    assert verdict(quantity, ours, theirs).verdict == expected


def test_digits_are_the_log_relative_error():
    assert verdict(CLOSE, 100.001, 100).digits == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize(
    ("ours", "problem"),
    [
        ({}, "did not return"),
        ({"t": {"key": ["a", "b"], "x": [1, 2], "new": [1, 2]}}, "does not declare"),
        ({"t": {"key": ["a"], "x": [1]}}, "has 1 rows"),
        ({"t": {"key": ["b", "a"], "x": [1, 2]}}, "key differs"),
        ({"t": {"key": ["a", "b"], "x": [1, 2]}, "other": {"x": [1]}}, "does not declare"),
    ],
)
def test_a_wrong_shape_fails(ours, problem):
    theirs = {"t": as_columns({"key": ["a", "b"], "x": [1, 2]})}
    results = compare({"t": Table(("key",), {"x": CLOSE})}, {k: as_columns(t) for k, t in ours.items()}, theirs)
    assert any(result.verdict == "fail" and problem in result.problem for result in results)


def test_warnings_refusals_and_absent_answers_decide_the_verdict(lung):
    analysis = analysis_of("logrank", "Surv(time, status) ~ sex", lung, {})
    plain = method_named("logrank").run(analysis)
    warned, refused = replace(plain, warnings=("careful",)), replace(plain, error="no")
    pairs = [(plain, plain), (warned, warned), (refused, refused), (plain, warned), (refused, plain), (plain, refused)]
    assert [judge(analysis, *pair).verdict for pair in pairs] == ["pass"] * 3 + ["fail"] * 3
    assert judge(analysis, replace(refused, crashed=True), refused).verdict == "fail"
    assert judge(analysis, plain, ReferenceUnavailableError("gone")).verdict == "incomplete"
    for expect in ("refusal", "known-difference"):
        assert judge(replace(analysis, expect=expect), plain, plain).verdict == "fail"


def test_a_blind_comparator_fails_the_run(monkeypatch):
    plan = read_plan(FIXTURES / "plans" / "logrank.toml")
    analyses = plan.analyses[:3]
    sound = run("", analyses, Recorded([plan]))
    assert sound.verdict == "pass"
    assert [(kind.planted, kind.caught) for kind in sound.self_test] == [(3, 3)] * 4
    monkeypatch.setattr(selftest, "compare_table", lambda *_: [])
    assert run("", analyses, Recorded([plan])).verdict == "fail"
