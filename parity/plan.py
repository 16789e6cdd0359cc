"""Plans: TOML files that name data and the analyses to run on it."""

import hashlib
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from parity import adam
from parity.analysis import Analysis
from parity.comparison.spec import CompareSpec
from parity.conventions import defaults_of
from parity.criteria import PLAN_USE, AcceptanceSpec, Criteria, RequirementSpec, method_requirements
from parity.method import method_named
from parity.outside import OutsideSpec, read_claims
from parity.sources import DataSpec, Source, Spec, load
from parity.spelling import Spelling
from parity.verdicts import RUN_PREFIX
from reports.evidence import Expectation, Requirement
from tausurv import InputError
from tausurv.core.errors import suggestion
from tausurv.data import datasets

Conventions = Literal["r", "sas"]


class AnalysisSpec(BaseModel):
    """One `[[analysis]]`. Any further key is an option of the method."""

    model_config = ConfigDict(extra="allow", strict=True)
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    id: str = Field(min_length=1)
    method: str
    formula: str
    data: str | None = None
    where: str | None = None
    subject: str | None = None
    """The estimator's `id` argument, since `id` names the analysis."""
    note: str = ""
    expect: Expectation = "agreement"
    conventions: Conventions | None = None
    requirements: list[str] = Field(default_factory=list)
    adam_checks: bool = True


class PlanSpec(Spec):
    title: str = ""
    intended_use: str = PLAN_USE
    conventions: Conventions = "r"
    acceptance: AcceptanceSpec = AcceptanceSpec()
    requirement: list[RequirementSpec] = Field(default_factory=list)
    outside: OutsideSpec | None = None
    compare: CompareSpec = CompareSpec()
    data: DataSpec | None = None
    datasets: dict[str, DataSpec] = Field(default_factory=dict)
    analysis: list[AnalysisSpec] = Field(min_length=1)


@dataclass(frozen=True)
class Plan:
    path: Path
    title: str
    analyses: list[Analysis]
    criteria: Criteria
    content: bytes
    """The file as it was read."""
    sources: dict[str, Source]
    """By the name in each analysis's `source`."""
    compare: CompareSpec


def suite() -> list[Plan]:
    """The built-in suite."""
    return [read_plan(path) for path in sorted((datasets.FIXTURES / "plans").glob("*.toml"))]


def read_plan(path: Path) -> Plan:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the plan {path}: {error.strerror}. `tausurv init DATA` writes one.") from None
    return parse_plan(content, path)


