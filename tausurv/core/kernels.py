"""Numba kernels that cost nothing until they are first called.

Importing Numba takes longer than importing the rest of the package, so it waits for the first call. Compiled code is
cached on disk. Kernels fill arrays that NumPy allocated where those are large, since only NumPy asks for huge pages.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """A function that is compiled at its first call. It may call other kernels of its module by name."""

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        functools.update_wrapper(self, function)

    @functools.cached_property
    def compiled(self) -> Any:
        import numba

        namespace = self._function.__globals__
        for name in self._function.__code__.co_names:
            if isinstance(callee := namespace.get(name), Kernel):
                namespace[name] = callee.compiled
        _announce_compiling()
        return numba.njit(cache=True, nogil=True, error_model="numpy")(self._function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.compiled(*args, **kwargs)


@functools.cache
def _announce_compiling() -> None:
    """Explain the wait, once, if a kernel of ours turns out not to be in the cache."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, started: Any) -> None:
            if not self.given and started.data["dispatcher"].py_func.__module__.startswith("tausurv."):
                self.given = True
                print("tausurv is compiling its kernels for this machine. Later runs reuse them.", file=sys.stderr)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Notice())


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function of plain arrays for compilation."""
    return Kernel(function)
