"""Checks of keyword arguments."""

import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError, listing


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices, 20)}, not {value!r}.")
    return value


def flag(name: str, value: Any) -> bool:
    """True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def number(name: str, value: Any, low: float = -np.inf, high: float = np.inf, *, closed: bool = False) -> float:
    """A finite number between two limits, which are allowed only if `closed`."""
    real = isinstance(value, numbers.Real) and not isinstance(value, bool) and np.isfinite(float(value))
    if not real or not (low <= value <= high if closed else low < value < high):
        above, below = ("at least", "at most") if closed else ("above", "below")
        limits = [f" {word} {limit:g}" for word, limit in ((above, low), (below, high)) if np.isfinite(limit)]
        raise InputError(f"{name} must be a finite number{' and'.join(limits)}, not {value!r}.")
    return float(value)


def whole(name: str, value: Any, low: float = 0, high: float = np.inf) -> int:
    """A whole number from `low` to `high`."""
    if number(name, value, low, high, closed=True) % 1:
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    return int(value)


def vector(name: str, values: Any, low: float = -np.inf, high: float = np.inf) -> Floats:
    """One or more finite numbers from `low` to `high`."""
    array = np.atleast_1d(np.asarray(values, dtype=None if np.isscalar(values) or hasattr(values, "dtype") else object))
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must be a number or a list of at least one number.")
    # The extremes of a numeric array stand for all of it, and NaN propagates to them.
    for value in (array.min(), array.max()) if array.dtype.kind in "iuf" else array.tolist():
        number(f"Each of {name}", value.item() if isinstance(value, np.generic) else value, low, high, closed=True)
    return array.astype(np.float64)
