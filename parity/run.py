"""A run: analyses through both sides, summed up as evidence."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Protocol

from parity import efficacy, tolerances
from parity.analysis import Analysis
from parity.cases import judge
from parity.criteria import Criteria
from parity.errors import ReferenceUnavailableError
from parity.installation import environment, installation
from parity.method import method_named, registry
from parity.outside import Comparison
from parity.quantities import Output
from parity.selftest import SelfTest
from parity.verdicts import settled, totals, verdict
from reports.evidence import Case, DataSet, Dossier, Evidence, Planted, Reference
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


def run(
    title: str,
    analyses: Sequence[Analysis],
    engine: Engine,
    progress: Progress = quiet,
    criteria: Criteria | None = None,
) -> Evidence:
    """With `criteria`, the evidence is a dossier."""
    outputs = run_ours(analyses, progress)
    reference, self_test, cases, checked = engine.describe(), SelfTest(), [], []
    outside = Comparison(criteria.claims, analyses) if criteria and criteria.claims else None
    for done, (analysis, ours) in enumerate(zip(analyses, outputs, strict=True)):
        progress("reference", done, len(analyses))
        theirs = None
        try:
            case = judge(analysis, ours, theirs := engine.run(analysis))
        except ReferenceUnavailableError as error:
            case = judge(analysis, ours, error)
        cases.append(case)
        if outside:
            outside.add(analysis, ours, theirs)
        if theirs and case.verdict == "pass" and case.quantities:
            self_test.plant(analysis.id, method_named(analysis.method).tables(analysis), ours.tables, theirs.tables)
        if theirs and criteria and criteria.plan and analysis.method in efficacy.METHODS:
            checked.append(efficacy.Checked(analysis, ours, theirs, case))
    evidence = conclude(title, cases, reference, self_test.results, [analysis.source for analysis in analyses])
    if criteria is None:
        return evidence
    dossier = Dossier(
        intended_use=criteria.intended_use,
        plan=criteria.plan,
        plan_sha256=criteria.plan_sha256,
        conventions=criteria.conventions,
        default_tolerances=tolerances.TABLE,
        waivers=criteria.waivers,
        requirements=criteria.requirements,
        installation=installation(),
        outside=outside.result if outside else None,
        efficacy=efficacy.efficacy(checked),
    )
    applied = {kind: criteria.tolerances.get(default, default) for kind, default in tolerances.TABLE.items()}
    return settled(evidence.model_copy(update={"dossier": dossier, "tolerances": applied}))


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
        environment=environment(),
        cases=cases,
    )
