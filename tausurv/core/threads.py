"""BLAS on one thread, so that results do not depend on the machine's cores.

BLAS cuts a long sum into a part for each thread, so the number of threads would change a result's last bits. A second
thread gains little on these tall, narrow matrices. The user's setting is back when the call returns.
"""

import functools
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any


class _Hold:
    """The setting belongs to the process, so the first call to begin makes it, and the last to end undoes it."""

    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._before: list[int] = []

    @functools.cached_property
    def _libraries(self) -> list[Any]:
        import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which Numba also uses)
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas").lib_controllers

    def __enter__(self) -> None:
        with self._lock:
            if not self._calls:
                self._before = [library.num_threads for library in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._calls += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._calls -= 1
            for library, count in () if self._calls else zip(self._libraries, self._before, strict=True):
                library.set_num_threads(count)


_HOLD = _Hold()


def one_thread[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(function)
    def held(*args: P.args, **kwargs: P.kwargs) -> R:
        with _HOLD:
            return function(*args, **kwargs)

    return held


def hold_members(owner: type) -> None:
    """Put the public methods and properties that a class defines on one thread."""
    for name, member in list(vars(owner).items()):
        if name.startswith("_"):
            continue
        if isinstance(member, functools.cached_property):
            member.func = one_thread(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(owner, name, property(one_thread(member.fget)))
        elif isinstance(member, FunctionType):
            setattr(owner, name, one_thread(member))
