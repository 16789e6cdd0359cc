"""The package's error and warning."""

import difflib
import sys
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Data, a formula or an option that cannot be used. The message names the cause and the cure."""


class FitWarning(UserWarning):
    """A result was returned, but it or its input needs a second look."""


def warn(message: str) -> None:
    """Give a `FitWarning` that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tausurv."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, quoted, for a message."""
    shown = [repr(value) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known spelling, or else lists the choices."""
    folded = {str(each).casefold(): str(each) for each in known}
    if near := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    return f"The choices are {listing(folded.values(), 20)}." if folded else ""
