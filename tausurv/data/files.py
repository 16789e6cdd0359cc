"""Reading data files."""

import csv
import io
import itertools
import re
from collections import Counter
from pathlib import Path

import pandas as pd

from tausurv.core import options
from tausurv.core.errors import InputError, listing

_SEPARATORS = ",\t;|"
_MISSING = ["", "NA", "NaN", "nan", ".", "#N/A", "N/A", "NULL"]  # not "None", which is a treatment arm
_COMMA_NUMBER = r"[-+]?\d*,?\d+(?:[eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}|[^,]*"


def read_data(path: str | Path, *, decimal: str | None = None, encoding: str = "utf-8-sig") -> pd.DataFrame:
    """Read a CSV or TSV file, with every double exact.

    The separator is a comma, tab, semicolon or bar. Lines above the header and empty rows are skipped. Decimal commas
    are read where they cannot be thousands separators; `decimal` settles the rest.
    """
    path = Path(path)
    if decimal is not None:
        options.choice("decimal", decimal, (".", ","))
    try:
        return _delimited(path.read_text(encoding=encoding), decimal)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{path} is not {encoding} text ({error}). Save it as UTF-8, or give its encoding.") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}") from None


def _delimited(text: str, decimal: str | None) -> pd.DataFrame:
    head = list(itertools.islice(io.StringIO(text[:1_000_000]), 200))
    separator, skip, header = _layout(head)
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"several columns are named {listing(repeated)}. Rename all but one.")
    frame = pd.read_csv(
        io.StringIO(text[sum(map(len, head[:skip])) :]),
        sep=separator,
        float_precision="round_trip",
        na_values=_MISSING,
        keep_default_na=False,
        skipinitialspace=True,
        low_memory=False,
    )
    if not isinstance(frame.index, pd.RangeIndex):
        raise InputError("its rows have more fields than its header. Quote the values that hold the separator.")
    frame = frame.rename(columns=str.strip).dropna(how="all").reset_index(drop=True)
    for name in frame.columns:
        if decimal != "." and pd.api.types.infer_dtype(frame[name]) == "string":
            frame[name] = _decimal_commas(frame[name], decimal)
    return frame


def _layout(lines: list[str]) -> tuple[str, int, list[str]]:
    """The separator that splits the most lines alike, the number of lines above the header, and the header."""
    best, layout = (0, 0), (",", 0, list[str]())
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator)
        ends, rows = [0], []
        for row in reader:
            ends.append(reader.line_num)
            rows.append([field.strip() for field in row])
        widths = Counter(len(row) for row in rows if any(row))
        if not widths:
            continue
        count, width = max((count, width) for width, count in widths.items())
        # A spreadsheet pads a title with separators, so the header is the first row that is mostly filled.
        filled = max(sum(map(bool, row)) for row in rows)
        first = next(i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > filled or filled < 2)
        if (score := (count * (width > 1), len(rows[first]))) > best:
            best, layout = score, (separator, ends[first], rows[first])
    if not layout[2]:
        raise InputError("it is empty.")
    return layout


def _decimal_commas(column: "pd.Series[str]", decimal: str | None) -> "pd.Series[str] | pd.Series[float]":
    values = [value.strip() for value in column.dropna().unique()]
    if not all(re.fullmatch(_COMMA_NUMBER, value) for value in values):
        return column
    if decimal is None and all(re.fullmatch(_THOUSANDS, value) for value in values):
        return column  # 1,234 may be either; a formula that uses it as a number says so
    return column.map(lambda value: float(value.replace(",", ".")), na_action="ignore").astype(float)
