"""Plans: TOML files that name data and the analyses to run on it."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from parity.analysis import Analysis
from parity.method import method_named
from parity.sources import DataSpec, Source, load
from reports.evidence import Expectation
from tausurv import InputError
from tausurv.core.errors import suggestion
from tausurv.data import datasets


class AnalysisSpec(BaseModel):
    """One `[[analysis]]`. Any further key is an option of the method."""

    model_config = ConfigDict(extra="allow", strict=True)

    id: str = Field(min_length=1)
    method: str
    formula: str
    data: str | None = None
    where: str | None = None
    subject: str | None = None
    """The estimator's `id` argument, since `id` names the analysis."""
    note: str = ""
    expect: Expectation = "agreement"


class PlanSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    title: str = ""
    data: DataSpec | None = None
    datasets: dict[str, DataSpec] = Field(default_factory=dict)
    analysis: list[AnalysisSpec] = Field(min_length=1)


@dataclass(frozen=True)
class Plan:
    path: Path
    title: str
    analyses: list[Analysis]


def suite() -> list[Plan]:
    """The built-in suite."""
    return [read_plan(path) for path in sorted((datasets.FIXTURES / "plans").glob("*.toml"))]


def read_plan(path: Path) -> Plan:
    try:
        spec = PlanSpec.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a plan, which is a UTF-8 TOML file: {error}. `tausurv validate --help` shows one."
        ) from None
    except ValidationError as error:
        raise InputError(f"{path}: {_explain(error)}") from None
    if repeated := [name for name, count in Counter(each.id for each in spec.analysis).items() if count > 1]:
        raise InputError(f"{path}: several analyses have the id {repeated[0]!r}. Give each its own.")
    sources: dict[str | None, Source] = {}
    analyses = []
    for each in spec.analysis:
        origin = f"{path}, analysis {each.id!r}"
        try:
            if each.data not in sources:
                sources[each.data] = load(each.data, _data_spec(spec, each.data), path.parent)
            analyses.append(_analysis(each, sources[each.data], origin))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
    return Plan(path, spec.title or path.stem, analyses)


def _data_spec(spec: PlanSpec, name: str | None) -> DataSpec:
    if name is None:
        if spec.data is None:
            raise InputError('There is no data. Add a [data] table with path = "your-file.csv".')
        return spec.data
    if name not in (*spec.datasets, *datasets.names()):
        raise InputError(
            f"There is no [datasets.{name}] table. {suggestion(name, [*spec.datasets, *datasets.names()])}"
        )
    return spec.datasets.get(name) or DataSpec(example=name)


def _analysis(spec: AnalysisSpec, source: Source, origin: str) -> Analysis:
    method, options = method_named(spec.method), dict(spec.model_extra or {})
    for key in options:
        if key not in method.defaults:
            raise InputError(f"Unknown key {key!r}. {suggestion(key, [*method.defaults, *AnalysisSpec.model_fields])}")
    options |= {} if spec.subject is None else {"id": spec.subject}
    data, note = (
        source.rows_where(spec.where),
        f"{spec.note} Only rows where {spec.where}." if spec.where else spec.note,
    )
    origin = f"{origin} on {source.record.file}"
    return Analysis(spec.id, spec.method, spec.formula, data, source.record, options, note.strip(), spec.expect, origin)


def _explain(error: ValidationError) -> str:
    """One problem in the plan's own terms. A misspelt key comes first, since it makes the right one look absent."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *parents, key = problem["loc"]
    where = " ".join(f"number {part + 1}" if isinstance(part, int) else part for part in parents)
    where = f" in {where}" if where else ""
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}{where}. {suggestion(str(key), _model_at(parents).model_fields)}"
    if problem["type"] == "missing":
        hint = "Add an [[analysis]] table with id, method and formula." if key == "analysis" else "Add it."
        near = [other for other in problem["input"] if repr(key) + "?" in suggestion(other, [str(key)])]
        return f"the key {key!r} is missing{where}. {f'Is {near[0]!r} meant to be it?' if near else hint}"
    hint = " Write [[analysis]], with double brackets." if key == "analysis" else ""
    return f"{key!r}{where} is wrong: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.{hint}"


def _model_at(location: list[Any]) -> type[BaseModel]:
    model: type[BaseModel] = PlanSpec
    for part in location:
        if field := model.model_fields.get(part):
            inner = (field.annotation, *get_args(field.annotation))
            model = next((each for each in inner if isinstance(each, type) and issubclass(each, BaseModel)), model)
    return model
