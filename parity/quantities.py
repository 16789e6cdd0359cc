"""What an engine returns, and how a method declares it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parity.tolerances import EXACT
from reports.evidence import Basis

Columns = dict[str, NDArray[Any]]
"""Arrays of one length: doubles with NaN for missing, or text."""
Scale = Callable[[Columns], Any]


@dataclass(frozen=True)
class Output:
    """One engine's answer to one analysis: named tables, or a refusal."""

    code: str
    tables: dict[str, Columns] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    error: str | None = None
    seconds: float = 0.0
    crashed: bool = False
    """The error is a fault of the engine, not a refusal of the input."""
    remarks: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    received_sha256: str = ""
    """A digest of the columns as they were read back from the engine, made as `Analysis.data_sha256` is."""


@dataclass(frozen=True)
class Quantity:
    """How one column is judged: |ours − reference| ≤ tolerance × max(|reference|, scale)."""

    tolerance: float = EXACT
    scale: Scale | None = None
    """For a value that can cancel to about zero: the size of what cancels, read from the reference's table."""
    basis: Basis = "r"
    p_value: bool = False
    """A tail area p magnifies its statistic's relative error about 2 |log p| times, and is allowed that."""


@dataclass(frozen=True)
class Table:
    """Rows are identified by `keys`, which must match exactly and in order. Any other column must be a quantity."""

    keys: tuple[str, ...]
    quantities: Mapping[str, Quantity]
    show: bool = False
    """A summary that readers want to see whole, if it is short."""
    per_subject: bool = False
    """Compared in full, but no key or value reaches the evidence."""
    curve: str = ""
    """The title of a drawing of `estimate` against `time`, with a line for each value of the other keys."""
    steps: bool = True
    recomputed: Callable[[dict[str, Columns]], bool] | None = None
    """Given the reference's tables: whether the script had to compute this one itself, from the `definition`."""

    def judged_at(self, tolerances: Mapping[float, float]) -> Table:
        """The same table, with each of the given tolerances in place of the default that it is keyed by."""
        judged = {k: replace(q, tolerance=tolerances.get(q.tolerance, q.tolerance)) for k, q in self.quantities.items()}
        return replace(self, quantities=judged)


def one(_: Columns) -> float:
    return 1.0


def column(name: str) -> Scale:
    """The same row of another column."""
    return lambda table: np.abs(table[name])


def largest(name: str) -> Scale:
    """The largest finite size in a column."""
    return lambda table: np.abs(table[name][np.isfinite(table[name])]).max(initial=0)


def as_columns(table: pd.DataFrame | Mapping[str, Any]) -> Columns:
    """A frame, or a dict of arrays or single values, in the form that the comparator takes."""
    arrays = {str(name): np.atleast_1d(np.asarray(values)) for name, values in table.items()}
    return {name: a.astype(np.float64 if a.dtype.kind in "iufb" else object, copy=False) for name, a in arrays.items()}
