"""Numba kernels that cost nothing until they are first called.

Importing Numba takes longer than importing the rest of the package, so it waits for the first call. Compiled code is
cached on disk. Kernels fill arrays that NumPy allocated where those are large, since only NumPy asks for huge pages.
"""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_NOT_KEPT = "To keep them for later runs, set NUMBA_CACHE_DIR to a folder that you can write to."


class Kernel[**P, R]:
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
        dispatcher = numba.njit(nogil=True, error_model="numpy")(self._function)
        with suppress(RuntimeError):  # Numba found no folder that it can write to
            dispatcher._cache = _cache_type()(self._function)
        return dispatcher

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.compiled(*args, **kwargs)


@functools.cache
def _cache_type() -> Any:
    """The cache of `njit(cache=True)`, except that a full disk does not fail the user's analysis."""
    from numba.core.caching import FunctionCache

    class Cache(FunctionCache):  # type: ignore[misc]
        def save_overload(self, signature: Any, compiled: Any) -> None:
            with suppress(OSError):
                super().save_overload(signature, compiled)

    return Cache


@functools.cache
def _announce_compiling() -> None:
    """Explain the wait, once, if a kernel of ours turns out not to be in the cache."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        given = False

        def on_start(self, started: Any) -> None:
            dispatcher = started.data["dispatcher"]
            if not self.given and str(dispatcher.py_func.__module__).startswith("tausurv."):
                self.given, later = True, "Later runs reuse them." if dispatcher.stats.cache_path else _NOT_KEPT
                print(f"tausurv is compiling its kernels for this machine. {later}", file=sys.stderr)

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Notice())


def kernel[**P, R](function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function of plain arrays for compilation."""
    return Kernel(function)
