"""Recorded outputs of the authors' code. An analysis names one as `recorded`, and its values join R's answer."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from parity.analysis import Analysis
from parity.quantities import Output, as_columns
from parity.r.script import literal
from tausurv.core.options import choice
from tausurv.data.datasets import FIXTURES

FOLDER = FIXTURES / "explained_variation"
PROVENANCE = {
    "recorded_definition": "recorded_definition did not run now. It holds recorded values of the formulas, evaluated "
    "directly by a model-written script.",
    "recorded_authors": "recorded_authors did not run now. It holds recorded outputs of the authors' code, from its "
    "line-for-line port in toz015/TimeMetric (commit 1f54e6e) under R 4.5.3 and survival 3.8-12, since the original "
    "file could not be obtained. That port reproduces, to all ten decimals, five values that TimeMetric's maintainers "
    "computed with the original.",
    "recorded_original": "recorded_original is one of those five.",
}


def recorded_tables(analysis: Analysis) -> dict[str, dict[str, Any]]:
    """The recorded values for the analysis's convention, under the names that the authors' code gives them."""
    if (name := analysis.options.get("recorded")) is None:
        return {}
    choice("recorded", name, sorted(path.stem for path in FOLDER.glob("*.json")))
    record = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    convention = "authors" if analysis.options.get("convention") == "authors" else "definition"
    if (values := record.get(convention)) is None:
        return {}
    tables = {f"recorded_{convention}": values}
    if "summary" in values:
        tables["recorded_authors_summary"] = values.pop("summary")
    if "published_Re" in record and convention == "authors":
        tables["recorded_original"] = {"Re": record["published_Re"]}
    return {name: {key: np.array(v, np.float64) for key, v in table.items()} for name, table in tables.items()}


def with_recorded(analysis: Analysis, output: Output) -> Output:
    """R's answer, and beside it the tables that were recorded for the analysis."""
    if path := getattr(analysis, "authors_code", ""):  # a report is passed on, so it names the file without its folder
        output = replace(output, code=output.code.replace(literal(path), literal(Path(path).name)))
    if output.error is not None or not (tables := recorded_tables(analysis)):
        return output
    return replace(output, tables=output.tables | {name: as_columns(table) for name, table in tables.items()})
