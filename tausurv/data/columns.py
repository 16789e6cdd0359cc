"""The three kinds of column that R's models know, made from NumPy, pandas, polars or Arrow data."""

import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError, listing, suggestion
from tausurv.core.kernels import kernel
from tausurv.data.collation import collated, number_label

_LOOKS_NUMERIC = re.compile(r"\s*[<>≤≥$€£]?\s*[-+−(]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%)]?\s*")
_MISSING_MARKS = frozenset({"", ".", "-", "?", "na", "n/a", "nan", "null", "none", "#n/a", "missing", "unknown"})


@dataclass(frozen=True, eq=False)
class Numeric:
    """Numbers, with NaN for missing. A matrix has one suffix per column, which ends that column's name."""

    values: Floats
    suffixes: tuple[str, ...] = ("",)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Bools | Ints) -> Self:
        return replace(self, values=self.values[rows])

    @cached_property
    def finite(self) -> bool:
        return bool(np.isfinite(self.values).all())

    def missing(self) -> Bools | None:
        if self.finite:
            return None
        return np.isnan(self.values) if self.values.ndim == 1 else np.asarray(np.isnan(self.values).any(axis=1))


class Whole(Numeric):
    """Numbers that came as integers. A status or a group is read from those, so the doubles are made only if needed."""

    integers: Ints
    finite = True

    def __init__(self, integers: Ints) -> None:
        vars(self)["integers"] = integers

    def __len__(self) -> int:
        return len(self.integers)

    def take(self, rows: Bools | Ints) -> Self:
        return type(self)(self.integers[rows])

    @cached_property
    def values(self) -> Floats:
        return self.integers.astype(np.float64)


@dataclass(frozen=True, eq=False)
class Logical(Numeric):
    """False and true as 0 and 1. It is a number in arithmetic, and a factor in a model."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into `levels`, with −1 for missing. Plain text loses the levels that no row has, as in R."""

    values: Ints
    levels: tuple[str, ...]
    text: bool = False

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Bools | Ints) -> Factor:
        taken = replace(self, values=self.values[rows])
        return taken.used() if self.text else taken

    def missing(self) -> Bools | None:
        return self.values < 0 if self.values.min(initial=0) < 0 else None

    def used(self) -> Factor:
        """Without the levels that no row has."""
        present = np.zeros(len(self.levels) + 1, np.bool_)
        present[self.values[:1000]] = True  # a few levels are usually all among the first rows
        if not present[:-1].all():
            present[self.values] = True
        if present[:-1].all():
            return self
        return self.with_levels([level for level, seen in zip(self.levels, present, strict=False) if seen])

    def with_levels(self, levels: Sequence[str]) -> Factor:
        """The same values under other levels. A value that is not among them becomes missing."""
        place = dict(zip(levels, range(len(levels)), strict=True))
        codes = np.array([*map(place.get, self.levels, itertools.repeat(-1)), -1])
        unchanged = np.array_equal(codes[:-1], np.arange(len(self.levels)))
        return replace(self, values=self.values if unchanged else codes.take(self.values), levels=tuple(levels))


Column = Numeric | Factor


def as_column(values: Any, name: str) -> Column:
    """Read any one-dimensional container. `name` is for messages."""
    if isinstance(values, Numeric | Factor):
        return values
    if type(values).__module__.startswith("polars") and hasattr(values, "dtype"):
        values = _from_polars(values)
    elif hasattr(type(values), "to_pandas"):
        values = values.to_pandas()
    if not hasattr(values, "dtype"):
        values = np.array(values, dtype=object)
    if values.ndim != 1:
        raise InputError(f"{name} must have one value per row, but its shape is {values.shape}.")
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        return _distinct(Factor(categorical.codes.astype(np.intp), tuple(map(label, categorical.categories))))
    kind = values.dtype.kind
    if isinstance(values, np.ma.MaskedArray):
        values, kind = np.where(np.ma.getmaskarray(values), None, values.data), "O"  # type: ignore[call-overload]
    if kind in "iufb":
        plain = isinstance(values.dtype, np.dtype)
        values = values.to_numpy() if plain and isinstance(values, pd.Series) else values  # quicker than asarray
        if plain and kind == "i":
            return Whole(np.asarray(values, np.int64))
        floats = np.asarray(values, np.float64) if plain else values.to_numpy(np.float64, na_value=np.nan)
        return (Logical if kind == "b" else Numeric)(floats)
    if kind in "mM":
        raise InputError(f"{name} holds dates or durations. Give a number in your unit, such as (end - start).dt.days.")
    return _from_objects(values, name)


def label(value: Any) -> str:
    """A value's name as a level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return number_label(float(value)) if isinstance(value, int | float | np.number) else str(value)


def as_factor(column: Column) -> Factor:
    """R's `factor`: one level per distinct value, in order."""
    if isinstance(column, Factor):
        return replace(column.used(), text=False)
    if isinstance(column, Logical):
        return logical_factor(column).used()
    codes, distinct = sorted_codes(as_given(column))
    if distinct.dtype.kind == "i" and distinct[0] > -100_000 and distinct[-1] < 100_000:  # R prints these as we do
        return Factor(codes, tuple(map(str, distinct.tolist())))
    return _distinct(Factor(codes, tuple(map(number_label, distinct.tolist()))))


def as_given(column: Column) -> Floats | Ints:
    """The values, as integers where they came as such."""
    return column.integers if isinstance(column, Whole) else column.values


def logical_factor(column: Logical) -> Factor:
    return Factor(np.nan_to_num(column.values, nan=-1).astype(np.intp), ("FALSE", "TRUE"))


