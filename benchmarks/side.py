"""A process that times one side's calls, on request. One runs in our environment, and one in the peers'."""

import copy
import ctypes
import functools
import json
import re
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.task import BURST, After, Work, all_tasks
from benchmarks.workload import Workload


@functools.lru_cache(maxsize=2)
def _built(workload: Workload) -> Workload:
    workload.horizon  # noqa: B018  (it and the frame are built here, outside the timing)
    return workload


@functools.lru_cache(maxsize=6)
def _prepared(prepare: Work, workload: Workload) -> Any:
    return prepare(workload)


def ready(task: str, side: str, workload: Workload) -> Callable[[], Any]:
    """The call to time. Our results keep some of what they compute, so each call gets a copy that has kept nothing."""
    ours, workload = all_tasks()[task].ours, _built(workload)
    work: Any = {**ours, **all_tasks()[task].peers}[side]
    if not isinstance(work, After):
        return functools.partial(work, workload)
    prepared = _prepared(work.prepare, workload)
    return functools.partial(work.work, copy.copy(prepared) if side in ours else prepared, workload)


@functools.cache
def _warm(task: str, side: str, workload: Workload) -> None:
    """Imports and compiling happen on a few rows, so that a slow call need not be made twice."""
    ready(task, side, workload)()


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _timed(call: Callable[[], Any]) -> dict[str, Any]:
    wall, cpu = time.perf_counter(), time.process_time()
    answer = call()
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "answer": answer}


def _with_peak(call: Callable[[], Any]) -> dict[str, Any]:
    """With the rise of the process's resident memory, which sees every language but is coarse."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _megabytes("VmRSS")
    return _timed(call) | {"mb": max(_megabytes("VmHWM") - before, 0)}


def _allocated(call: Callable[[], Any]) -> float:
    """The peak of what Python, NumPy and Numba allocate, in MB. It is exact, however small."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def measure(task: str, side: str, settings: dict[str, Any], what: str) -> dict[str, Any]:
    """`what` is "time", "peak" for the time and the memory, or "allocated"."""
    workload = Workload(**settings)
    few = {name: min(getattr(workload, name), 3) for name in ("p", "n_strata", "n_groups")}
    _warm(task, side, replace(workload, n=500, **few))
    call = functools.partial(ready, task, side, workload)
    if what == "allocated":
        return {"allocated": _allocated(call())}
    calls = [(_with_peak if what == "peak" and sys.platform == "linux" else _timed)(call())]
    while sum(each["wall"] for each in calls) < BURST:
        calls.append(_timed(call()))
    fastest = {clock: min(each[clock] for each in calls) for clock in ("wall", "cpu")}
    return calls[0] | fastest | {"answer": np.hstack(calls[0]["answer"]).astype(float).tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            try:
                reply = measure(**json.loads(line))
            except Exception as error:
                reply = {"error": repr(error)}
        print(json.dumps(reply), flush=True)
