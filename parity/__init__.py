"""Runs an analysis through tausurv and through a reference, and compares the two."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from parity.api import assert_agrees, check, validate
    from parity.testing import assert_matches, r_answer

__all__ = ["assert_agrees", "assert_matches", "check", "r_answer", "validate"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `tausurv --help` does not wait for pandas.
    if name in __all__:
        module = "testing" if name in ("assert_matches", "r_answer") else "api"
        return getattr(importlib.import_module(f"parity.{module}"), name)
    raise AttributeError(f"module 'parity' has no attribute {name!r}")
