"""What another implementation is given, and how it is registered."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tausurv import InputError
from tausurv.core.arrays import Floats, Ints

QUANTITIES: dict[str, dict[str, str]] = {
    "cox": {"estimate": "coefficients", "std_err": "coefficients", "loglik": "fit"},
    "aft": {"estimate": "coefficients", "std_err": "coefficients", "loglik": "fit"},
    "kaplan_meier": dict.fromkeys(("estimate", "std_err", "lower", "upper"), "curve"),
    "nelson_aalen": {"estimate": "curve"},
    "aalen_johansen": dict.fromkeys(("estimate", "std_err"), "curve"),
    "rmst": {"estimate": "means"},
    "logrank": dict.fromkeys(("statistic", "p_value"), "test"),
}
"""By method: what an engine may return, and the table of the method that holds it."""


@dataclass(frozen=True)
class Task:
    """One analysis as complete rows of numbers. A curve or a restricted mean has one task for each group."""

    method: str
    options: Mapping[str, Any]
    """All of the method's options, with the defaults filled in."""
    time: Floats
    event: Ints
    """0 is censored. Competing causes are numbered from 1."""
    start: Floats | None = None
    x: pd.DataFrame | None = None
    """A model's matrix, without an intercept or an aliased column."""
    groups: Ints | None = None
    """Of a test."""
    strata: Ints | None = None
    weights: Floats | None = None
    offset: Floats | None = None
    clusters: Ints | None = None
    """The units of a robust variance, if one is due."""
    at: Floats | None = None
    """The times at which a curve or a restricted mean is wanted."""

    def without(self, *features: str) -> None:
        """Declare what an engine is not run with, among start, strata, weights, offset and clusters."""
        if found := [name for name in features if getattr(self, name) is not None]:
            words = {"start": "(start, stop] rows", "clusters": "a robust variance", "offset": "an offset"}
            raise NotImplementedError(f"It is not run with {words.get(found[0], found[0])}.")


EngineFunction = Callable[[Task], Mapping[str, Any] | None]


@dataclass(frozen=True)
class Engine:
    function: EngineFunction
    distribution: str = ""
    """The package that it needs, if that may be absent."""


REGISTERED: dict[str, Engine] = {}


def register_engine(name: str, function: EngineFunction) -> None:
    """Add an implementation to every later comparison in this program.

    `function` gets a `Task`. It returns a dict of any of the method's `QUANTITIES`, and optionally a `note` for the
    report. For an analysis that it does not do, it returns None, or raises `NotImplementedError` with the reason.
    """
    if not isinstance(name, str) or name in ("", "R", "tausurv") or not callable(function):
        raise InputError("An engine needs a name other than R and tausurv, and a function of one task.")
    REGISTERED[name] = Engine(function)
