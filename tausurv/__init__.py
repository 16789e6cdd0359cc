"""Survival analysis that follows R's conventions. Each estimator is a function that returns an immutable result."""

from types import FunctionType

import lazy_loader

from tausurv.core.threads import one_thread

__version__ = "0.1.0"

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi


def __getattr__(name: str) -> object:
    found = _load(name)
    if isinstance(found, FunctionType) and name != "read_data":
        found = one_thread(found)
        found.__module__ = __name__  # where pickle finds it
    globals()[name] = found
    return found
