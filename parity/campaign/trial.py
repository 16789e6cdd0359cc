"""One case of a campaign, as a worker runs it: draw, apply the rules, compare, and shrink a disagreement."""

import functools
import hashlib
import threading
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pydantic import Field

import parity
import tausurv
from parity.analysis import Analysis
from parity.campaign.draws import DRAWINGS, draw
from parity.campaign.shrink import as_files, shrink, through_files
from parity.cases import judge
from parity.errors import ReferenceUnavailableError
from parity.method import method_named
from parity.quantities import Output
from parity.r import live, toolchain
from parity.selftest import SelfTest
from reports.evidence import Case, Planted, QuantityResult, Reference
from reports.record import Record
from tausurv import InputError

OUTCOMES = {"pass": "agree", "known-difference": "known difference", "fail": "disagree", "incomplete": "not run"}
BOTH_REFUSE = "both refuse"
# Catching warnings is not safe in threads, and a Dask worker may have several.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Job:
    """What a worker must know to run any case of a campaign."""

    seed: int
    methods: tuple[str, ...]
    code: str
    """The `code_sha256` of the machine that leads the campaign."""
    shrink: bool = True
    r_home: Path | None = None
    r_version: str | None = None
    time_limit: float = live.TIME_LIMIT

    @property
    def engine(self) -> live.LiveR:
        return live.shared(toolchain.require(self.r_home, self.r_version), self.time_limit)


class Trial(Record):
    method: str
    outcome: str
    case: Case | None = None
    """None if it was set aside."""
    planted: list[Planted] = Field(default_factory=list)
    rows: int = 0
    files: dict[str, str] = Field(default_factory=dict)
    """The plan and CSV of a disagreement."""


@functools.cache
def code_sha256() -> str:
    """A hash of all that decides a case's result on the Python side. NumPy's version decides what a seed draws."""
    digest = hashlib.sha256(np.__version__.encode())
    for package in (tausurv, parity):
        for path in sorted(Path(*package.__path__).rglob("*")):
            if path.suffix in (".py", ".R"):
                digest.update(path.read_bytes())
    return digest.hexdigest()


def describe(job: Job) -> Reference:
    if job.code != code_sha256():
        raise ReferenceUnavailableError("A worker has another version of tausurv or NumPy. Install the same on all.")
    return job.engine.describe()


def trial(job: Job, number: int, reference: Reference) -> Trial:
    with _ONE_AT_A_TIME:
        own = describe(job)
        if (own.r_version, own.packages) != (reference.r_version, reference.packages):
            raise ReferenceUnavailableError("The workers have different versions of R. Install the same on all.")
        analysis, self_test = draw(job.seed, number, job.methods), SelfTest()
        case = _check(analysis, job, self_test)
        if isinstance(case, str):
            return Trial(method=analysis.method, outcome=case)
        if case.verdict == "fail":
            return _disagreement(analysis, case, job)
        outcome = BOTH_REFUSE if case.verdict == "pass" and case.ours.error else OUTCOMES[case.verdict]
        return Trial(method=analysis.method, outcome=outcome, case=_brief(case), planted=self_test.results)


def not_run(job: Job, number: int, why: str) -> Trial:
    analysis = draw(job.seed, number, job.methods)
    case = judge(analysis, Output(""), ReferenceUnavailableError(why))
    return Trial(method=analysis.method, outcome=OUTCOMES["incomplete"], case=case)


def symptom(case: Case) -> str:
    """What kind of disagreement this is, in words that hold as its input shrinks."""
    return " ".join(case.problems) or next(f"{q.name} differs." for q in case.quantities if q.verdict == "fail")


def _check(analysis: Analysis, job: Job, self_test: SelfTest | None = None) -> Case | str:
    """The judged case, or the rule that sets it aside. No rule excuses a crash."""
    method = method_named(analysis.method)
    ours = method.run(analysis)
    if not ours.crashed and (rule := DRAWINGS[analysis.method].rule(analysis)):
        return rule
    try:
        theirs = job.engine.run(analysis)
    except ReferenceUnavailableError as error:
        return judge(analysis, ours, error)
    case = judge(analysis, ours, theirs)
    if self_test and case.verdict == "pass" and case.quantities:
        self_test.plant(analysis.id, method.tables(analysis), ours.tables, theirs.tables)
    return case


def _disagreement(analysis: Analysis, case: Case, job: Job) -> Trial:
    sought, rows = symptom(case), len(analysis.data)
    if case.ours.error and not case.reference.error:
        analysis = replace(analysis, expect="refusal")  # or `validate` would stop at our refusal, and not ask R

    def persists(candidate: Analysis) -> bool:
        nonlocal case
        try:
            found = _check(through_files(candidate), job)
        except InputError:
            return False
        if same := isinstance(found, Case) and found.verdict == "fail" and symptom(found) == sought:
            case = Case.model_validate(found)
        return same

    if not persists(analysis):
        note = "Its plan and CSV do not show the same disagreement. Draw it again from its seed and number."
    else:
        analysis = shrink(analysis, persists) if job.shrink else analysis
        note = f"It was drawn with {rows:,} rows, and its plan has {len(analysis.data):,}."
    case = case.model_copy(update={"note": note})
    return Trial(
        method=analysis.method, outcome=OUTCOMES["fail"], case=case, rows=len(analysis.data), files=as_files(analysis)
    )


def _brief(case: Case) -> Case:
    """Of a case that agrees, keep the counts and the fewest digits, so that 20,000 of them fit in one file."""
    kinds: dict[tuple[str, ...], list[QuantityResult]] = {}
    for quantity in case.quantities:
        kinds.setdefault((quantity.basis, quantity.verdict, quantity.known_difference), []).append(quantity)
    quantities = [
        min(each, key=lambda q: 99 if q.digits is None else q.digits).model_copy(
            update={"name": "(all)", "pairs": [], "problem": ""}
            | {key: sum(getattr(q, key) for q in each) for key in ("values", "failed")}
        )
        for each in kinds.values()
    ]
    sides = {key: getattr(case, key).model_copy(update={"code": ""}) for key in ("ours", "reference")}
    return case.model_copy(update={"quantities": quantities, "overlays": [], "remarks": [], "assumptions": [], **sides})