def parse_plan(content: bytes, path: Path) -> Plan:
    """The plan that a file at `path` would be, if it had this content."""
    try:
        spec = PlanSpec.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a plan, which is a UTF-8 TOML file: {error}. `tausurv init DATA` writes one."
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
                sources[each.data] = _source(spec, each.data, path.parent)
            analyses.append(_analysis(each, spec, sources[each.data], origin))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
    try:
        criteria = Criteria(
            intended_use=spec.intended_use,
            requirements=_requirements(spec, analyses),
            plan=path.name,
            plan_sha256=hashlib.sha256(content).hexdigest(),
            conventions=spec.conventions,
            tolerances=spec.acceptance.tolerances,
            waivers=[f"The ADaM checks are off for {each.id}." for each in spec.analysis if not each.adam_checks],
            claims=read_claims(spec.outside, path.parent) if spec.outside else None,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    named = {source.record.name: source for source in sources.values()}
    return Plan(path, spec.title or path.stem, analyses, criteria, content, named, spec.compare)


def _source(spec: PlanSpec, name: str | None, folder: Path) -> Source:
    if name is None:
        if spec.data is None:
            raise InputError('There is no data. Add a [data] table with path = "your-file.csv".')
        # It is named after its file, unless another data set of the plan has that name.
        taken = spec.data.locate(folder).stem in {each.data for each in spec.analysis}
        return load("[data]" if taken else None, spec.data, folder)
    if name not in (known := [*spec.datasets, *datasets.names()]):
        raise InputError(f"There is no [datasets.{name}] table. {suggestion(name, known)}")
    return load(name, spec.datasets.get(name) or DataSpec(example=name), folder)


def _analysis(spec: AnalysisSpec, plan: PlanSpec, source: Source, origin: str) -> Analysis:
    method, options = method_named(spec.method), dict(spec.model_extra or {})
    for key in options:
        if key not in method.defaults:
            hint = _misplaced(key) or suggestion(key, [*method.defaults, *AnalysisSpec.model_fields])
            raise InputError(f"Unknown key {key!r}. {hint}")
    options = defaults_of(spec.conventions or plan.conventions, method, options) | options
    options |= {} if spec.subject is None else {"id": spec.subject}
    spelling = Spelling(source.frame.columns)
    where = spelling.expression(spec.where)
    analysis = Analysis(
        id=spec.id,
        method=spec.method,
        formula=spelling.formula(spec.formula),
        data=source.rows_where(where),
        source=source.record,
        options=spelling.options(options),
        note=(f"{spec.note} Only rows where {spec.where}." if spec.where else spec.note).strip(),
        expect=spec.expect,
        origin=f"{origin} on {source.record.file}",
        where=where or "",
        tolerances=plan.acceptance.tolerances,
    )
    if spec.adam_checks and spec.expect != "refusal":
        adam.check(analysis, source)
    return analysis


def _requirements(spec: PlanSpec, analyses: list[Analysis]) -> list[Requirement]:
    """The plan's own, then one for each method that it uses."""
    own = [
        Requirement(id=each.id, text=each.text, cases=[a.id for a in spec.analysis if each.id in a.requirements])
        for each in spec.requirement
    ]
    used = method_requirements(map(method_named, dict.fromkeys(each.method for each in analyses)), analyses)
    ids = Counter(each.id for each in (*own, *used))
    if taken := [name for name, count in ids.items() if count > 1 or name.startswith(RUN_PREFIX)]:
        raise InputError(f"the requirement id {taken[0]!r} is taken, or begins with {RUN_PREFIX}. Choose another.")
    for each in spec.analysis:
        if unknown := [name for name in each.requirements if name not in ids]:
            raise InputError(
                f"analysis {each.id!r} names the requirement {unknown[0]!r}, but no [[requirement]] has that id. "
                f"{suggestion(unknown[0], ids)}"
            )
    return [*own, *used]


def _misplaced(key: str) -> str:
    """In TOML a key belongs to the last heading above it, which is easily forgotten."""
    if key in PlanSpec.model_fields:
        return "It belongs at the top of the plan, above the first [heading]."
    return "It belongs in the [data] table." if key in DataSpec.model_fields else ""


def _explain(error: ValidationError) -> str:
    """One problem in the plan's own terms. A misspelt key comes first, since it makes the right one look absent."""
    problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    *parents, key = problem["loc"] if problem["type"] != "invalid-json-value" else problem["loc"][:3]
    if isinstance(key, int):
        *parents, key = parents
    where = " ".join(f"number {part + 1}" if isinstance(part, int) else part for part in parents)
    where = f" in {where}" if where else ""
    if problem["type"] == "extra_forbidden":
        known = _model_at(parents).model_fields
        hint = suggestion(str(key), known)
        return f"unknown key {key!r}{where}. {hint if hint.endswith('?') else _misplaced(str(key)) or hint}"
    if problem["type"] == "missing":
        hint = "Add an [[analysis]] table with id, method and formula." if key == "analysis" else "Add it."
        near = [other for other in problem["input"] if repr(key) + "?" in suggestion(other, [str(key)])]
        return f"the key {key!r} is missing{where}. {f'Is {near[0]!r} meant to be it?' if near else hint}"
    message = {
        "invalid-json-value": "an option is a number, text, true or false, or a list of those",
        "model_type": f"it must be a table, with its keys under the heading [{key}]",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, ").replace("Input should", "it should"))
    hint = f" Write [[{key}]], with double brackets." if key in ("analysis", "requirement") else ""
    return f"{key!r}{where} is wrong: {message.rstrip('.')}.{hint}"


def _model_at(location: list[Any]) -> type[BaseModel]:
    model: type[BaseModel] = PlanSpec
    for part in location:
        if field := model.model_fields.get(part):
            inner = (field.annotation, *get_args(field.annotation))
            model = next((each for each in inner if isinstance(each, type) and issubclass(each, BaseModel)), model)
    return model
