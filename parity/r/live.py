"""The engine that gets its answers from a running R."""

import atexit
import functools
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

from parity.analysis import Analysis
from parity.authors.recorded import with_recorded
from parity.errors import ReferenceUnavailableError
from parity.quantities import Output
from parity.r import script, wire
from parity.r.process import Worker
from parity.r.toolchain import Toolchain
from reports.evidence import Reference
from tausurv.data.columns import Column

TIME_LIMIT = 600.0
"""Seconds for one analysis."""
_START_LIMIT = 120.0

_DESCRIBE = """
wanted <- c("survival", "cmprsk", "flexsurv", "muhaz", "numDeriv")
found <- Filter(function(name) nzchar(system.file(package = name)), wanted)
# Reports and recordings are passed on, so the libraries are named without the folders of this machine.
session <- sessionInfo()
session[c("BLAS", "LAPACK")] <- lapply(session[c("BLAS", "LAPACK")], basename)
list(
  packages = sapply(found, function(name) packageDescription(name)$Version, simplify = FALSE),
  r = list(r_version = as.character(getRversion()), platform = R.version$platform,
           blas = basename(extSoftVersion()[["BLAS"]]),
           session_info = paste(capture.output(print(session)), collapse = "\n"))
)
"""


class LiveR:
    """R starts at the first question, and again after it has crashed or been killed."""

    def __init__(self, toolchain: Toolchain, time_limit: float = TIME_LIMIT) -> None:
        self.toolchain, self.time_limit = toolchain, time_limit
        self._worker: Worker | None = None
        self._reference: Reference | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._worker:
            self._worker.close()

    def describe(self) -> Reference:
        if self._reference is None:
            tables = self.evaluate(_DESCRIBE, {}, _START_LIMIT).tables
            packages, r = ({key: value[0] for key, value in tables[name].items()} for name in ("packages", "r"))
            pinned = self.toolchain.pinned
            self._reference = Reference(mode="live", packages=packages, pinned=pinned, helpers=script.helpers(), **r)
        return self._reference

    def run(self, analysis: Analysis) -> Output:
        output = self.evaluate(script.script(analysis), analysis.columns)
        return with_recorded(analysis, replace(output, tables=script.restore_names(output.tables, analysis)))

    def evaluate(self, code: str, columns: Mapping[str, Column], time_limit: float | None = None) -> Output:
        """Run R code that sees the columns as the data frame `d`, and ends in a named list of tables."""
        with self._lock:
            reply = self._started().ask(code, wire.encode(columns), time_limit or self.time_limit)
        if "fault" in reply:
            raise ReferenceUnavailableError(f"R could not run the script: {reply['fault'][0]}")
        tables = {name: wire.decode(table) for name, table in reply.get("tables", {}).items()}
        said = tuple(reply["warnings"]), _error(reply)
        return Output(code, tables, *said, reply["seconds"], received_sha256=reply["received"])

    def _started(self) -> Worker:
        if self._worker is None or self._worker.closed:
            self.close()  # one that was killed between two questions still has its pipes and folder
            self._worker = Worker(self.toolchain)
            if error := _error(self._worker.ask(script.helpers() + "\nlist()", [], _START_LIMIT, keep=True)):
                self._worker.close()
                raise ReferenceUnavailableError(
                    f"The R at {self.toolchain.r_home} cannot serve as a reference: {error}"
                )
        return self._worker


@functools.cache
def shared(toolchain: Toolchain, time_limit: float = TIME_LIMIT) -> LiveR:
    """One R for all the calls of a program."""
    engine = LiveR(toolchain, time_limit)
    atexit.register(engine.close)
    return engine


def _error(reply: dict[str, Any]) -> str | None:
    return next((reply[key][0] for key in ("error", "fault") if key in reply), None)
