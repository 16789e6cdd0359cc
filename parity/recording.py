"""Recordings of R's answers, so that a plan can be checked where there is no R."""

import base64
import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import ValidationError

from parity.analysis import Analysis
from parity.errors import ReferenceUnavailableError
from parity.method import method_named
from parity.plan import Plan
from parity.quantities import Output
from parity.r.script import script
from parity.run import Engine, Progress, quiet, run_ours
from reports.evidence import Reference, Side
from reports.output import check_writable, write_files
from reports.record import Double, Record
from tausurv.core.arrays import Floats

SUFFIX = ".recording.json.gz"
CAUTION = "A recording holds per-subject values, such as event times. Guard it as you guard the data."
_MOST_READABLE, _MOST_SQUEEZED = 20_000, 10**7
"""A column of more values is packed, and a recording of more bytes is compressed in haste."""


def _packed(values: Floats) -> list[float] | str:
    """A long column is its doubles' bytes in Base64, since decimals take longer to write than R takes to compute."""
    return values.tolist() if len(values) <= _MOST_READABLE else base64.b64encode(values.astype("<f8").data).decode()


def _unpacked(values: list[float] | str) -> Floats:
    return np.frombuffer(base64.b64decode(values), "<f8") if isinstance(values, str) else np.array(values, np.float64)


class Answer(Record):
    input_sha256: str
    side: Side
    numbers: dict[str, dict[str, list[Double] | str]]
    """By table, then by column."""
    text: dict[str, dict[str, list[str]]]

    @classmethod
    def of(cls, analysis: Analysis, output: Output) -> Self:
        tables = output.tables.items()
        numbers = {name: {k: _packed(v) for k, v in each.items() if v.dtype == np.float64} for name, each in tables}
        text = {name: {k: v.tolist() for k, v in each.items() if v.dtype == object} for name, each in tables}
        side = Side(code=output.code, warnings=list(output.warnings), error=output.error)
        return cls(input_sha256=analysis.sha256, side=side, numbers=numbers, text=text)

    def output(self) -> Output:
        tables = {
            name: {key: _unpacked(values) for key, values in numbers.items()}
            | {key: np.array(values, object) for key, values in self.text.get(name, {}).items()}
            for name, numbers in self.numbers.items()
        }
        return Output(self.side.code, tables, tuple(self.side.warnings), self.side.error)


class Recording(Record):
    format: Literal[1] = 1
    reference: Reference
    answers: dict[str, Answer]


def recording_path(plan: Plan) -> Path:
    return plan.path.with_suffix(SUFFIX)


def record(plan: Plan, engine: Engine, progress: Progress = quiet, folder: Path | None = None) -> Path:
    """Run the plan through the engine, and store its answers in the folder, or else beside the plan.

    If R gives no answer to some analyses, that is an error. The others are stored, unless that would replace an earlier
    recording.
    """
    path = (folder or plan.path.parent) / recording_path(plan).name
    check_writable(path.parent)
    run_ours(plan.analyses, progress)
    reference, answers, problems = engine.describe(), {}, []
    for done, analysis in enumerate(plan.analyses):
        progress("reference", done, len(plan.analyses))
        try:
            answers[analysis.id] = Answer.of(analysis, engine.run(analysis))
        except ReferenceUnavailableError as error:
            problems.append(f"{analysis.id}: {error}")
    if problems and (path.exists() or not answers):
        raise ReferenceUnavailableError("\n  ".join([f"{path} is left as it was.", *problems]))
    write_recording(path, reference, answers)
    if problems:
        raise ReferenceUnavailableError("\n  ".join([f"{path} lacks these analyses.", *problems]))
    return path


def write_recording(path: Path, reference: Reference, answers: dict[str, Answer]) -> None:
    """The same answers give the same bytes."""
    recording = Recording(reference=reference.model_copy(update={"mode": "recorded"}), answers=answers)
    content = recording.model_dump_json().encode()
    write_files(path.parent, {path.name: gzip.compress(content, 6 if len(content) <= _MOST_SQUEEZED else 1, mtime=0)})


def read_recording(path: Path, cure: str = "`tausurv record`") -> Recording:
    try:
        return Recording.model_validate_json(gzip.decompress(path.read_bytes()))
    except FileNotFoundError:
        raise ReferenceUnavailableError(f"There is no recording {path}. Make it with {cure}.") from None
    except OSError, EOFError, zlib.error, ValidationError:
        raise ReferenceUnavailableError(f"The recording {path} is damaged. Make it again with {cure}.") from None


def replay(answer: Answer | None, analysis: Analysis, cure: str = "`tausurv record`") -> Output:
    """The recorded answer, if it is the answer to this very question."""
    if answer is None:
        why = "has no such analysis"
    elif answer.input_sha256 != analysis.sha256:
        why = "was made for other data or another analysis"
    elif _outdated(output := answer.output(), analysis):
        why = "was made by a version of tausurv that compared other quantities"
    else:
        return output
    raise ReferenceUnavailableError(f"The recording is stale: it {why}. Run {cure} again.")


class Recorded:
    """The engine that replays the recordings of some plans. A damaged one costs only its own plan's cases."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        recordings, self._unreadable = [], dict[str, str]()
        for plan in plans:
            try:
                recordings.append(read_recording(recording_path(plan)))
            except ReferenceUnavailableError as error:
                self._unreadable |= {analysis.id: str(error) for analysis in plan.analyses}
        if not recordings:
            raise ReferenceUnavailableError(next(iter(self._unreadable.values())))
        self._recording = merge(recordings)

    def describe(self) -> Reference:
        return self._recording.reference

    def run(self, analysis: Analysis) -> Output:
        if analysis.id in self._unreadable:
            raise ReferenceUnavailableError(self._unreadable[analysis.id])
        return replay(self._recording.answers.get(analysis.id), analysis)


def merge(recordings: Sequence[Recording]) -> Recording:
    """Several recordings of one R, as one."""
    if len({(each.reference.r_version, *each.reference.packages.items()) for each in recordings}) > 1:
        raise ReferenceUnavailableError("The recordings come from different versions of R. Run `tausurv record`.")
    answers = {key: answer for recording in recordings for key, answer in recording.answers.items()}
    return recordings[0].model_copy(update={"answers": answers})


def _outdated(output: Output, analysis: Analysis) -> bool:
    """A change of the R script alone is no reason: a recording is there to outlive upgrades of tausurv."""
    if output.error is not None:
        return False
    declared = {name: {*t.keys, *t.quantities} for name, t in method_named(analysis.method).tables(analysis).items()}
    return declared != {name: set(table) for name, table in output.tables.items()} and output.code != script(analysis)
