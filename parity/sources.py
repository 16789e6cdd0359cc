"""A plan's data: read from a file, then derived, filtered and given its order of levels."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, model_validator

from reports.evidence import DataSet
from tausurv import InputError, read_data
from tausurv.core.errors import listing
from tausurv.data import datasets
from tausurv.data.columns import Column, Factor, Logical, Table, as_factor, label
from tausurv.data.evaluate import Evaluator
from tausurv.data.syntax import parse_expression


class DataSpec(BaseModel):
    """A `[data]` or `[datasets.NAME]` table."""

    model_config = ConfigDict(extra="forbid", strict=True)

    path: str | None = None
    example: str | None = None
    source: str = ""
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    columns: dict[str, str] = Field(default_factory=dict)
    where: str | None = None
    levels: dict[str, list[Any]] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if (self.path is None) == (self.example is None):
            raise ValueError("give either path, for a file, or example, for a data set of the package")
        return self


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame
    record: DataSet

    def rows_where(self, condition: str | None) -> pd.DataFrame:
        return _filter(self.frame, condition)


def load(name: str | None, spec: DataSpec, folder: Path) -> Source:
    path = datasets.path(spec.example) if spec.example else folder / str(spec.path)
    frame = read_data(path, decimal=spec.decimal, encoding=spec.encoding)
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    source = spec.source or (datasets.source(spec.example) if spec.example else "")
    record = DataSet(name=name or path.stem, file=path.name, sha256=sha256, rows=len(frame), source=source)
    try:
        for column, expression in spec.columns.items():
            frame[column] = _series(Evaluator(Table(frame)).column(parse_expression(expression)))
        frame = _filter(frame, spec.where)
        frame = frame.assign(**{column: _ordered(frame, column, levels) for column, levels in spec.levels.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Source(frame, record)


def _filter(frame: pd.DataFrame, condition: str | None) -> pd.DataFrame:
    """As in R's `subset`, a row for which the condition is missing is left out."""
    if condition is None:
        return frame
    keep = Evaluator(Table(frame)).column(parse_expression(condition))
    if not isinstance(keep, Logical):
        raise InputError(f"where must be a condition such as 'age >= 18', not {condition!r}.")
    if not (keep.values == 1).any():
        raise InputError(f"No row meets the condition {condition!r}. Check its spelling and letter case.")
    return frame[keep.values == 1].reset_index(drop=True)


def _ordered(frame: pd.DataFrame, name: str, given: list[Any]) -> Any:
    factor, levels = as_factor(Table(frame)[name]), [label(level) for level in given]
    if len(set(levels)) < len(levels):
        raise InputError(f"The levels of {name} name a value twice.")
    if unlisted := [level for level in factor.levels if level not in levels]:
        raise InputError(f"{name} also has the values {listing(unlisted)}. Add them to its levels, or use where.")
    return _series(factor.with_levels(levels))


def _series(column: Column) -> Any:
    if isinstance(column, Factor):
        values = pd.Categorical.from_codes(column.values, pd.Index(column.levels))
        return np.asarray(values, dtype=object) if column.text else values
    if column.values.ndim != 1:
        raise InputError("A derived column must be one column.")
    return pd.Series(column.values).astype("boolean").array if isinstance(column, Logical) else column.values
