"""Delimited text, as people and spreadsheets save it."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from tausurv.core.errors import InputError, listing

MISSING = ("", "NA", "NaN", "nan", ".", "#N/A", "N/A", "n/a", "NULL")  # not "None", which is an arm

_SHORT = 20_000
"""Up to these bytes, a second look at a file costs more than it saves."""
_SEPARATORS = ",\t;|"
_COMMA_NUMBER = r"[-+]?\d*,?\d+(?:[eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}|[^,]*"
# Before 3.1, pandas' usual converter can miss a double's last bit. Since then it is exact, and has no option.
_EXACT: dict[str, Any] = (
    {"float_precision": "round_trip"} if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1) else {}
)


class Layout(NamedTuple):
    separator: str
    skip: int
    """The lines above the header."""
    header: list[str]
    overlong: bool = False
    """One of the first lines has more fields than the header."""


def read_delimited(text: str, decimal: str | None, missing: Sequence[str], *, as_text: bool = False) -> pd.DataFrame:
    """With `as_text`, every value stays as it was written."""
    layout = find_layout(text)
    refuse_repeated_names(layout.header)
    body = text.split("\n", layout.skip)[-1]
    content = body.encode()

    def parse(**options: Any) -> pd.DataFrame:
        try:
            return pd.read_csv(
                io.BytesIO(content),
                sep=layout.separator,
                na_values=["", *missing],
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                **options,
            )
        except pd.errors.ParserError:
            _refuse_ragged(body, layout)
            raise InputError(
                "a quotation mark is never closed. Close it, or double it inside a quoted value."
            ) from None

    # pandas reads decimal commas far faster than `_numbers`, so it gets the columns whose first rows prove them.
    first = pd.DataFrame() if as_text or len(content) < _SHORT else parse(nrows=100)
    commas = [name for name, column in first.items() if _has_decimal_commas(column, decimal, missing)]
    frame = parse(dtype=str) if as_text else parse(decimal="," if commas else ".", **_EXACT)
    if layout.overlong or not isinstance(frame.index, pd.RangeIndex) or frame.iloc[:, -1].isna().any():
        _refuse_ragged(body, layout)
    others = [i for i, name in enumerate(frame) if name not in commas and frame[name].dtype.kind != "i"]
    if commas and others:
        frame[frame.columns[others]] = parse(usecols=others, **_EXACT)
    empty = [name for name, given in zip(frame, layout.header, strict=True) if not given and frame[name].isna().all()]
    frame = frame.drop(columns=empty).rename(columns=str.strip).dropna(how="all").reset_index(drop=True)
    firsts = frame.iloc[:, 0]
    if (
        len(frame)
        and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", str(firsts.iloc[-1]))
        and (firsts == firsts.iloc[-1]).sum() == 1
    ):
        raise InputError(
            f"its last row begins with {firsts.iloc[-1]!r}, and would count as a subject. Remove that row."
        )
    for name in () if as_text else frame.columns:
        if pd.api.types.infer_dtype(frame[name]) == "string":
            frame[name] = _numbers(frame[name], decimal, missing)
    return frame


def refuse_repeated_names(names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"several columns are named {listing(repeated)}. Rename all but one.")


def find_layout(text: str) -> Layout:
    """The separator is the one that splits the most lines alike."""
    if "\0" in text[:1000]:
        raise InputError('it is not UTF-8 text. Save it as such, or give its encoding, as in encoding = "utf-16-le".')
    lines = list(itertools.islice(io.StringIO(text[:1_000_000]), 200))
    best, layout = (0, 0), Layout(",", 0, [])
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        ends, rows = [0], []
        for row in reader:
            ends.append(reader.line_num)
            rows.append([field.strip() for field in row])
        widths = Counter(len(row) for row in rows if any(row))
        if not widths:
            continue
        count, width = max((count, width) for width, count in widths.items())
        filled = max(sum(map(bool, row)) for row in rows)
        first = next((i for i, row in enumerate(rows) if _is_header(row, width, filled)), 0)
        if (score := (count * (width > 1), len(rows[first]))) > best:
            best, layout = (
                score,
                Layout(separator, ends[first], rows[first], max(map(len, rows[first:])) > len(rows[first])),
            )
    if not layout.header:
        raise InputError("it is empty.")
    return layout


def _is_header(row: list[str], width: int, filled: int) -> bool:
    """A spreadsheet pads a title with separators, so the header is the first full-width row that is mostly filled."""
    return len(row) >= width - 1 and 2 * sum(map(bool, row)) > filled and not row[0].startswith(("# ", "sep="))


def _refuse_ragged(body: str, layout: Layout) -> None:
    """pandas would fill a short row with missing values, and take a long row's first field for an index."""
    reader = csv.reader(body.split("\n"), delimiter=layout.separator, skipinitialspace=True)
    width = len(layout.header)
    named = max(i for i, name in enumerate(layout.header, 1) if name)
    for row in reader:
        if len(row) > width or (len(row) < named and any(map(str.strip, row))):
            cure = "Quote the values that hold the separator" if len(row) > width else "Complete or remove that line"
            line = reader.line_num + layout.skip
            raise InputError(f"its header has {width} fields, but line {line:,} has {len(row)}. {cure}.")


def _has_decimal_commas(column: "pd.Series[Any]", decimal: str | None, missing: Sequence[str]) -> bool:
    commas = pd.api.types.infer_dtype(column) == "string" and any("," in value for value in column.dropna())
    return commas and _numbers(column, decimal, missing).dtype == float


def _numbers(column: "pd.Series[str]", decimal: str | None, missing: Sequence[str]) -> "pd.Series[Any]":
    """Numbers that pandas left as text, because of decimal commas or of spaces after a mark for missing."""
    written = column.dropna().unique()
    if marks := [value for value in written if value.strip() in ("", *missing)]:
        column = column.mask(column.isin(marks))
    values = [value.strip() for value in written if value not in marks]
    if not all(re.fullmatch(_COMMA_NUMBER.replace(",", r"\."), value) for value in values):
        if decimal == "." or not all(re.fullmatch(_COMMA_NUMBER, value) for value in values):
            return column
        if decimal is None and all(re.fullmatch(_THOUSANDS, value) for value in values):
            return column  # 1,234 may be either; a formula that uses it as a number says so
    return column.map(lambda value: float(value.replace(",", ".")), na_action="ignore").astype(float)
