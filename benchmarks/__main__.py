"""Time tausurv beside its peers, in turns, on the same data and one thread, and print a Markdown table."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.sides import Sides
from benchmarks.task import Task, all_tasks
from benchmarks.workload import Workload

HEADER = "| Task | Rows | Times | Ours, ms | Fastest peer | Its ms | Lead | Target | Peak MB, ours / its | Notes |"
MAIN = (
    *("Kaplan-Meier", "Log-rank", "Cumulative incidence", "Gray's test", "Cox, Efron", "Cox, (start, stop]"),
    *("Cox, robust variance", "Cox, proportional-hazards test", "Harrell's C", "Weibull AFT", "Log-normal AFT"),
    *("Generalized gamma AFT", "Fine-Gray", "Aalen additive", "R_E of a Cox fit, against Uno's C"),
)
_FAR_BEHIND = 3


def race(sides: Sides, task: Task, workload: Workload, names: list[str], rounds: int, clock: str) -> dict[str, Any]:
    """Each side's fastest call. A peer that is far behind another after two calls gets no more."""
    best: dict[str, Any] = {}
    for turn in range(rounds):
        timed = [best[name][clock] for name in best if name in task.peers and "error" not in best[name]]
        for name in names:
            known = best.get(name, {})
            behind = name in task.peers and known.get(clock, 0) > _FAR_BEHIND * min(timed, default=np.inf)
            if "error" in known or (behind and (turn > 1 or known[clock] > 2)) or (turn > 1 and known[clock] > 3):
                continue
            reply = sides.measure(task, name, workload, memory=turn == 1)
            if known and "error" not in reply:
                reply |= {clock: min(reply[clock], known[clock]), "mb": reply["mb"] if turn == 1 else known["mb"]}
            best[name] = reply
    return best


def row(task: Task, workload: Workload, label: str, best: dict[str, Any], clock: str) -> tuple[str, bool]:
    """The table's line, and whether every side ran and agreed."""
    faults = [f"{name} failed: {reply['error'][:120]}" for name, reply in best.items() if "error" in reply]
    ours, peers = (
        {k: v for k, v in best.items() if k in side and "error" not in v} for side in (task.ours, task.peers)
    )
    for name, reply in (ours | peers).items() if ours else ():
        answer, first = np.array(reply["answer"]), np.array(next(iter(ours.values()))["answer"])
        if answer.shape != first.shape or not np.allclose(answer, first, task.agree, task.agree * np.abs(first).max()):
            faults.append(f"{name} disagrees")
    cells = [label, f"{workload.n:,}", "tied" if workload.tied else "untied"]
    cells.append(" / ".join(_short(1000 * reply[clock]) for reply in ours.values()))
    name = min(peers, key=lambda name: peers[name][clock], default="")
    leads = " / ".join(_short(peers[name][clock] / reply[clock]) for reply in ours.values()) if name else ""
    cells += [name, _short(1000 * peers[name][clock]) if name else "", leads, f"{task.target:g}" if name else ""]
    cells.append(
        " / ".join(f"{reply['mb']:.0f}" for reply in [*list(ours.values())[:1], *([peers[name]] if name else [])])
    )
    return f"| {' | '.join([*cells, '; '.join(faults)])} |", not faults


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"


def _runs(arguments: argparse.Namespace) -> Iterator[tuple[Task, Workload, str]]:
    for task in all_tasks().values():
        if arguments.tasks and not any(word.lower() in task.name.lower() for word in arguments.tasks):
            continue
        if arguments.main and task.name not in MAIN:
            continue
        shapes = task.shapes if arguments.shapes else task.shapes[:1]
        for shape, n, times in itertools.product(shapes, arguments.rows, arguments.times):
            workload = Workload(int(n), times == "tied", seed=arguments.seed, **shape)
            if n >= 10 * workload.n_strata and n * workload.p <= 1e7 * max(1, n / 1e6):
                yield task, workload, ", ".join([task.name, *(f"{key} = {value:,}" for key, value in shape.items())])


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("tasks", nargs="*", help="only the tasks with one of these words in their name")
    parser.add_argument("--main", action="store_true", help="only the main estimators")
    parser.add_argument("--rows", nargs="+", type=float, default=[1e3, 1e5, 1e6])
    parser.add_argument("--times", nargs="+", choices=["tied", "untied"], default=["tied", "untied"])
    parser.add_argument("--shapes", action="store_true", help="also with other numbers of covariates and strata")
    parser.add_argument("--peers", nargs="*", help="only these peers; none if the list is empty")
    parser.add_argument("--rounds", type=int, default=4, help="calls per side, of which the fastest counts")
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall", help="cpu is steadier on a busy machine")
    parser.add_argument("--seed", type=int, default=0)
    arguments, sound = parser.parse_args(), True
    print(f"{HEADER}\n|---|--:|---|--:|---|--:|--:|--:|--:|---|")
    with contextlib.closing(Sides()) as sides:
        for task, workload, label in _runs(arguments):
            peers = [name for name in task.peers if arguments.peers is None or name in arguments.peers]
            names = [name for name in (*task.ours, *peers) if workload.n <= task.limits.get(name, np.inf)]
            if set(names) & set(task.ours):
                rounds = arguments.rounds + 2 * (workload.n <= 1e4)
                best = race(sides, task, workload, names, rounds, arguments.clock)
                line, agreed = row(task, workload, label, best, arguments.clock)
                print(line, flush=True)
                sound &= agreed
    return 0 if sound else 1


if __name__ == "__main__":
    sys.exit(main())
