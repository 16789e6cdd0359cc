"""A plain R script that gives R's numbers for a plan from the original files, without this package."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from parity.analysis import Analysis
from parity.method import method_named
from parity.plan import Plan
from parity.r import script
from parity.r.script import Code, literal
from parity.sources import FileSpec, Source
from tausurv.data.columns import Factor, Logical, Table, label
from tausurv.data.files import format_of, iconv_name, layout_of, sheet_of
from tausurv.data.syntax import deparse, names, parse_expression


def reproduce(plan: Plan) -> str:
    """Every name and value goes in as an R literal, and every expression is printed from its parse tree."""
    folder, steps = plan.path.parent, []
    for name, source in plan.sources.items():
        analyses = [analysis for analysis in plan.analyses if analysis.source.name == name]
        steps.append("\n".join(_data(source, analyses, folder)))
        steps += map(_analysis, analyses)
    specs = [spec for source in plan.sources.values() for spec in (source.spec, *source.spec.join)]
    template = jinja2.Environment(
        loader=jinja2.PackageLoader("parity", "r"),
        line_statement_prefix="#%",
        finalize=literal,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    ).get_template("reproduce.R")
    formats = {format_of(spec.locate(folder)) for spec in specs}
    return template.render(formats=formats, helpers=Code(script.helpers().strip()), steps=Code("\n\n".join(steps)))


def examples(plan: Plan) -> dict[str, bytes]:
    """The package's own data sets that the plan uses. The script cannot find them anywhere but in the bundle."""
    specs = [spec for source in plan.sources.values() for spec in (source.spec, *source.spec.join) if spec.example]
    return {f"example-{spec.example}.csv": spec.locate(plan.path.parent).read_bytes() for spec in specs}


def _data(source: Source, analyses: list[Analysis], folder: Path) -> Iterator[str]:
    spec, record = source.spec, source.record
    expressions = filter(None, [*spec.columns.values(), spec.where, *(analysis.where for analysis in analyses)])
    needed = {name for expression in expressions for name in names(parse_expression(expression))}
    needed |= {*spec.levels, *(key for join in spec.join for key in join.on)}
    needed |= {name for analysis in analyses for name in analysis.columns}
    yield f".data <- {_read(spec, record.sha256, source.files[0], needed, folder)}"
    for join, joined, frame in zip(spec.join, record.joined, source.files[1:], strict=True):
        yield f".data <- .join(.data, {literal(join.on)}, {_read(join, joined.sha256, frame, needed, folder)})"
    for name, expression in spec.columns.items():
        yield f".data[[{literal(name)}]] <- drop(with(.data, {_expression(expression)}))"
    if spec.where:
        yield f".data <- .data[which(with(.data, {_expression(spec.where)})), , drop = FALSE]"
    for name, levels in spec.levels.items():
        column = f".data[[{literal(name)}]]"
        yield f"{column} <- factor({column}, levels = {literal([label(level) for level in levels])})"


def _read(spec: FileSpec, sha256: str, frame: pd.DataFrame, needed: set[str], folder: Path) -> str:
    path, table = spec.locate(folder), Table(frame)
    kind = format_of(path)
    arguments: list[Any] = [Code(f".file({literal(spec.path or f'example-{path.name}')}, {literal(sha256)})")]
    encoding = iconv_name(spec.encoding)
    if kind == "delimited":
        layout = layout_of(path, spec.encoding, None)
        arguments += [encoding, layout.separator, layout.skip, spec.missing]
    elif kind == "excel":
        arguments += [sheet_of(path, spec.sheet)[0], layout_of(path, spec.encoding, spec.sheet).skip, spec.missing]
    elif kind == "xpt":
        arguments.append(encoding)
    kinds = {name: _kind(table, name) for name in table.names if name in needed}
    return f".typed(\n  .read_{kind}({', '.join(map(literal, arguments))}),\n  {literal(kinds)}\n)"


def _kind(table: Table, name: str) -> str | dict[str, Any]:
    if isinstance(column := table[name], Factor):
        return "text" if column.text else {"levels": column.levels}
    return "logical" if isinstance(column, Logical) else "numeric"


def _analysis(analysis: Analysis) -> str:
    tables, code = method_named(analysis.method).tables(analysis), script.script(analysis)
    keys = {name: list(table.keys) for name, table in tables.items() if not table.per_subject}
    rows = f".rows(.data, with(.data, {_expression(analysis.where)}))" if analysis.where else ".data"
    spelling = {new: str(script.symbol(old)) for old, new in script.aliases(analysis).items()}
    arguments = [literal(analysis.id), f"{rows}[{literal(list(analysis.columns))}]", literal(keys)]
    arguments += [f"spelling = {literal(spelling)}"] if spelling else []
    return ".analysis(\n  " + ",\n  ".join(arguments) + f",\n  code = quote({{\n{code}\n}}))"


def _expression(text: str) -> str:
    return deparse(parse_expression(text), script.number)
