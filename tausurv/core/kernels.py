"""Numba kernels that cost nothing until they are first called.

Importing Numba takes longer than importing the rest of the package, so it waits for the first call. Compiled code is
cached on disk. Kernels fill arrays that NumPy allocated where those are large, since only NumPy asks for huge pages.
"""

import functools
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
        return numba.njit(cache=True, nogil=True, error_model="numpy")(self._function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.compiled(*args, **kwargs)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Mark a function of plain arrays for compilation."""
    return Kernel(function)
