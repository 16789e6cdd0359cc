"""Reading data files. The same data gives the same columns in every format."""

import codecs
import csv
import datetime
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from tausurv.core import options
from tausurv.core.errors import InputError, listing, suggestion
from tausurv.data.delimited import MISSING, Layout, find_layout, read_delimited, refuse_repeated_names

_FORMATS = {".xpt": "xpt", ".xport": "xpt", ".sas7bdat": "sas7bdat", ".json": "json", ".ndjson": "ndjson"}
_FORMATS |= {".parquet": "parquet", ".pq": "parquet", ".xlsx": "excel", ".xlsm": "excel"}
_UNREAD = (".xls", ".xlsb", ".ods", ".rds", ".rdata", ".rda", ".sav", ".dta", ".zip", ".gz", ".dsjc")
_JSON_NUMBERS = ("integer", "float", "double", "decimal")


def read_data(
    path: str | Path,
    *,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    missing: Sequence[str] = MISSING,
) -> pd.DataFrame:
    """Read a CSV, TSV, SAS transport (XPT), sas7bdat, Dataset-JSON, Parquet or Excel file, with every double exact.

    The name's ending tells the format. Blank text is missing, as it is in SAS, and spaces around text are dropped.

    In delimited text and Excel, lines above the header and empty rows are skipped, and `missing` lists the marks for a
    missing value. The separator is a comma, tab, semicolon or bar. Decimal commas are read where they cannot be
    thousands separators; `decimal` settles the rest. `sheet` chooses among the sheets of a workbook.
    """
    path = Path(path)
    if decimal is not None:
        options.choice("decimal", decimal, (".", ","))
    with reading(path, encoding):
        match kind := format_of(path):
            case "xpt" | "sas7bdat":
                frame = _sas(path, kind, encoding)
            case "json" | "ndjson":
                frame = _dataset_json(path.read_text(encoding=encoding), kind)
            case "parquet":
                frame = pd.read_parquet(io.BytesIO(path.read_bytes()))
                frame = frame.reset_index(drop=not any(frame.index.names))
            case _:
                frame = read_delimited(as_text(path, encoding, sheet), decimal, missing)
        refuse_repeated_names(frame.columns)
        return pd.DataFrame({name: _tidy(column) for name, column in frame.items()}, copy=False)


def format_of(path: Path) -> str:
    return _FORMATS.get(path.suffix.lower(), "delimited")


def iconv_name(encoding: str) -> str:
    """A Python codec's name as iconv spells it, for ReadStat and R."""
    name = codecs.lookup(encoding).name.removesuffix("-sig").upper()
    return name.replace("ISO8859", "ISO-8859").replace("-LE", "LE").replace("-BE", "BE")


def layout_of(path: Path, encoding: str, sheet: str | None) -> Layout:
    """Where the table is in a delimited file or a workbook, for another program that is to read it."""
    with reading(path, encoding):
        return find_layout(as_text(path, encoding, sheet))


def as_text(path: Path, encoding: str, sheet: str | None) -> str:
    """A delimited file's text, or a sheet's cells as such text, so that one set of rules reads both."""
    if path.suffix.lower() in _UNREAD:
        raise InputError("save it as CSV, XPT, sas7bdat, Dataset-JSON, Parquet or Excel (.xlsx).")
    if format_of(path) != "excel":
        return path.read_text(encoding=encoding)
    text, cells = io.StringIO(), sheet_of(path, sheet)[1]
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in cells.to_numpy())
    return text.getvalue()


def sheet_of(path: Path, name: str | None) -> tuple[str, pd.DataFrame]:
    """The named sheet of a workbook, or else its only table. A sheet of one column is taken for notes."""
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    if name is not None and name not in sheets:
        raise InputError(f"it has no sheet {name!r}. {suggestion(name, sheets)}")
    tables = [name] if name else [each for each, cells in sheets.items() if cells.shape[1] > 1] or list(sheets)
    if len(tables) > 1:
        raise InputError(f'it has the sheets {listing(tables)}. Choose one, as in sheet = "{tables[0]}".')
    return tables[0], sheets[tables[0]]


