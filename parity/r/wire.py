"""Columns and tables as bytes. Text would lose bits, and the worker's Python has no NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from parity.quantities import Columns
from tausurv.core.arrays import Floats
from tausurv.data.columns import Column, Factor, Logical

Encoded = tuple[str, str, bytes, tuple[str, ...]]
"""A column's name, kind, doubles and levels. Text and factors travel as codes from 1."""


def encode(columns: Mapping[str, Column]) -> list[Encoded]:
    encoded = []
    for name, column in columns.items():
        if isinstance(column, Factor):
            kind, levels = "text" if column.text else "factor", column.levels
            values = np.where(column.values < 0, np.nan, column.values + 1)
        else:
            kind, levels = "logical" if isinstance(column, Logical) else "numeric", ()
            values = column.values if column.finite else np.where(np.isnan(column.values), np.nan, column.values)
        encoded.append((name, kind, values.astype("<f8", copy=False).tobytes(), levels))
    return encoded


def decode(table: Mapping[str, Any]) -> Columns:
    """Doubles come back as bytes, and text as a list."""
    return {
        name: _doubles(values) if isinstance(values, bytes) else np.array(values, dtype=object)
        for name, values in table.items()
    }


def _doubles(raw: bytes) -> Floats:
    """R's NA is a signalling NaN, on which NumPy's arithmetic warns."""
    values = np.frombuffer(raw)
    return np.where(missing, np.nan, values) if (missing := np.isnan(values)).any() else values
