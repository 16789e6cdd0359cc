"""Where a campaign's cases run: in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection

from parity.errors import ReferenceUnavailableError
from tausurv import InputError


@contextmanager
def local_processes(workers: int) -> Iterator[Executor]:
    context = multiprocessing.get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    with theirs, ProcessPoolExecutor(workers, context, _end_with, (theirs,)) as pool, ours:
        yield pool


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install the extra: pip install ".[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler takes an address such as tcp://host:8786, not {address!r}: {error}") from None
    except OSError as error:
        raise ReferenceUnavailableError(f"The Dask scheduler did not answer: {error}") from None
    with client:
        yield client.get_executor(pure=False)


def _end_with(pipe: Connection) -> None:
    """Make this worker end, even in the middle of a case, once the parent closes the pipe or dies. Its R follows."""

    def watch() -> None:
        pipe.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()
