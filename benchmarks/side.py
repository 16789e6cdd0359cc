"""A process that times one call at a time, on request. One runs in our environment, and one in the peers'."""

import ctypes
import functools
import json
import re
import sys
import time
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.task import After, all_tasks
from benchmarks.workload import Workload


@functools.lru_cache(maxsize=1)
def _workload(**settings: Any) -> Workload:
    workload = Workload(**settings)
    workload.frame  # noqa: B018  (built here, outside the timing)
    return workload


@functools.lru_cache(maxsize=4)
def _call(task: str, side: str, workload: Workload) -> Any:
    work: Any = {**all_tasks()[task].ours, **all_tasks()[task].peers}[side]
    if isinstance(work, After):
        return functools.partial(work.work, work.prepare(workload), workload)
    return functools.partial(work, workload)


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(task: str, side: str, workload: dict[str, Any], memory: bool) -> dict[str, Any]:
    call, linux = _call(task, side, _workload(**workload)), sys.platform == "linux"
    for _ in range(3 if workload["n"] <= 1e4 else 0):  # as in R: a small call is mostly the cost of cold caches
        call()
    if memory and linux:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, wall, cpu = _megabytes("VmRSS") if linux else 0, time.perf_counter(), time.process_time()
    answer = call()
    reply = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    return reply | {
        "answer": np.hstack(answer).astype(float).tolist(),
        "mb": _megabytes("VmHWM") - before if linux else np.nan,
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            try:
                reply = measure(**json.loads(line))
            except Exception as error:
                reply = {"error": repr(error)}
        print(json.dumps(reply), flush=True)
