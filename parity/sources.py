"""A plan's data: read from a file, then joined, derived, filtered and given its order of levels."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from reports.evidence import DataSet, Joined
from tausurv import InputError, read_data
from tausurv.core.errors import listing, suggestion
from tausurv.data import datasets
from tausurv.data.columns import Column, Factor, Logical, Table, as_factor, label
from tausurv.data.delimited import MISSING
from tausurv.data.evaluate import Evaluator
from tausurv.data.syntax import names, parse_expression


class Spec(BaseModel):
    """A table of a plan."""

    model_config = ConfigDict(extra="forbid", strict=True)


class FileSpec(Spec):
    path: str | None = None
    example: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    missing: list[str] = Field(default_factory=lambda: list(MISSING))

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if (self.path is None) == (self.example is None):
            raise ValueError("give either path, for a file, or example, for a data set of the package")
        return self

    def locate(self, folder: Path) -> Path:
        return folder / self.path if self.path is not None else datasets.path(str(self.example))

    def read(self, folder: Path) -> pd.DataFrame:
        """Dates become ISO text, as they are in a CSV file, so that a filter means the same in every format."""
        keywords: dict[str, Any] = self.model_dump(include={"decimal", "encoding", "sheet", "missing"})
        frame = read_data(self.locate(folder), **keywords)
        dates = {name: column for name, column in frame.items() if column.dtype.kind == "M"}
        return frame.assign(**{str(name): column.astype(str).where(column.notna()) for name, column in dates.items()})


class JoinSpec(FileSpec):
    """A file with one row for each subject, such as ADSL."""

    on: list[str] = Field(default=["USUBJID"], min_length=1)
    columns: list[str] | None = None

    @field_validator("on", "columns", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value


class DataSpec(FileSpec):
    """A `[data]` or `[datasets.NAME]` table."""

    source: str = ""
    join: list[JoinSpec] = Field(default_factory=list)
    columns: dict[str, str] = Field(default_factory=dict)
    where: str | None = None
    levels: dict[str, list[Any]] = Field(default_factory=dict)

    @field_validator("join", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        several = value if isinstance(value, list) else [value]
        return [{"path": each} if isinstance(each, str) else each for each in several]


@dataclass(frozen=True)
class Source:
    frame: pd.DataFrame
    record: DataSet
    spec: DataSpec
    files: list[pd.DataFrame]
    """What each file gave: the data's own columns, then each join's keys and new columns."""

    def rows_where(self, condition: str | None) -> pd.DataFrame:
        """A level whose rows are all left out goes with them, so that two arms of three can be compared."""
        if (rows := _filter(self.frame, condition)) is self.frame:
            return rows
        for name, column in self.frame.items():
            if isinstance(column.dtype, pd.CategoricalDtype):
                emptied = set(column.dropna().unique()) - set(rows[name].dropna().unique())
                rows[name] = rows[name].cat.set_categories(
                    [each for each in column.cat.categories if each not in emptied]
                )
        return rows


def load(name: str | None, spec: DataSpec, folder: Path) -> Source:
    path, frame = spec.locate(folder), spec.read(folder)
    read, files, joined = len(frame), [frame.copy(deep=False)], []
    if not read:
        raise InputError(f"{path} has a header, but no rows.")
    for each in spec.join:
        other, before = each.read(folder), set(frame.columns)
        try:
            frame, unused = _join(frame, other, each)
        except InputError as error:
            raise InputError(f"Cannot join {each.locate(folder)} to {path.name}: {error}") from None
        file = each.locate(folder)
        files.append(other[[*each.on, *(column for column in frame.columns if column not in before)]])
        joined.append(Joined(file=file.name, sha256=sha256_of(file), rows=len(other), on=each.on, unused=unused))
    key = ""
    try:
        for column, expression in spec.columns.items():
            key = f"columns.{column}"
            frame[column] = _series(Evaluator(Table(frame)).column(parse_expression(expression)))
        key = "where"
        frame = _filter(frame, spec.where)
        for column, levels in spec.levels.items():
            key = f"levels.{column}"
            frame[column] = _ordered(frame, column, levels)
    except InputError as error:
        raise InputError(f"{path}, {key}: {error}") from None
    record = DataSet(
        name=name or path.stem,
        file=path.name,
        sha256=sha256_of(path),
        rows=read,
        source=spec.source or (datasets.source(spec.example) if spec.example else ""),
        joined=joined,
        derived=spec.columns,
        where=spec.where or "",
        filtered=read - len(frame),
    )
    return Source(frame, record, spec, files)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _join(frame: pd.DataFrame, other: pd.DataFrame, spec: JoinSpec) -> tuple[pd.DataFrame, int]:
    """Every row must find exactly one partner, and a column that both files have must hold the same values."""
    keys, left, right = " and ".join(spec.on), Table(frame), Table(other)
    for key in spec.on:
        if isinstance(left[key], Factor) != isinstance(right[key], Factor):
            raise InputError(f"{key} is text in one file and a number in the other. Store it alike in both.")
        if right[key].missing() is not None:
            raise InputError(f"{key} is missing in some of its rows. Remove those rows.")
    wanted, offered = (pd.MultiIndex.from_frame(each[spec.on]) for each in (frame, other))
    if not offered.is_unique:
        repeated = _keys(offered[offered.duplicated()])
        raise InputError(f"it has several rows for {keys} {repeated}. A join must be one to one: keep one of each.")
    if (absent := (partner := offered.get_indexer(wanted)) < 0).any():
        raise InputError(f"it has no row for {keys} {_keys(wanted[absent])}. A join must be one to one: add the rows.")
    if unknown := [name for name in spec.columns or () if name not in right.names]:
        raise InputError(f"it has no column {unknown[0]!r}. {suggestion(unknown[0], right.names)}")
    matched = other[list(dict.fromkeys(spec.columns or other.columns))].iloc[partner].reset_index(drop=True)
    for name in (shared := [name for name in matched.columns if name in frame.columns]):
        if (differ := _labels(frame[name]) != _labels(matched[name])).any():
            raise InputError(
                f"both files have {name}, and it differs in {int(differ.sum()):,} rows. Correct it, or list only the "
                "columns that you need in the join's columns."
            )
    return pd.concat([frame, matched.drop(columns=shared)], axis=1), len(other) - len(np.unique(partner))


def _labels(column: "pd.Series[Any]") -> Any:
    """A code such as a site's number is text in a SAS file, and a number in a CSV file."""
    codes, distinct = pd.factorize(column)
    return np.array([*map(label, distinct), ""], object)[codes]


def _keys(keys: pd.Index) -> str:
    return listing(("/".join(map(label, key)) for key in keys.unique()), 3)


def _filter(frame: pd.DataFrame, condition: str | None) -> pd.DataFrame:
    """As in R's `subset`, a row for which the condition is missing is left out."""
    if condition is None:
        return frame
    table, tree = Table(frame), parse_expression(condition)
    keep = Evaluator(table).column(tree)
    if not isinstance(keep, Logical):
        raise InputError(f"where must be a condition such as 'age >= 18', not {condition!r}.")
    if not (keep.values == 1).any():
        found = [f" {name} has {listing(c.levels, 5)}." for name in names(tree) if isinstance(c := table[name], Factor)]
        raise InputError(f"No row meets the condition {condition!r}. Check its spelling and case.{''.join(found)}")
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
