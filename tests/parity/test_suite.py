"""The built-in suite agrees with live R, and its recordings are what live R gives."""

import inspect
import re
from collections import Counter

import pytest

import tausurv as ts
from parity.cases import explain, judge
from parity.method import registry
from parity.plan import read_plan, suite
from parity.recording import Recorded
from parity.run import run_ours
from tausurv.data.datasets import FIXTURES

PLANS = sorted((FIXTURES / "plans").glob("*.toml"))
VERDICTS = {"agreement": ["pass"], "known-difference": ["known-difference"], "refusal": ["pass", "known-difference"]}
VERDICTS["rounding"] = VERDICTS["refusal"]
LOST_DIGITS = ("late-high-risk", "score-running-sums")
"""Known differences in which R's own rounding error exceeds the tolerance, so that its values differ by processor."""


def said(output):
    """R's messages, without what depends on the processor: small figures, and whether a pivot came out as 0."""
    error = output.error and re.sub(r".*system is (computationally|exactly) singular.*", "singular", output.error)
    return re.sub(r"\d\.\d+e-\d+", "", repr((output.warnings, error)))


@pytest.mark.live
@pytest.mark.parametrize("path", PLANS, ids=lambda path: path.stem)
def test_plan_agrees_with_live_r_and_so_does_its_recording(path, live_r):
    plan = read_plan(path)
    recorded, faults = Recorded([plan]), []
    versions = {"r_version", "packages", "pinned"}
    assert recorded.describe().model_dump(include=versions) == live_r.describe().model_dump(include=versions)
    for analysis, ours in zip(plan.analyses, run_ours(plan.analyses), strict=True):
        live, replayed = live_r.run(analysis), recorded.run(analysis)
        case = judge(analysis, ours, live)
        if case.verdict not in VERDICTS[analysis.expect]:
            faults.append(explain(case))
        again, returned = judge(analysis, replayed, live), {*live.tables, *replayed.tables}
        judged = (*case.quantities, *judge(analysis, ours, replayed).quantities)
        noisy = {q.name for q in judged if q.known_difference in LOST_DIGITS}
        differing = [q.name for q in again.quantities if q.verdict != "pass" and q.name not in noisy]
        drifted = [name for name in differing if name.split(".")[0] in returned]
        if drifted or replayed.code != live.code or said(replayed) != said(live):
            faults.append(f"{analysis.id}: the recording is not what R gives {drifted}. Run `tausurv record`.")
    assert not faults, "\n".join(faults)


def test_every_public_estimator_has_a_method_and_suite_cases():
    estimators = {name for name in ts.__all__ if inspect.isfunction(getattr(ts, name))} - {"read_data"}
    assert estimators <= set(registry())
    assert {analysis.method for plan in suite() for analysis in plan.analyses} == set(registry())


def test_case_ids_and_data_names_are_unique_across_plans():
    analyses = [analysis for plan in suite() for analysis in plan.analyses]
    assert [name for name, count in Counter(analysis.id for analysis in analyses).items() if count > 1] == []
    files = {(analysis.source.name, analysis.source.sha256) for analysis in analyses}
    assert [name for name, count in Counter(name for name, _ in files).items() if count > 1] == []
