"""From judged cases to the verdict of a run. It reads only the evidence, so `tausurv verify` can do it again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from reports.evidence import Basis, Case, Dossier, Evidence, Planted, Requirement, RunVerdict, Totals
from reports.render import counted

RUN_PREFIX = "RUN-"
"""Begins the id of a requirement that holds for the run as a whole."""


def settled(evidence: Evidence) -> Evidence:
    """The evidence with the totals, the traceability matrix and the verdict that follow from its results."""
    outcomes: list[str] = [verdict(evidence.cases, evidence.self_test)]
    if dossier := evidence.dossier:
        cases = {case.id: case.verdict for case in evidence.cases}
        traced = [
            each.model_copy(update={"verdict": _worst(cases.get(name, "incomplete") for name in each.cases)})
            for each in dossier.requirements
            if not each.id.startswith(RUN_PREFIX)
        ]
        dossier = dossier.model_copy(update={"requirements": [*traced, *_of_the_run(evidence, dossier)]})
        outcomes += [each.verdict for each in dossier.requirements]
    return evidence.model_copy(
        update={"verdict": _worst(outcomes), "totals": totals(evidence.cases), "dossier": dossier}
    )


def verdict(cases: Sequence[Case], self_test: Sequence[Planted]) -> RunVerdict:
    return "fail" if any(kind.caught < kind.planted for kind in self_test) else _worst(case.verdict for case in cases)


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


def _worst(verdicts: Iterable[str]) -> RunVerdict:
    """Of no verdicts at all, it is incomplete."""
    found = set(verdicts)
    return "fail" if "fail" in found else "incomplete" if "incomplete" in found or not found else "pass"


def _of_the_run(evidence: Evidence, dossier: Dossier) -> Iterator[Requirement]:
    def requirement(name: str, text: str, faults: int, checked: int, finding: str) -> Requirement:
        return Requirement(
            id=RUN_PREFIX + name,
            text=text,
            cases=[],
            verdict="fail" if faults else "pass" if checked else "not-checked",
            finding=finding,
        )

    files = dossier.installation
    yield requirement(
        "INSTALLATION",
        "The files of tausurv are those that were installed.",
        len(files.changed),
        files.recorded,
        f"{counted(files.files, 'file')} checked against their recorded hashes, and {len(files.changed):,} differ."
        if files.recorded
        else "tausurv ran from a source checkout, which has no recorded hashes.",
    )
    received = [case.received_sha256 == case.sent_sha256 for case in evidence.cases if case.received_sha256]
    yield requirement(
        "DATA",
        "R receives the same data as tausurv, bit for bit.",
        received.count(False),
        len(received),
        f"The columns read back from R have the hash of those sent in {sum(received):,} of "
        f"{counted(len(received), 'case')}."
        if received
        else "No data was read back from a live R.",
    )
    planted, caught = sum(kind.planted for kind in evidence.self_test), sum(kind.caught for kind in evidence.self_test)
    yield requirement(
        "COMPARATOR",
        "The comparator catches errors planted in this run's results.",
        planted - caught,
        planted,
        f"It caught {caught:,} of {planted:,}."
        if planted
        else "No case agreed on all its values, so none was planted.",
    )
    if outside := dossier.outside:
        found = Counter(row.status for row in outside.rows)
        lacking = (found["missing"] and not outside.partial) or not found["match"]
        yield Requirement(
            id=RUN_PREFIX + "OUTSIDE",
            text=f"The results in {outside.file} match those of tausurv and R at their printed precision.",
            cases=list(dict.fromkeys(row.analysis for row in outside.rows if row.ours is not None)),
            verdict="fail" if found["differs"] or found["unmatched"] else "incomplete" if lacking else "pass",
            finding=f"Values that match: {found['match']:,}; differ: {found['differs']:,}; have no counterpart here: "
            f"{found['unmatched']:,}; are missing from the file: {found['missing']:,}.",
        )
