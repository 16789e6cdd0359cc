"""What moved between two runs, or between two recordings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from parity.analysis import Analysis
from parity.comparator import MOST_DIGITS, compare
from parity.errors import ReferenceUnavailableError
from parity.method import method_named
from parity.plan import read_plan, suite
from parity.quantities import Output, Quantity, Table, largest
from parity.recording import SUFFIX, Answer, Recording, merge, read_recording
from parity.tolerances import CLOSED_FORM
from reports.changes import Change, Changes
from reports.evidence import Case, Evidence, Pair, QuantityResult, Side, read_evidence
from reports.render import digits, number
from tausurv import InputError


@dataclass
class _Found:
    moved: list[Change] = field(default_factory=list)
    slight: list[Change] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)
    cases: int = 0
    values: int = 0

    def shared(self, old: Mapping[str, Case | Answer], new: Mapping[str, Case | Answer]) -> Iterator[str]:
        """The cases that both have. Notes those that came, went or have another input."""
        for key in {**old, **new}:
            if key not in old or key not in new:
                self.moved.append(Change(key, f"only in the {'old' if key in old else 'new'} one"))
                continue
            if (a := old[key].input_sha256) != (b := new[key].input_sha256):
                self.moved.append(Change(key, "the data or the analysis", a[:12], b[:12]))
            yield key

    def messages(self, case: str, who: str, old: Side, new: Side) -> None:
        """As in a check, it counts whether there was a message, and not how it is worded."""
        for what, a, b in (
            ("refusal", old.error, new.error),
            ("warning", *("; ".join(s.warnings) for s in (old, new))),
        ):
            if bool(a) != bool(b):
                self.moved.append(Change(case, f"{who}'s {what}", a or "", b or ""))


def changes(old: Path, new: Path, plan: Path | None = None) -> Changes:
    """Each path is a run's folder or evidence.json, a recording, or a folder of recordings."""
    before, after, found = _read(old), _read(new), _Found()
    if isinstance(before, Evidence) and isinstance(after, Evidence):
        kind = "run"
        _runs(found, {case.id: case for case in before.cases}, {case.id: case for case in after.cases})
    elif isinstance(before, Recording) and isinstance(after, Recording):
        kind = "recording"
        _recordings(found, before.answers, after.answers, _analyses(plan, (old, new)))
    else:
        raise InputError("Give two runs or two recordings, not one of each.")
    a, b = _environment(before), _environment(after)
    differing = {key: (a.get(key, ""), b.get(key, "")) for key in a | b if a.get(key) != b.get(key)}
    return Changes(kind, str(old), str(new), environment=differing, **vars(found))


def _read(path: Path) -> Evidence | Recording:
    files = [path] if path.name.endswith(".gz") else _recordings_in(path)
    try:
        return merge([read_recording(file) for file in files]) if files else read_evidence(path)
    except ReferenceUnavailableError as error:
        raise InputError(str(error)) from None


def _recordings_in(path: Path) -> list[Path]:
    return [] if (path / "evidence.json").exists() else sorted(path.glob(f"*{SUFFIX}"))


def _environment(side: Evidence | Recording) -> dict[str, str]:
    r = side.reference
    found = {"R": r.r_version, **r.packages, "R's platform": r.platform, "R's BLAS": r.blas, "Reference": r.mode}
    if isinstance(side, Evidence):
        found |= side.environment | {f"SHA-256 of {data.name}": data.sha256 for data in side.data}
        found["Verdict"] = side.verdict
    return found


def _analyses(plan: Path | None, paths: Sequence[Path]) -> dict[str, Analysis]:
    """By their hashes: those of the plan that was named, else of the plans beside the recordings, else the suite's."""
    files = [file for path in paths for file in _recordings_in(path) or [path]]
    beside = [each for file in files if (each := file.with_name(file.name.removesuffix(SUFFIX) + ".toml")).exists()]
    plans = [read_plan(plan)] if plan else []
    for each in () if plan else dict.fromkeys(beside):
        with suppress(InputError):  # its data may not be on this machine, and recordings compare without it
            plans.append(read_plan(each))
    return {analysis.sha256: analysis for each in (plans if plan or beside else suite()) for analysis in each.analyses}


