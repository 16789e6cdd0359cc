"""Reading data files."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.answers import ts
from benchmarks.task import After, Late, R, Task
from benchmarks.workload import Workload

pyreadstat = Late("pyreadstat")
_FOLDER = tempfile.TemporaryDirectory()
_COLUMNS = ["time", "status", "arm", "x1", "x2", "x3"]


def _reading(name: str, write: Callable[[Any, Path], object]) -> dict[str, After]:
    def saved(d: Workload) -> Path:
        write(d.frame[_COLUMNS], path := Path(tempfile.mkdtemp(dir=_FOLDER.name)) / name)
        return path

    return {"file": After(saved, lambda path, d: [ts.read_data(path)["time"].sum()])}


def _in_r(kind: str) -> dict[str, R]:
    columns = json.dumps(_COLUMNS)[1:-1]
    write = f"path <- tempfile(); write.{kind}(d[c({columns})], path, row.names = FALSE)"
    return {"R": R(f"sum(read.{kind}(path)$time)", write)}


def _dataset_json(frame: Any, path: Path) -> None:
    columns = [{"name": name, "dataType": "string" if name == "arm" else "double"} for name in frame]
    path.write_text(json.dumps({"columns": columns, "rows": frame.to_numpy().tolist()}))


def _examples(d: Workload) -> list[int]:
    return [len(ts.datasets.load(name)) + len(ts.datasets.source(name)) for name in ts.datasets.names()]


TASKS = [
    Task("Reading a CSV file", _reading("data.csv", lambda rows, path: rows.to_csv(path, index=False)), _in_r("csv")),
    Task(
        "Reading a CSV file with decimal commas",
        _reading("data.csv", lambda rows, path: rows.to_csv(path, index=False, sep=";", decimal=",")),
        _in_r("csv2"),
    ),
    Task(
        "Reading a CSV file with missing values",
        _reading("data.csv", lambda rows, path: rows.assign(x3=rows.x3.where(rows.x3 < 1)).to_csv(path, index=False)),
        _in_r("csv"),
    ),
    Task(
        "Reading a SAS transport file",
        _reading("data.xpt", lambda rows, path: pyreadstat.write_xport(rows, str(path))),
        {},
    ),
    Task("Reading a Dataset-JSON file", _reading("data.json", _dataset_json), {}),
    Task("Reading a Parquet file", _reading("data.parquet", lambda rows, path: rows.to_parquet(path)), {}),
    Task(
        "Reading an Excel file",
        _reading("data.xlsx", lambda rows, path: rows.to_excel(path, index=False)),
        {},
        limits={"file": 10**5},  # a sheet holds little more than a million rows
    ),
    Task("Loading every example data set", {"name": _examples}, {}, limits={"name": 1_000}),
]
