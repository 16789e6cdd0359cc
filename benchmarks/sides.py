"""The three places where timed code runs: our environment, the peers' own, and R."""

import json
import os
import subprocess
import sys
import venv
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.task import R, Task
from benchmarks.workload import Workload
from parity.errors import ReferenceUnavailableError
from parity.r import toolchain
from parity.r.live import LiveR
from tausurv.data.columns import Table

ROOT = Path(__file__).parents[1]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


def peers_python() -> Path:
    """The peers get an environment of their own, because they cap pandas and Numba."""
    folder, wanted = toolchain.cache_dir() / "peers", (ROOT / "benchmarks" / "peers.txt").read_text()
    python, installed = folder / "bin" / "python", folder / "peers.txt"
    if not installed.exists() or installed.read_text() != wanted:
        venv.create(folder, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", ROOT / "benchmarks" / "peers.txt"], check=True)
        installed.write_text(wanted)
    return python


class Sides:
    def __init__(self) -> None:
        self._ours, self._peers = (
            subprocess.Popen(
                [python, "-m", "benchmarks.side"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                cwd=ROOT,
                env=os.environ | ONE_THREAD,
            )
            for python in (sys.executable, peers_python())
        )
        self._r = LiveR(toolchain.install(print))

    def close(self) -> None:
        self._r.close()
        for process in (self._ours, self._peers):
            process.kill()

    def measure(self, task: Task, side: str, workload: Workload, *, memory: bool = False) -> dict[str, Any]:
        """One call's `wall` and `cpu` seconds, `answer` and peak `mb`, or its `error`."""
        if isinstance(work := task.peers.get(side), R):
            return self._in_r(work, workload)
        process = self._ours if side in task.ours else self._peers
        assert process.stdin
        assert process.stdout
        request = {"task": task.name, "side": side, "workload": asdict(workload), "memory": memory}
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    def _in_r(self, work: R, workload: Workload) -> dict[str, Any]:
        code = f"""
            {work.prepare}
            work <- function() {{ {work.work} }}
            if (nrow(d) <= 1e4) for (i in 1:3) work()
            before <- sum(gc(reset = TRUE)[, 2]); cpu <- proc.time(); began <- Sys.time()
            answer <- work()
            wall <- as.numeric(Sys.time() - began, units = "secs"); cpu <- sum((proc.time() - cpu)[1:2])
            list(t = list(wall = wall, cpu = if (wall < 0.02) wall else cpu, mb = sum(gc()[, 6]) - before),
                 a = list(answer = unlist(answer)))
        """.replace("{covariates}", workload.covariates)
        table = Table(workload.frame)
        try:
            output = self._r.evaluate(code, {name: table[name] for name in table.names if name in code})
        except ReferenceUnavailableError as error:
            return {"error": str(error)}
        if output.error is not None:
            return {"error": output.error}
        return {key: value[0] for key, value in output.tables["t"].items()} | {"answer": output.tables["a"]["answer"]}
