"""What a benchmark is. Each module of `benchmarks.tasks` lists some as `TASKS`."""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchmarks import tasks
from benchmarks.workload import Workload

Work = Callable[[Workload], Any]
Shape = Mapping[str, Any]
"""Settings of the workload."""

TEXT: tuple[Shape, ...] = ({"text": True},)
COVARIATES: tuple[Shape, ...] = ({"p": 3}, {"p": 100})
STRATA: tuple[Shape, ...] = ({"n_strata": 10_000},)
GROUPS: tuple[Shape, ...] = ({"n_groups": 10_000},)
BURST = 0.02
"""In one turn a side repeats its call for this many seconds, since a short call is mostly the cost of cold caches."""
R_ROWS = 100_000
"""The most rows for R, unless a task sets another limit. At this size its usual call takes about a second."""


@dataclass(frozen=True)
class After:
    """Work on something that is made first, outside the timing: `work(prepare(d), d)`."""

    prepare: Work
    work: Callable[[Any, Workload], Any]


@dataclass(frozen=True)
class R:
    """R code on the data frame `d`. `{covariates}` stands for the workload's. `prepare` is not timed."""

    work: str
    prepare: str = ""


@dataclass(frozen=True)
class Task:
    """Every side returns the same few numbers, read from its estimates and standard errors, to show that they agree."""

    name: str
    ours: Mapping[str, Work | After]
    """By interface: arrays, formula."""
    peers: Mapping[str, Work | After | R]
    target: float = 2
    """The lead that we aim at, over the fastest peer."""
    agree: float = 1e-5
    """The relative difference allowed, since peers stop iterating sooner."""
    limits: Mapping[str, int] = field(default_factory=dict)
    """The most rows for a side that is quadratic or slow."""
    least: Mapping[str, int] = field(default_factory=dict)
    """The fewest rows for a peer that is wrong on fewer."""
    shapes: tuple[Shape, ...] = ()
    """Further workloads, such as {"p": 100} or {"n_strata": 10_000}."""
    too_slow: Mapping[str, tuple[Shape, ...]] = field(default_factory=dict)
    """The shapes on which a peer would take minutes, or run out of memory."""
    main: bool = False
    """Whether it is one of the main estimators."""

    def sides(self, workload: Workload, shape: Shape) -> list[str]:
        """Those that run on this workload. On a further shape only our last interface does, to save time."""
        limits = {"R": R_ROWS, **self.limits}
        return [
            name
            for name in (*self.ours, *self.peers)
            if self.least.get(name, 0) <= workload.n <= limits.get(name, workload.n)
            and shape not in self.too_slow.get(name, ())
            and not (shape and name in [*self.ours][:-1])
        ]


class Late:
    """A module that is imported at first use, since each environment has only its own side's packages."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(importlib.import_module(self._name), attribute)


@functools.cache
def all_tasks() -> dict[str, Task]:
    modules = [
        importlib.import_module(f"benchmarks.tasks.{each.name}") for each in pkgutil.iter_modules(tasks.__path__)
    ]
    return {task.name: task for module in modules for task in module.TASKS}
