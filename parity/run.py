"""A run: analyses through both sides, summed up as evidence."""

import importlib.metadata
import platform
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Protocol

import tausurv
from parity import tolerances
from parity.analysis import Analysis
from parity.cases import judge
from parity.errors import ReferenceUnavailableError
from parity.method import method_named, registry
from parity.quantities import Output
from parity.selftest import SelfTest
from reports.evidence import Basis, Case, DataSet, Evidence, Planted, Reference, RunVerdict, Totals
from tausurv import InputError

Progress = Callable[[str, int, int], None]
"""Told the stage, how many analyses it has finished, and how many there are."""


class Engine(Protocol):
    """A source of reference answers. Both methods may raise `ReferenceUnavailableError`."""

    def describe(self) -> Reference: ...

    def run(self, analysis: Analysis) -> Output: ...


def quiet(stage: str, done: int, total: int) -> None:
    """Show no progress."""


def run_ours(analyses: Sequence[Analysis], progress: Progress = quiet) -> list[Output]:
    """Our answers. An unexpected refusal is bad input, and stops the run before the reference starts."""
    outputs = []
    for done, analysis in enumerate(analyses):
        progress("tausurv", done, len(analyses))
        try:
            output = method_named(analysis.method).run(analysis)
            if output.error is not None and not output.crashed and analysis.expect != "refusal":
                raise InputError(output.error)
            analysis.sha256  # noqa: B018  (even a case that expects a refusal must be one that can be sent)
        except InputError as error:
            raise InputError(f"{analysis.origin}: {error}" if analysis.origin else str(error)) from None
        outputs.append(output)
    return outputs


def run(title: str, analyses: Sequence[Analysis], engine: Engine, progress: Progress = quiet) -> Evidence:
    outputs = run_ours(analyses, progress)
    reference, self_test, cases = engine.describe(), SelfTest(), []
    for done, (analysis, ours) in enumerate(zip(analyses, outputs, strict=True)):
        progress("reference", done, len(analyses))
        try:
            theirs = engine.run(analysis)
        except ReferenceUnavailableError as error:
            cases.append(judge(analysis, ours, error))
            continue
        cases.append(judge(analysis, ours, theirs))
        if cases[-1].verdict == "pass" and cases[-1].quantities:
            self_test.plant(analysis.id, method_named(analysis.method).tables(analysis), ours.tables, theirs.tables)
    return conclude(title, cases, reference, self_test.results, [analysis.source for analysis in analyses])


def conclude(
    title: str, cases: list[Case], reference: Reference, self_test: list[Planted], data: list[DataSet]
) -> Evidence:
    """Judged cases, summed up."""
    seen = {quantity.known_difference for case in cases for quantity in case.quantities}
    known = {k.description.id: k.description for method in registry().values() for k in method.known}
    return Evidence(
        verdict=verdict(cases, self_test),
        title=title,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        reference=reference,
        totals=totals(cases),
        self_test=self_test,
        tolerances=tolerances.TABLE,
        known_differences=[description for key, description in known.items() if key in seen],
        data=list({each.name: each for each in data}.values()),
        environment=_environment(),
        cases=cases,
    )


def verdict(cases: Sequence[Case], self_test: Sequence[Planted]) -> RunVerdict:
    verdicts = {case.verdict for case in cases}
    if "fail" in verdicts or any(kind.caught < kind.planted for kind in self_test):
        return "fail"
    return "incomplete" if "incomplete" in verdicts or not cases else "pass"


def totals(cases: Sequence[Case]) -> Totals:
    verdicts, by_basis = Counter(case.verdict for case in cases), Counter[Basis]()
    for quantity in (quantity for case in cases for quantity in case.quantities):
        by_basis[quantity.basis] += quantity.values
    return Totals(
        cases=len(cases),
        values=by_basis.total(),
        failed=verdicts["fail"],
        passed=verdicts["pass"],
        incomplete=verdicts["incomplete"],
        known_differences=verdicts["known-difference"],
        values_by_basis=dict(by_basis.most_common()),
        digits=min((case.digits for case in cases if case.digits is not None), default=None),
    )


def _environment() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in ("numpy", "scipy", "pandas", "numba")}
    return {
        "tausurv": tausurv.__version__,
        "Python": platform.python_version(),
        "Platform": platform.platform(),
    } | versions
