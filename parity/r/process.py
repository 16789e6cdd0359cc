"""The worker process, from the parent's side: isolated, limited in time, and replaced after a crash."""

import contextlib
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

from parity.errors import ReferenceUnavailableError
from parity.r.toolchain import Toolchain
from parity.r.wire import Encoded


class Worker:
    """One R process. Once a request has failed it is closed, and a new one must be started."""

    def __init__(self, toolchain: Toolchain) -> None:
        try:
            self._folder = tempfile.TemporaryDirectory(prefix="tausurv-r-")
        except OSError as error:
            raise ReferenceUnavailableError(f"R needs a temporary folder: {error}. Set TMPDIR to another.") from None
        self._log = Path(self._folder.name) / "log"
        command = [str(toolchain.python), "-I", str(Path(__file__).with_name("worker.py")), str(os.getpid())]
        try:
            with self._log.open("wb") as log:
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self._folder.name,
                    env=_environment(toolchain, self._folder.name),
                    start_new_session=True,  # Ctrl-C is the parent's to handle
                )
        except OSError as error:
            self._folder.cleanup()
            raise ReferenceUnavailableError(f"R could not be started: {error}.") from None

    @property
    def closed(self) -> bool:
        return self._process.poll() is not None

    def ask(self, script: str, columns: list[Encoded], time_limit: float, *, keep: bool = False) -> dict[str, Any]:
        """Run a script. Compiled code in R ignores interrupts, so past the time limit the process is killed."""
        assert self._process.stdin
        assert self._process.stdout
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._process.kill()

        timer = threading.Timer(min(time_limit, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((script, columns, keep), self._process.stdin, protocol=5)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            # R's quit() exits with status 0, so the missing reply is the signal.
            last = " ".join(self._log.read_text(errors="replace").split())[-300:]
            self.close()
            if expired.is_set():
                raise ReferenceUnavailableError(
                    f"R passed the time limit of {time_limit:g} s (--time-limit)."
                ) from None
            raise ReferenceUnavailableError(f"R stopped without an answer. {last}".strip()) from None
        except BaseException:
            self.close()  # its next reply would answer the wrong request
            raise
        finally:
            timer.cancel()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for pipe in (self._process.stdin, self._process.stdout):
            with contextlib.suppress(OSError):
                pipe and pipe.close()
        self._folder.cleanup()


def _environment(toolchain: Toolchain, folder: str) -> dict[str, str]:
    """rpy2 first probes R with an `Rscript` that is not vanilla, so the user's start-up files are disabled here too."""
    site = ("R_LIBS_SITE",) if not toolchain.pinned else ()
    foreign = ("R_", "_R_", "RPY2_", "LC_", "LANG", *(("LD_LIBRARY_PATH",) if toolchain.pinned else ()))
    environment = {key: value for key, value in os.environ.items() if key in site or not key.startswith(foreign)}
    environment |= dict.fromkeys(("R_ENVIRON", "R_ENVIRON_USER", "R_PROFILE", "R_PROFILE_USER"), os.devnull)
    environment |= {"R_HOME": str(toolchain.r_home), "R_LIBS_USER": "NULL", "TMPDIR": folder, "TZ": "UTC"}
    environment |= {"LC_ALL": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
    if toolchain.pinned:
        environment["R_LIBS_SITE"] = "NULL"
        environment["PATH"] = os.pathsep.join([str(toolchain.python.parent), os.defpath])
    return environment
