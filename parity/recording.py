"""Recordings of R's answers, so that a plan can be checked where there is no R."""

import gzip
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import ValidationError

from parity.analysis import Analysis
from parity.errors import ReferenceUnavailableError
from parity.plan import Plan
from parity.quantities import Output
from parity.run import Engine, Progress, quiet, run_ours
from reports.evidence import Double, Record, Reference, Side
from reports.output import write_files


class Answer(Record):
    input_sha256: str
    side: Side
    numbers: dict[str, dict[str, list[Double]]]
    """By table, then by column."""
    text: dict[str, dict[str, list[str]]]


class Recording(Record):
    format: Literal[1] = 1
    reference: Reference
    answers: dict[str, Answer]


def recording_path(plan: Plan) -> Path:
    return plan.path.with_suffix(".recording.json.gz")


def record(plan: Plan, engine: Engine, progress: Progress = quiet) -> Path:
    """Run the plan through the engine, and store its answers beside the plan. The same answers give the same bytes."""
    run_ours(plan.analyses, progress)
    reference, answers = engine.describe().model_copy(update={"mode": "recorded"}), {}
    for done, analysis in enumerate(plan.analyses):
        progress("reference", done, len(plan.analyses))
        answers[analysis.id] = _answer(analysis, engine.run(analysis))
    recording = Recording(reference=reference, answers=answers)
    path = recording_path(plan)
    write_files(path.parent, {path.name: gzip.compress(recording.model_dump_json().encode(), 6, mtime=0)})
    return path


def read_recording(path: Path) -> Recording:
    try:
        return Recording.model_validate_json(gzip.decompress(path.read_bytes()))
    except FileNotFoundError:
        raise ReferenceUnavailableError(f"There is no recording {path}. Make it with `tausurv record`.") from None
    except (OSError, EOFError, zlib.error, ValidationError):
        raise ReferenceUnavailableError(
            f"The recording {path} is damaged. Make it again with `tausurv record`."
        ) from None


class Recorded:
    """The engine that replays the recordings of some plans."""

    def __init__(self, plans: Sequence[Plan]) -> None:
        recordings = [read_recording(recording_path(plan)) for plan in plans]
        self._reference = recordings[0].reference
        if len({(each.reference.r_version, *each.reference.packages.items()) for each in recordings}) > 1:
            raise ReferenceUnavailableError("The recordings come from different versions of R. Run `tausurv record`.")
        self._answers = {key: answer for recording in recordings for key, answer in recording.answers.items()}

    def describe(self) -> Reference:
        return self._reference

    def run(self, analysis: Analysis) -> Output:
        answer = self._answers.get(analysis.id)
        if answer is None or answer.input_sha256 != analysis.sha256:
            why = "has no such analysis" if answer is None else "was made for other data or another analysis"
            raise ReferenceUnavailableError(f"The recording is stale: it {why}. Run `tausurv record` again.")
        tables = {
            name: {key: np.array(values, np.float64) for key, values in numbers.items()}
            | {key: np.array(values, object) for key, values in answer.text.get(name, {}).items()}
            for name, numbers in answer.numbers.items()
        }
        return Output(answer.side.code, tables, tuple(answer.side.warnings), answer.side.error)


def _answer(analysis: Analysis, output: Output) -> Answer:
    numbers, text = (
        {name: {k: v.tolist() for k, v in table.items() if v.dtype == kind} for name, table in output.tables.items()}
        for kind in (np.float64, object)
    )
    side = Side(code=output.code, warnings=list(output.warnings), error=output.error)
    return Answer(input_sha256=analysis.sha256, side=side, numbers=numbers, text=text)
