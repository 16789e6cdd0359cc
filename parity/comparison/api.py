"""A comparison of methods, from a plan to its evidence."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from parity.analysis import COLUMN_OPTIONS, Analysis
from parity.bundle import MANIFEST
from parity.comparison.checks import Checks
from parity.comparison.engines import QUANTITIES
from parity.comparison.estimands import compare_estimands
from parity.comparison.implementations import compare_implementations, engines_named
from parity.comparison.models import compare_models
from parity.comparison.spec import CompareSpec
from parity.comparison.study import NothingToCompareError, Study, studies
from parity.method import method_named
from parity.plan import Plan, read_plan
from parity.quantities import Output
from parity.r import toolchain
from parity.r.live import TIME_LIMIT, LiveR
from parity.run import Progress, conclude, quiet, run
from reports import comparison
from reports.evidence import Evidence, Reference
from reports.output import check_writable
from reports.render import write_report
from tausurv import InputError
from tausurv.core.options import choice
from tausurv.data.columns import Table
from tausurv.data.syntax import names

NO_R = Reference(mode="none", r_version="", packages={}, platform="", blas="", pinned=False, helpers="")


@dataclass
class _Remembering:
    """R, whose answers are kept for the other engines to be judged by."""

    r: LiveR
    wanted: set[str]
    answers: dict[str, Output] = field(default_factory=dict)

    def describe(self) -> Reference:
        return self.r.describe()

    def run(self, analysis: Analysis) -> Output:
        output = self.r.run(analysis)
        if analysis.id in self.wanted:
            self.answers[analysis.id] = output
        return output


def compare(
    plan: str | Path | Plan,
    *,
    out: str | Path | None = None,
    reference: str | None = None,
    r_home: Path | None = None,
    r_version: str | None = None,
    time_limit: float = TIME_LIMIT,
    progress: Progress = quiet,
) -> Evidence:
    """Set a plan's models, estimands and implementations side by side. The result's `.comparison` holds them.

    R checks the results if it is at hand. `reference="live"` insists on that, and "none" does without. `out` is a
    folder for `report.html` and `evidence.json`.
    """
    if reference is not None:
        choice("reference", reference, ("live", "none"))
    plan = plan if isinstance(plan, Plan) else read_plan(Path(plan))
    if out is not None:
        _check_folder(Path(out))
    engines, versions = engines_named(plan.compare.engines)
    find = toolchain.require if reference == "live" else toolchain.find
    found = None if reference == "none" else find(r_home, r_version)
    own = [each for each in plan.analyses if each.expect != "refusal"]
    failures = _failures(own, plan.compare, progress)
    checks, sections = Checks(own, wanted=found is not None), []
    grouped = studies(own, plan.criteria.conventions)
    for done, study in enumerate(grouped):
        progress("models and estimands", done, len(grouped))
        sections.append(_study(study, plan.compare, checks))
    shown = [each for each in own if each.method in QUANTITIES and each.id not in failures]
    with ExitStack() as stack:
        r = None if found is None else stack.enter_context(LiveR(found, time_limit))
        answers: dict[str, Output] = {}
        if r is None:
            evidence = conclude(plan.title, [], NO_R, [], [each.source for each in plan.analyses])
        else:
            added = [each for each in list(checks.analyses.values())[len(own) :] if not _failure(each)]
            analyses = [*(each for each in own if each.id not in failures), *added]
            evidence = run(plan.title, analyses, _Remembering(r, {each.id for each in shown}, answers), progress)
        cases, implementations = {case.id: case for case in evidence.cases}, []
        for done, each in enumerate(shown):
            progress("other implementations", done, len(shown))
            implementations.append(compare_implementations(each, engines, r, answers.get(each.id), cases.get(each.id)))
    record = comparison.Comparison(
        studies=sections, implementations=implementations, engines=versions, failures=failures
    )
    evidence = evidence.model_copy(update={"comparison": record})
    if out is not None:
        write_report(evidence, Path(out))
    return evidence


def _check_folder(folder: Path) -> None:
    check_writable(folder)
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder} holds a validation dossier, which would be lost. Choose another folder with --out.")


def _failures(analyses: list[Analysis], spec: CompareSpec, progress: Progress) -> dict[str, str]:
    """The analyses that give no result. A name that the data lacks is a fault of the plan, and stops the run."""
    failures = {}
    for done, each in enumerate(analyses):
        progress("tausurv", done, len(analyses))
        named = [*names(each.tree.response), *names(each.tree.predictors), *map(each.options.get, COLUMN_OPTIONS)]
        try:
            table = Table(each.data)
            for name in (name for name in (*named, spec.treatment, spec.subject) if name not in (None, ".")):
                table[name]
            if failure := _failure(each):
                failures[each.id] = failure
        except InputError as error:
            raise InputError(f"{each.origin}: {error}") from None
    if len(failures) == len(analyses):
        cause = f"{analyses[0].origin}: {failures[analyses[0].id]}" if analyses else "Every analysis expects a refusal."
        raise InputError(f"There is nothing to compare. {cause}")
    return failures


def _failure(analysis: Analysis) -> str:
    return method_named(analysis.method).run(analysis).error or ""


def _study(study: Study, spec: CompareSpec, checks: Checks) -> comparison.Study:
    notes = []

    def section[Section](build: Callable[[Study, CompareSpec, Checks], Section]) -> Section | None:
        try:
            return build(study, spec, checks)
        except NothingToCompareError as reason:
            notes.append(str(reason))
            return None

    first = study.analyses[0]
    return comparison.Study(
        response=study.response,
        data=first.source.name,
        where=first.where,
        weights=first.options.get("weights", ""),
        models=None if study.competing else section(compare_models),
        estimands=section(compare_estimands),
        notes=notes,
    )
