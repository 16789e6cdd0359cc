"""Checks a bundle: its files against the manifest, and its verdicts against the results that they rest on.

Hashes show integrity, not authorship: whoever can change the files can also write a new manifest.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

import tausurv
from parity.bundle import MANIFEST, PLAN_COPIES, SCRIPT, read_manifest
from parity.cases import decided
from parity.outside import status_of
from parity.sources import sha256_of
from parity.verdicts import settled
from reports.evidence import Evidence, Pair, QuantityResult, evidence_bytes, parse_evidence
from reports.render import page_of
from tausurv import InputError


@dataclass(frozen=True)
class Verification:
    problems: list[str]
    hashes: dict[str, str]
    """Of the files that are there."""
    evidence: Evidence | None
    rendered: bool
    """Whether the report was rendered again and compared, which takes the version that wrote it."""


def verify(folder: Path) -> Verification:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that `tausurv validate` wrote.")
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if not path.is_dir()}
    try:
        hashes = {name: sha256_of(path) if path.is_file() else "" for name, path in paths.items() if name != MANIFEST}
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
    problems = list(_files(folder, hashes))
    try:
        evidence = parse_evidence(content := evidence_bytes(folder), "evidence.json")
    except InputError as error:
        return Verification([*problems, str(error)], hashes, None, False)
    problems += _verdicts(evidence)
    if (dossier := evidence.dossier) and dossier.plan:
        if dossier.plan_sha256 not in (hashes.get(name) for name in PLAN_COPIES):
            problems.append("The bundle does not hold the plan that the evidence names.")
        if SCRIPT not in hashes:
            problems.append(f"The bundle of a plan has {SCRIPT}, but this one does not.")
    rendered = evidence.environment.get("tausurv") == tausurv.__version__
    if not hashes.get("report.html"):
        problems.append("There is no report.")
    elif rendered and _page(content) != paths["report.html"].read_bytes():
        problems.append("report.html is not what its evidence renders to.")
    return Verification(problems, hashes, evidence, rendered)


def _page(content: bytes) -> bytes | None:
    try:
        return page_of(content)
    except jinja2.TemplateError, LookupError, ArithmeticError, TypeError, ValueError:
        return None  # an edited record can fit the schema, and still not hang together


def _files(folder: Path, found: dict[str, str]) -> Iterator[str]:
    try:
        listed = read_manifest(folder)
    except (OSError, ValueError) as error:
        yield f"Missing: {MANIFEST}" if isinstance(error, FileNotFoundError) else f"Damaged: {MANIFEST}: {error}"
        return
    for name in sorted(listed | found):
        if listed.get(name) != found.get(name):
            yield f"{'Missing' if name not in found else 'Added' if name not in listed else 'Changed'}: {name}"


def _verdicts(evidence: Evidence) -> Iterator[str]:
    known, allowed = {each.id for each in evidence.known_differences}, set(evidence.tolerances.values())
    for case in evidence.cases:
        for quantity in case.quantities:
            if quantity.tolerance not in allowed:
                yield f"{case.id}: {quantity.name} was judged at a tolerance that is not in the acceptance criteria."
            excused = quantity.known_difference in known
            due = "pass" if _agrees(quantity) else "known-difference" if excused else "fail"
            if quantity.verdict != due:
                yield f"{case.id}: {quantity.name} is recorded as {quantity.verdict}, but its values give {due}."
        if case.verdict != (due := decided(case).verdict):
            yield f"{case.id} is recorded as {case.verdict}, but its results give {due}."
    again = settled(evidence)
    if again.totals != evidence.totals:
        yield "The totals are not those of the cases."
    if evidence.dossier and again.dossier:
        if evidence.dossier.requirements != again.dossier.requirements:
            yield "The traceability matrix does not follow from the results."
        for row in evidence.dossier.outside.rows if evidence.dossier.outside else ():
            if row.status != (status := status_of(row)):
                yield f"{row.analysis}: the outside {row.quantity} is recorded as {row.status}, but is {status}."
    if again.verdict != evidence.verdict:
        yield f"The run is recorded as {evidence.verdict}, but its results give {again.verdict}."


def _agrees(quantity: QuantityResult) -> bool:
    """The evidence holds each array's count of failures, its fewest digits, and its worst value."""
    due = min(16.0, -math.log10(quantity.tolerance)) if quantity.tolerance > 0 else 16.0
    enough = quantity.digits is None or quantity.digits >= due - 0.001
    within = all(_within(pair, quantity.tolerance) for pair in quantity.pairs)
    return enough and within and not quantity.failed and not quantity.problem


def _within(pair: Pair, tolerance: float) -> bool:
    a, b = pair.ours, pair.reference
    if a == b or (math.isnan(a) and math.isnan(b)):
        return True
    scale = pair.scale or abs(b)
    return tolerance > 0 and scale > 0 and math.isfinite(a - b) and abs(a - b) / scale <= tolerance
