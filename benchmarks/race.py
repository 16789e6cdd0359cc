"""One task on one workload: the sides take turns, and the outcome is a record."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.sides import Sides
from benchmarks.task import Shape, Task
from benchmarks.workload import Workload

_FAR_BEHIND = 3
_ENOUGH = {True: 4.0, False: 0.8}
"""The seconds after which a side gets no more turns, in a main task and in another.

A second turn has the longer allowance in any task, since the first starts from fresh pages of memory.
"""
_SMALL = 10_000
"""Up to these rows, memory is not worth measuring."""


@dataclass(frozen=True)
class Record:
    task: str
    shape: Shape
    n: int
    tied: bool
    ours: dict[str, float]
    """The fastest call's seconds, by interface."""
    peers: dict[str, float]
    peak: dict[str, float]
    """The rise of resident memory in MB, by side."""
    allocated: float | None
    """The peak of our allocations in MB, through the last interface."""
    faults: list[str]

    @property
    def label(self) -> str:
        return label(self.task, self.shape)

    @property
    def seconds(self) -> float | None:
        """Ours through the last interface, which is the formula where a task has one."""
        return next(reversed(self.ours.values()), None)

    @property
    def peer(self) -> str:
        """The fastest."""
        return min(self.peers, key=self.peers.__getitem__, default="")

    def lead(self, peer: str = "") -> float | None:
        theirs = self.peers.get(peer or self.peer)
        return theirs / self.seconds if theirs and self.seconds else None

    def save(self, path: Path) -> None:
        with path.open("a") as file:
            print(json.dumps(asdict(self)), file=file)


def label(task: str, shape: Shape) -> str:
    words = {"p": "{} covariates", "n_strata": "{:,} strata", "n_groups": "{:,} groups", "text": "text"}
    return "; ".join([task, *(words[key].format(value) for key, value in shape.items())])


def read_records(path: Path) -> dict[tuple[str, int, bool], Record]:
    """By label, rows and ties. A later line replaces an earlier one, so a part can be run again."""
    records = [Record(**json.loads(line)) for line in path.read_text().splitlines()]
    return {(each.label, each.n, each.tied): each for each in records}


def race(
    sides: Sides, task: Task, shape: Shape, workload: Workload, names: list[str], rounds: int, clock: str
) -> Record:
    """A side that is slow gets fewer turns, and a peer that is far behind another gets one."""
    turns: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    errors: dict[str, str] = {}

    def best(group: Any) -> dict[str, float]:
        return {name: min(each[clock] for each in turns[name]) for name in group if turns.get(name)}

    for turn in range(rounds):
        peers = best(task.peers)
        for name in names:
            behind = peers.get(name, 0) > _FAR_BEHIND * min(peers.values(), default=np.inf)
            behind &= workload.n > _SMALL or turn > 1  # R's own lead is shown for the small size
            if name in errors or behind or sum(each[clock] for each in turns[name]) > _ENOUGH[task.main or turn < 2]:
                continue
            reply = sides.measure(task, name, workload, "peak" if turn == 0 and workload.n > _SMALL else "time")
            if "error" in reply:
                errors[name] = reply["error"]
            else:
                turns[name].append(reply)
    ours, firsts = best(task.ours), {name: replies[0] for name, replies in turns.items() if replies}
    faults = [f"{name} failed: {error[:200]}" for name, error in errors.items()]
    allocated = None
    if ours:
        last = [*ours][-1]
        faults += [f"{name} disagrees" for name in firsts if not _agree(firsts[name], firsts[last], task.agree)]
        if workload.n > _SMALL and not shape and last not in task.limits:  # it serves for growth alone
            allocated = sides.measure(task, last, workload, "allocated").get("allocated")
    peak = {name: reply["mb"] for name, reply in firsts.items() if "mb" in reply}
    return Record(task.name, shape, workload.n, workload.tied, ours, best(task.peers), peak, allocated, faults)


def _agree(reply: dict[str, Any], ours: dict[str, Any], tolerance: float) -> bool:
    answer, wanted = np.array(reply["answer"]), np.array(ours["answer"])
    return answer.shape == wanted.shape and np.allclose(answer, wanted, tolerance, tolerance * np.abs(wanted).max())
