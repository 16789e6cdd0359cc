"""Time tausurv beside its peers, in turns, on the same data and one thread, and print Markdown tables."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import tables
from benchmarks.race import label, race, read_records
from benchmarks.sides import Sides
from benchmarks.task import Shape, Task, all_tasks
from benchmarks.workload import Workload


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("tasks", nargs="*", help="only the tasks with one of these words in their name")
    add("--main", action="store_true", help="only the main estimators")
    add("--rows", nargs="*", type=float, default=[1e3, 1e5, 1e6], help="the sizes of the usual shape; may be empty")
    add("--shapes", nargs="*", type=float, metavar="ROWS", help="also the other shapes, at 1e5 rows or at these")
    add("--times", nargs="+", choices=["tied", "untied"], default=["tied", "untied"])
    add("--peers", nargs="*", help="only these peers; none if the list is empty")
    add("--rounds", type=int, default=4, help="the most turns for a side, of which the fastest counts")
    add("--clock", choices=["wall", "cpu"], default="wall", help="cpu is steadier on a busy machine")
    add("--seed", type=int, default=0)
    add("--save", type=Path, metavar="FILE", help="add each record to this file, where it replaces an earlier one")
    add("--resume", action="store_true", help="skip what the file of --save already has without a fault")
    add("--tables", type=Path, metavar="FILE", help="time nothing, and print the compact tables of saved records")
    return parser.parse_args()


def _runs(arguments: argparse.Namespace) -> Iterator[tuple[Task, Shape, Workload]]:
    """All that share a workload come together, so that it is made once."""
    words = [word.lower() for word in arguments.tasks] or [""]
    tasks = [task for task in all_tasks().values() if any(word in task.name.lower() for word in words)]
    tasks = [task for task in tasks if task.main or not arguments.main]
    others = {label("", shape): shape for task in tasks for shape in task.shapes}
    other_rows = [] if arguments.shapes is None else arguments.shapes or [1e5]
    sizes = [*itertools.product([{}], arguments.rows), *itertools.product(others.values(), other_rows)]
    for (shape, n), times in itertools.product(sizes, arguments.times):
        workload = Workload(int(n), times == "tied", seed=arguments.seed, **shape)
        yield from ((task, shape, workload) for task in tasks if workload.plausible and shape in ({}, *task.shapes))


def main() -> int:
    arguments, records = _arguments(), {}
    if arguments.tables:
        print(tables.tables(read_records(arguments.tables)))
        return 0
    saved = read_records(arguments.save) if arguments.resume and arguments.save and arguments.save.exists() else {}
    print(tables.HEADER)
    with contextlib.closing(Sides()) as sides:
        for task, shape, workload in _runs(arguments):
            key, wanted = (label(task.name, shape), workload.n, workload.tied), arguments.peers
            names = [
                name for name in task.sides(workload, shape) if name in task.ours or wanted is None or name in wanted
            ]
            if set(names) & set(task.ours) and (key not in saved or saved[key].faults):
                record = records[key] = race(sides, task, shape, workload, names, arguments.rounds, arguments.clock)
                print(tables.line(record), flush=True)
                if arguments.save:
                    record.save(arguments.save)
    if {tables.MEDIUM, tables.LARGE} <= set(arguments.rows):
        print(f"\n{tables.tables(saved | records)}")
    return int(any(record.faults for record in records.values()))


if __name__ == "__main__":
    sys.exit(main())
