"""The harness, called from Python."""

from pathlib import Path
from typing import Any

from parity.analysis import COLUMN_OPTIONS, Analysis, plain
from parity.authors import code
from parity.cases import explain
from parity.conventions import defaults_of
from parity.criteria import suite_criteria
from parity.method import method_named
from parity.plan import Plan, read_plan, suite
from parity.r import toolchain
from parity.r.live import TIME_LIMIT, LiveR, shared
from parity.recording import Recorded
from parity.run import Progress, quiet, run, run_ours
from reports.evidence import DataSet, Evidence
from tausurv import InputError
from tausurv.core.options import choice
from tausurv.data.columns import Table, as_column


def check(method: str, formula: str, data: Any, **options: Any) -> Evidence:
    """Run one analysis through tausurv and through live R. `options` are the method's, as in a plan.

    Raises `ReferenceUnavailableError` if there is no R. One R process serves all the calls of a program.
    """
    return run(f"{method}: {formula}", [analysis_of(method, formula, data, options)], shared(toolchain.require()))


def assert_agrees(method: str, formula: str, data: Any, **options: Any) -> Evidence:
    """As `check`, but raises `AssertionError`, with the worst values, unless both sides agree."""
    __tracebackhide__ = True
    evidence = check(method, formula, data, **options)
    if evidence.verdict != "pass":
        raise AssertionError(explain(evidence.cases[0]))
    return evidence


def validate(
    plan: str | Path | Plan | None = None,
    *,
    reference: str | None = None,
    r_home: Path | None = None,
    r_version: str | None = None,
    authors_code: str | Path | None = None,
    time_limit: float = TIME_LIMIT,
    progress: Progress = quiet,
) -> Evidence:
    """Run a plan, or else the built-in suite. Only the suite turns to its recordings unasked, where there is no R.

    `authors_code` is your own copy of `Re.r`, which is then run live beside each analysis of explained variation.
    """
    if authors_code and reference == "recorded":
        raise InputError("The authors' code runs only in live R, so it cannot be used with recordings.")
    if reference is not None:
        choice("reference", reference, ("live", "recorded"))
    plans = suite() if plan is None else [plan if isinstance(plan, Plan) else read_plan(Path(plan))]
    analyses = [analysis for each in plans for analysis in each.analyses]
    title = "The built-in suite" if plan is None else plans[0].title
    criteria = suite_criteria(analyses) if plan is None else plans[0].criteria
    if (authors := code.chosen(authors_code, analyses)) and reference is None:
        reference = "live"
    found = None if reference == "recorded" else toolchain.find(r_home, r_version)
    if reference == "recorded" or (found is None and reference is None and plan is None):
        return run(title, analyses, Recorded(plans), progress, criteria)
    if found is None:
        run_ours(analyses, progress)  # a fault in the plan is worth knowing before R is installed
    with LiveR(found or toolchain.require(), time_limit) as engine:
        further, record = code.prepare(authors, analyses, engine) if authors else ([], None)
        return run(title, analyses + further, engine, progress, criteria).model_copy(update={"authors_code": record})


def analysis_of(method: str, formula: str, data: Any, options: dict[str, Any]) -> Analysis:
    """An analysis of data in memory. An array given for `weights` or its kind becomes a column."""
    if not isinstance(formula, str):
        raise InputError("The harness needs a formula, such as 'Surv(time, status) ~ age', since R builds its own fit.")
    table, options = Table(data), {key: value for key, value in options.items() if value is not None}
    options = defaults_of(options.pop("conventions", "r"), method_named(method), options) | options
    if arrays := [key for key in COLUMN_OPTIONS if not isinstance(options.get(key, ""), str)]:
        data = {name: data[name] for name in table.names} | {f".{key}": as_column(options[key], key) for key in arrays}
        options |= {key: f".{key}" for key in arrays}
    source = DataSet(name="data", file="(in memory)", sha256="", rows=table.n, source="")
    return Analysis(method, method, formula, data, source, plain(options))
