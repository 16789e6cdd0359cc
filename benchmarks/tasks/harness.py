"""The harness's own work on one analysis. The commands are timed whole by `benchmarks.commands`."""

import functools
from typing import Any

from benchmarks.answers import BY_GROUP
from benchmarks.task import GROUPS, After, Late, Task
from benchmarks.workload import Workload

api, method = Late("parity.api"), Late("parity.method")
cases, render, run = Late("parity.cases"), Late("reports.render"), Late("parity.run")


def answered(name: str, formula: str, d: Workload) -> tuple[Any, Any]:
    analysis = api.analysis_of(name, formula.format(covariates=d.covariates), d.frame, {})
    return analysis, method.method_named(name).run(analysis)


def reported(prepared: tuple[Any, Any], d: Workload) -> list[int]:
    """Our answer stands on both sides, which costs the comparator the same as R's would."""
    analysis, output = prepared
    reference = Late("reports.evidence").Reference(
        mode="live", r_version="", packages={}, platform="", blas="", pinned=True, helpers=""
    )
    return [len(render.render(run.conclude("", [cases.judge(analysis, output, output)], reference, [], [])))]


def _comparing(what: str, name: str, formula: str, **settings: Any) -> Task:
    ours = {"plan": After(functools.partial(answered, name, formula), reported)}
    return Task(f"Comparing {what} and rendering the report", ours, {}, **settings)


TASKS = [
    _comparing("curves", "kaplan_meier", BY_GROUP, shapes=GROUPS),
    _comparing("Cox fits", "cox", "Surv(time, status) ~ {covariates}"),
]