def _recordings(found: _Found, old: dict[str, Answer], new: dict[str, Answer], known: dict[str, Analysis]) -> None:
    for key in found.shared(old, new):
        found.cases += 1
        found.messages(key, "R", old[key].side, new[key].side)
        before, after = old[key].output(), new[key].output()
        if before.error is not None or after.error is not None:
            continue
        analysis = known.get(new[key].input_sha256) or known.get(old[key].input_sha256)
        declared = method_named(analysis.method).tables(analysis) if analysis else _undeclared(before)
        # Where R gave no fit but did not refuse, both recordings lack its tables, and that is no change.
        declared = {name: table for name, table in declared.items() if name in before.tables | after.tables}
        for result in compare(declared, after.tables, before.tables):
            found.values += result.values
            if result.verdict == "fail":
                found.moved.append(_worst(key, result))
            elif result.digits is not None and result.digits < MOST_DIGITS:
                found.slight.append(_worst(key, result))


def _undeclared(output: Output) -> dict[str, Table]:
    """Without the plan, nothing says which tables are per subject, or how a column is judged. So no value is shown, and
    each is held to the tightest tolerance, against the largest of its column."""
    return {
        name: Table(
            tuple(key for key, values in table.items() if values.dtype == object),
            {key: Quantity(CLOSED_FORM, largest(key)) for key, values in table.items() if values.dtype != object},
            per_subject=True,
        )
        for name, table in output.tables.items()
    }


def _worst(case: str, result: QuantityResult) -> Change:
    if pair := min(result.pairs, key=lambda pair: 99 if pair.digits is None else pair.digits, default=None):
        return Change(case, _at(result.name, pair), number(pair.reference), number(pair.ours), result.digits)
    # The comparator names its two sides, which here are the new recording and the old.
    problem = result.problem.replace("tausurv", "the new one").replace("he reference", "he old one")
    return Change(case, f"{result.name}: {problem}" if problem else result.name, digits=result.digits)


def _runs(found: _Found, old: dict[str, Case], new: dict[str, Case]) -> None:
    for key in found.shared(old, new):
        before, after = old[key], new[key]
        if "incomplete" in (before.verdict, after.verdict):
            found.not_run.append(key)
            continue
        found.cases += 1
        if before.verdict != after.verdict:
            found.moved.append(Change(key, "verdict", before.verdict, after.verdict))
        found.messages(key, "tausurv", before.ours, after.ours)
        found.messages(key, "R", before.reference, after.reference)
        earlier = {quantity.name: quantity for quantity in before.quantities}
        for quantity in (each for each in after.quantities if each.name in earlier):
            _quantity(found, key, earlier[quantity.name], quantity)


def _quantity(found: _Found, case: str, old: QuantityResult, new: QuantityResult) -> None:
    if old.verdict != new.verdict:
        a, b = (f"{each.verdict}, {digits(each.digits)} digits" for each in (old, new))
        found.moved.append(Change(case, f"agreement on {new.name}", a, b))
    if old.values != new.values:
        found.moved.append(Change(case, f"the length of {new.name}", f"{old.values:,}", f"{new.values:,}"))
    earlier = {pair.key: pair for pair in old.pairs}
    if len(earlier) < len(old.pairs):  # the keys repeat, so only position tells the rows apart
        pairs = [(a, b) for a, b in zip(old.pairs, new.pairs, strict=False) if a.key == b.key]
    else:
        pairs = [(earlier[pair.key], pair) for pair in new.pairs if pair.key in earlier]
    found.values += 2 * len(pairs)
    for side, who in (("ours", "tausurv"), ("reference", "R")):
        steps = []
        for before, after in pairs:
            a, b = getattr(before, side), getattr(after, side)
            if a == b or (math.isnan(a) and math.isnan(b)):
                continue
            relative = abs(a - b) / max(abs(a), abs(b)) if math.isfinite(a - b) else math.inf
            # A value that cancels to about zero has no digits of its own to keep. Evidence does not hold its scale, but
            # a step no larger than the accepted gap between the two sides is within the tolerance.
            gap = sum(abs(each.ours - each.reference) for each in (before, after))
            accepted = old.verdict == new.verdict == "pass" and abs(a - b) <= 2 * gap
            kept = min(max(-math.log10(relative), 0.0), MOST_DIGITS)
            change = Change(case, f"{who}'s {_at(new.name, after)}", number(a), number(b), kept)
            steps.append((relative > new.tolerance and not accepted, relative, change))
        if steps:
            beyond, _, change = max(steps, key=lambda step: step[:2])
            (found.moved if beyond else found.slight).append(change)


def _at(name: str, pair: Pair) -> str:
    return f"{name} at {pair.key}" if pair.key else name
