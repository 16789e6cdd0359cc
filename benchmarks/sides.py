"""The three places where timed code runs: our environment, the peers' own, and R."""

import json
import os
import subprocess
import sys
import venv
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.task import BURST, R, Task
from benchmarks.workload import Workload
from parity.errors import ReferenceUnavailableError
from parity.r import toolchain
from parity.r.live import LiveR
from tausurv.data.columns import Table

ROOT = Path(__file__).parents[1]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_KEEP = 'if (!"kept" %in% search()) attach(NULL, name = "kept"); assign(".kept", list(d = d), "kept"); list()'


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
        self._r = LiveR(toolchain.install(print), time_limit=60)
        self._held: tuple[Workload | None, str | None] = None, None
        """The data that R has, and the code that it last prepared with."""

    def close(self) -> None:
        self._r.close()
        for process in (self._ours, self._peers):
            process.communicate()  # it ends with its input, and removes the files that it read

    def measure(self, task: Task, side: str, workload: Workload, what: str) -> dict[str, Any]:
        """One turn's fastest `wall` and `cpu` seconds and its `answer`, or its `error`. See `side.measure`."""
        if isinstance(work := task.peers.get(side), R):
            try:
                return self._in_r(work, workload, peak=what == "peak")
            except ReferenceUnavailableError as error:
                self._held = None, None
                return {"error": str(error)}
        process = self._ours if side in task.ours else self._peers
        assert process.stdin
        assert process.stdout
        request = {"task": task.name, "side": side, "settings": asdict(workload), "what": what}
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    def _in_r(self, work: R, workload: Workload, *, peak: bool) -> dict[str, Any]:
        """The data and what is prepared stay in R between turns, on its search path, since scripts start afresh."""
        if self._held[0] != workload:
            table = Table(workload.frame)
            self._evaluate(_KEEP, {name: table[name] for name in table.names})
        prepare = work.prepare if self._held != (workload, work.prepare) else ""
        self._held = workload, work.prepare
        code = f"""
            list2env(.kept, globalenv())
            {prepare}
            assign(".kept", as.list(globalenv()), "kept")
            work <- function() {{ {work.work} }}
            before <- {"sum(gc(reset = TRUE)[, 2])" if peak else "NA"}; walls <- c(); cpu <- proc.time()
            while (sum(walls) < {BURST}) {{
              began <- Sys.time(); answer <- work(); walls <- c(walls, as.numeric(Sys.time() - began, units = "secs"))
            }}
            cpu <- min(walls, if (length(walls) == 1) sum((proc.time() - cpu)[1:2]))
            list(t = list(wall = min(walls), cpu = cpu{", mb = sum(gc()[, 6]) - before" * peak}),
                 a = list(answer = unlist(answer)))
        """
        tables = self._evaluate(code.replace("{covariates}", workload.covariates), {})
        return {key: value[0] for key, value in tables["t"].items()} | {"answer": tables["a"]["answer"].tolist()}

    def _evaluate(self, code: str, columns: dict[str, Any]) -> dict[str, Any]:
        output = self._r.evaluate(code, columns)
        if output.error is not None:
            raise ReferenceUnavailableError(output.error)
        return output.tables