@contextmanager
def reading(path: Path, encoding: str) -> Iterator[None]:
    """Whatever goes wrong in a reader becomes one message that names the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or give its encoding, as "
            'in encoding = "cp1252" or "utf-16".'
        ) from None
    except ImportError:
        raise InputError(f'To read {path}, run: pip install "tausurv-parity[{format_of(path)}]"') from None
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"Cannot read {path} as {format_of(path)} data: {str(error).strip()}") from None


def _sas(path: Path, kind: str, encoding: str) -> pd.DataFrame:
    """Not `pandas.read_sas`, which reads a transport file's 0 as 5.4e-79."""
    import pyreadstat

    content = path.read_bytes() if kind == "xpt" else b""
    if len(content) % 80:
        raise InputError("it is cut short, or is no SAS transport file: its size is not a multiple of 80 bytes.")
    if content.count(b"HEADER RECORD*******MEMB") > 1:
        raise InputError("it holds several data sets. Export each to a transport file of its own.")
    read = pyreadstat.read_xport if kind == "xpt" else pyreadstat.read_sas7bdat
    frame, meta = read(str(path), encoding=None if encoding == "utf-8-sig" else iconv_name(encoding))
    # A transport file does not count its rows, and the library takes one that was cut short for a shorter table.
    end = content.find(b"HEADER RECORD*******OBS") + 80 + len(frame) * sum(meta.variable_storage_width.values())
    if content[end:].strip(b" \0"):
        raise InputError("it is cut short in the middle of a row. Copy or export it again.")
    return frame


def _dataset_json(text: str, kind: str) -> pd.DataFrame:
    """CDISC Dataset-JSON 1.1, whole or with one row to a line."""
    if not text.strip():
        raise InputError("it is empty.")
    head, *rows = map(json.loads, filter(str.strip, text.split("\n")) if kind == "ndjson" else [text])
    if not isinstance(head, dict) or not isinstance(head.get("columns"), list):
        raise InputError('it is not Dataset-JSON 1.1, which lists its "columns" and "rows" at the top level.')
    rows, columns = head.get("rows", rows), head["columns"]
    if head.get("records", len(rows)) != len(rows):
        raise InputError(f"it declares {head['records']!r} records, but holds {len(rows):,}. Export it again.")
    if odd := [i for i, row in enumerate(rows, 1) if not isinstance(row, list) or len(row) != len(columns)]:
        raise InputError(f"row {odd[0]} is not a list of {len(columns)} values, one for each column.")
    names = [column.get("name") if isinstance(column, dict) else None for column in columns]
    if odd := [i for i, name in enumerate(names, 1) if not name or not isinstance(name, str)]:
        raise InputError(f"column {odd[0]} has no name.")
    refuse_repeated_names(map(str, names))
    frame = pd.DataFrame(rows, columns=names, dtype=object)
    for name, column in zip(names, columns, strict=True):
        if column.get("dataType") in _JSON_NUMBERS:  # a decimal is written as text
            frame[name] = frame[name].mask(frame[name] == "").astype(float)
        elif column.get("targetDataType") == "integer" and column.get("dataType") in ("date", "datetime"):
            frame[name] = pd.to_datetime(frame[name], format="ISO8601")
    return frame.infer_objects()


def _cell(value: Any) -> Any:
    return value.date() if isinstance(value, datetime.datetime) and value.time() == datetime.time() else value


def _tidy(column: "pd.Series[Any]") -> "pd.Series[Any]":
    kind = pd.api.types.infer_dtype(column)
    if kind == "string":
        if any(value != value.strip() or not value for value in column.dropna().unique()):
            column = column.str.strip()
            return column.mask(column == "")
    elif kind in ("date", "datetime"):
        return pd.to_datetime(column)
    return column
