"""Runs an analysis through tausurv and through a reference, and compares the two."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parity.api import assert_agrees, check, validate

__all__ = ["assert_agrees", "check", "validate"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tausurv --help` does not wait for pandas.
    if name in __all__:
        return getattr(importlib.import_module("parity.api"), name)
    raise AttributeError(f"module 'parity' has no attribute {name!r}")