def sorted_codes(values: Floats | Ints) -> tuple[Ints, NDArray[Any]]:
    """The distinct values in order, and each row's place among them (−1 for NaN)."""
    if values.ndim != 1:
        raise InputError("A term with several columns cannot serve as a group, a stratum or a factor.")
    low, high = (values.min(), values.max()) if len(values) else (np.nan, np.nan)
    if -(2**31) < low <= high < 2**31 and high - low <= len(values):
        whole, present = np.empty(len(values), np.intp), np.zeros(int(high - low) + 1, np.bool_)
        if _offsets(read_only(values), int(low), whole, present):  # small integers need no hashing
            return whole if present.all() else (np.cumsum(present) - 1).take(whole), np.flatnonzero(present) + low
    codes, distinct = pd.factorize(values, sort=True)
    return codes, np.asarray(distinct, np.float64)


@kernel
def _offsets(values: Floats | Ints, low: int, whole: Ints, present: Bools) -> bool:
    """Count each value from `low`, and mark it as present. False if one is not a whole number."""
    for i in range(len(values)):
        if int(values[i]) != values[i]:
            return False
        whole[i] = int(values[i]) - low
        present[np.uint64(whole[i])] = True
    return True


def read_only(values: Any) -> Any:
    """A contiguous view that cannot be written. A kernel is then compiled once for NumPy's and pandas's arrays."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def crossed(columns: Sequence[Column]) -> tuple[Ints, int]:
    """A code for each combination of values that occurs, the first column varying slowest, and how many there are."""
    codes, count = np.zeros(0, np.intp), 0
    for column in columns:
        own, distinct = sorted_codes(as_given(column))
        if count:
            own, distinct = sorted_codes(codes * len(distinct) + own)
        codes, count = own, len(distinct)
    return codes, count


def refuse_numbers_as_text(column: Column, name: str, *, allow_codes: bool = False) -> None:
    """Stop a numeric column that arrived as text from becoming a factor.

    With `allow_codes`, text made only of digits passes: as a group it means the same either way.
    """
    if not isinstance(column, Factor) or not column.text:
        return
    if allow_codes and all(level.isdigit() for level in column.levels):
        return
    if not any(map(_LOOKS_NUMERIC.fullmatch, column.levels)):
        return
    levels = [level for level in column.levels if level.strip().casefold() not in _MISSING_MARKS]
    if levels and 2 * sum(bool(_LOOKS_NUMERIC.fullmatch(level)) for level in levels) > len(levels):
        odd = [level for level in column.levels if np.isnan(parse_number(level))] or list(column.levels)
        raise InputError(
            f"{name} is text, but most of its values look like numbers ({listing(odd, 4)}). Make it numeric (check "
            f"decimal commas and marks for missing values), or write factor({name}) if these are categories."
        )


def parse_number(text: str) -> float:
    """The number that the text spells, or NaN."""
    try:
        return float(text) if "_" not in text else np.nan
    except ValueError:
        return np.nan


class Table:
    """Named columns of a pandas, polars or Arrow frame, or of a dict. Each is read when it is first used."""

    def __init__(self, data: Any) -> None:
        self._read: dict[str, Column] = {}
        self._get: Callable[[Any], Any] = lambda key: data[key]
        if isinstance(data, Mapping):
            keys, self.n = list(data), len(next(iter(data.values()), ()))
        elif (keys := _column_keys(data)) is not None:  # type: ignore[assignment]
            self.n = len(data)
        else:
            raise InputError(f"The data must be a data frame or a dict of columns, not {type(data).__name__}.")
        self._keys = keys
        self.names = [str(key) for key in keys]

    def __getitem__(self, name: str) -> Column:
        if name not in self._read:
            if name not in self.names:
                raise InputError(f"The data has no column {name!r}. {suggestion(name, self.names)}")
            if self.names.count(name) > 1:
                raise InputError(f"The data has several columns named {name!r}. Rename all but one.")
            column = as_column(self._get(self._keys[self.names.index(name)]), name)
            if len(column) != self.n:
                raise InputError(f"{name} has {len(column)} rows, but the data has {self.n}.")
            self._read[name] = column
        return self._read[name]


def is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or _column_keys(data) is not None


def _column_keys(data: Any) -> list[Any] | None:
    if isinstance(data, pd.Series):
        return None
    if isinstance(data, pd.DataFrame):
        return data.columns.tolist()
    if isinstance(data, np.ndarray):
        return list(data.dtype.names) if data.dtype.names else None
    if not hasattr(data, "__len__"):
        return None
    keys = data.column_names if hasattr(data, "column_names") else getattr(data, "columns", None)
    return None if keys is None else list(keys)


def _from_polars(series: Any) -> Any:
    if (categories := getattr(series.dtype, "categories", None)) is not None and str(series.dtype).startswith("Enum"):
        return pd.Categorical.from_codes(series.to_physical().cast(int).fill_null(-1).to_numpy(), categories.to_list())
    return series.to_numpy()


def _from_objects(values: Any, name: str) -> Column:
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise InputError(f"{name} holds values that are neither numbers nor text.") from None
    distinct = np.asarray(distinct, dtype=object)
    kind = pd.api.types.infer_dtype(distinct)
    if kind == "string":
        levels = tuple(map(str, distinct))
        return Factor(codes, levels, text=True).with_levels(collated(levels))
    if kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return (Logical if kind == "boolean" else Numeric)(np.append(distinct.astype(np.float64), np.nan)[codes])
    examples = {type(value): value for value in distinct[::-1]}.values()
    raise InputError(f"{name} must hold only numbers or only text, but it has {listing(examples)}.")


def _distinct(factor: Factor) -> Factor:
    """Values that print alike are one level, as in R."""
    levels = tuple(dict.fromkeys(factor.levels))
    return factor if len(levels) == len(factor.levels) else factor.with_levels(levels)
