"""A first plan for a data file: a working efficacy plan for ADaM's ADTTE, and a template for anything else."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parity.adam import variables
from parity.analysis import Analysis
from parity.method import method_named
from parity.plan import parse_plan
from parity.sources import DataSpec, load
from reports.charts import round_values
from reports.render import counted
from tausurv import InputError
from tausurv.core.text import printable
from tausurv.data.columns import Factor, Table, as_factor, label
from tausurv.data.syntax import Name, deparse, quote

_ARMS = ("TRTP", "TRT01P", "TRTA", "TRT01A", "ARM", "ACTARM")
_FLAGS = ("ITTFL", "FASFL", "SAFFL", "PPROTFL", "ANL01FL")
_CONTROL = re.compile(r"placebo|control|pbo|standard of care", re.IGNORECASE)
_TIME = re.compile(r"time|days|weeks|months|years|duration", re.IGNORECASE)
_STATUS = re.compile(r"status|event|dead|death|died|delta", re.IGNORECASE)

_HEAD = """\
# A plan for `tausurv validate`. Read it through, and change it, before the run.
title = {title}
# intended_use = "What this evidence is for, in your own words."
# conventions = "sas"    # SAS's defaults: Breslow ties, log-log intervals, the last level as reference
"""
_TAIL = """\
# Results from elsewhere, in a CSV file with the columns analysis, quantity, value, and keys such as term or group:
# [outside]
# path = "sas-results.csv"
"""


@dataclass(frozen=True)
class Starter:
    text: str
    remarks: list[str]
    """For the terminal."""


def starter(data: Path, plan: Path, reading: dict[str, str]) -> Starter:
    """`reading` holds the options, such as `encoding`, that the file needs."""
    folder = plan.parent
    keys: dict[str, Any] = {"path": Path(os.path.relpath(data.resolve(), folder.resolve())).as_posix(), **reading}
    frame = load(None, DataSpec.model_validate(keys | {"path": str(data)}), Path()).frame
    if not {"AVAL", "CNSR"} <= (found := variables(frame)).keys():
        return _template(frame, data, keys)
    if not found.keys() & _ARMS and "USUBJID" in found and (adsl := _adsl_beside(data)):
        keys["join"] = {"path": Path(keys["path"]).with_name(adsl.name).as_posix(), "on": found["USUBJID"]}
        frame = load(None, DataSpec(**keys), folder.resolve()).frame
    return _efficacy(frame, data, plan, keys)


def _adsl_beside(data: Path) -> Path | None:
    return next((path for path in data.parent.iterdir() if path.name.lower() == f"adsl{data.suffix.lower()}"), None)


def _efficacy(frame: pd.DataFrame, data: Path, plan: Path, keys: dict[str, Any]) -> Starter:
    found = variables(frame)
    for name in (found["AVAL"], found["CNSR"]):
        if isinstance(column := Table(frame)[name], Factor):
            odd = next((level for level in column.levels if not level.isdigit()), column.levels[0])
            raise InputError(f"In {data}, {name} must be numeric, but it holds text such as {odd!r}. Correct the file.")
    arm = next((found[name] for name in _ARMS if name in found and frame[found[name]].nunique() > 1), None)
    code = found.get("PARAMCD")
    parts = [("", frame)] if code is None else list(frame.groupby(code, sort=False))
    if len(parts) == 1 and code:
        keys["where"] = _is(code, parts[0][0])
    if arm:
        keys["levels"] = {arm: _levels(frame, arm)}
    titles = list(frame[found["PARAM"]].dropna().unique()) if "PARAM" in found else []
    head = _HEAD.format(title=_toml(str(titles[0]) if len(titles) == 1 else f"Time-to-event analyses of {data.name}"))
    head += "\n[data]\n" + _lines(keys)
    head += "# The first level is the reference arm.\n" if arm else ""
    if flags := [found[name] for name in _FLAGS if name in found]:
        head += f"# No population is chosen. For one, add its flag to where, as in: & {_is(flags[0], 'Y')}\n"
    blocks, remarks = (
        [],
        [f"{data.name} is ADaM time-to-event data, {f'with the arms in {arm}' if arm else 'with one arm'}."],
    )
    for parameter, rows in parts:
        events = int((rows[found["CNSR"]] == 0).sum())
        subjects = counted(rows[found["USUBJID"]].nunique() if "USUBJID" in found else len(rows), "subject")
        remarks.append(f"{f'{label(parameter)}: ' * bool(code)}{subjects}, {counted(events, 'event')}.")
        for analysis in _analyses(rows, found["AVAL"], found["CNSR"], arm):
            if len(parts) > 1:
                analysis |= {"id": f"{label(parameter)}-{analysis['id']}", "where": _is(str(code), parameter)}
            blocks.append("\n[[analysis]]\n" + _lines(analysis))
    # Each analysis is tried, so that the plan works as it is written.
    try:
        tried = parse_plan((head + "".join(blocks)).encode(), plan).analyses
    except InputError as error:
        return Starter(head + "".join(blocks) + "\n" + _TAIL, [*remarks, f"The plan will not run yet. {error}"])
    faults = [_fault(analysis) for analysis in tried]
    if all(faults):
        raise InputError(f"No analysis of {data} can be run: {faults[0]}")
    for position, (each, fault) in enumerate(zip(tried, faults, strict=True)):
        if fault:
            blocks[position] = "\n" + _comment(f"Left out: {fault}{blocks[position]}")
            remarks.append(f"Left out {each.id}: {fault}")
    return Starter(head + "".join(blocks) + "\n" + _TAIL, remarks)


def _analyses(rows: pd.DataFrame, time: str, censored: str, arm: str | None) -> Iterator[dict[str, Any]]:
    formula = f"Surv({_name(time)}, {_name(censored)} == 0) ~ {_name(arm) if arm else 1}"
    # Landmarks and the horizon are round times at which every arm is still followed.
    followed = np.nan_to_num(rows.groupby(arm, observed=True)[time].max().min() if arm else rows[time].max())
    landmarks = round_values(0, followed, 6)[1:] if followed > 0 else []
    yield {"id": "km", "method": "kaplan_meier", "formula": formula, "probs": [0.25, 0.5, 0.75]} | (
        {"times": landmarks} if landmarks else {}
    )
    if arm:
        yield {"id": "logrank", "method": "logrank", "formula": formula}
        note = "Hazard ratios, and the test of proportional hazards."
        yield {"id": "cox", "method": "cox", "formula": formula, "note": note}
    if landmarks:
        yield {"id": "rmst", "method": "rmst", "formula": formula, "tau": round_values(0, followed, 20)[-1]}


def _fault(analysis: Analysis) -> str:
    output = method_named(analysis.method).run(analysis)
    return output.error or next(iter(output.warnings), "")


def _levels(frame: pd.DataFrame, arm: str) -> list[str]:
    """In the order of ADaM's numeric twin, such as TRTPN, if there is one. A control arm comes first."""
    levels, found = list(as_factor(Table(frame)[arm]).levels), variables(frame)
    for twin in (found[f"{name}N"] for name in _ARMS if f"{name}N" in found):
        pairs = frame[[arm, twin]].dropna().drop_duplicates().sort_values(twin)
        if len(pairs) == pairs[arm].nunique() == pairs[twin].nunique() == len(levels):
            levels = [label(level) for level in pairs[arm]]
            break
    return sorted(levels, key=lambda level: (not _CONTROL.fullmatch(level), not _CONTROL.search(level)))


def _template(frame: pd.DataFrame, data: Path, keys: dict[str, Any]) -> Starter:
    described = [f"{name}: {_describe(column)}" for name, column in frame.items()]
    numbers = [str(name) for name, column in frame.items() if column.dtype.kind in "iufb"]
    time = next((name for name in numbers if _TIME.search(name) and frame[name].nunique() > 2), "TIME_COLUMN")
    status = next((name for name in numbers if _STATUS.search(name) and frame[name].nunique() <= 2), "STATUS_COLUMN")
    response = f"Surv({_name(time)}, {_name(status)})"
    text = "\n".join(
        [
            _HEAD.format(title=_toml(f"Survival analyses of {data.name}")),
            _comment("\n".join(["The columns:", *(f"  {line}" for line in described)])),
            "[data]\n" + _lines(keys) + _comment('where = \'age >= 18\'\nlevels = { arm = ["Control", "Treated"] }'),
            _comment("Check the time and the status. A status is 0/1, or 1/2 with 2 for the event, or a condition.")
            + "[[analysis]]\n"
            + _lines({"id": "km", "method": "kaplan_meier", "formula": f"{response} ~ 1"}),
            *(
                _comment(
                    "[[analysis]]\n" + _lines({"id": name, "method": name, "formula": f"{response} ~ GROUP_COLUMN"})
                )
                for name in ("logrank", "cox")
            ),
            _TAIL,
        ]
    )
    remarks = [f"{data.name} has no AVAL and CNSR, so it is not ADaM time-to-event data. Its columns:"]
    remarks += [f"  {line}" for line in described]
    return Starter(text, [*remarks, f"The plan is a template. Check its formula, {response} ~ 1, and add your groups."])


def _describe(column: "pd.Series[Any]") -> str:
    """No value is quoted, since the plan goes into the bundle."""
    missing = int(column.isna().sum())
    kind = {"b": "true or false", "i": "numbers", "u": "numbers", "f": "numbers"}.get(column.dtype.kind, "text")
    values = column.dropna().astype(str) if column.dtype == object else column  # a Parquet file may hold lists
    return f"{kind}, {values.nunique():,} distinct{f', {missing:,} missing' * bool(missing)}"


def _name(name: str) -> str:
    return deparse(Name(name))


def _is(name: str, value: Any) -> str:
    return f"{_name(name)} == " + (quote(value, '"') if isinstance(value, str) else label(value))


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in printable(text).splitlines())


def _lines(keys: dict[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())


def _toml(value: Any) -> str:
    match value:
        case str() if '"' in value and "'" not in value and value.isprintable():
            return f"'{value}'"
        case str():
            return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
        case list():
            return f"[{', '.join(map(_toml, value))}]"
        case dict():
            keys = (key if re.fullmatch(r"[A-Za-z0-9_]+", key) else _toml(key) for key in value)
            return f"{{ {', '.join(f'{k} = {_toml(v)}' for k, v in zip(keys, value.values(), strict=True))} }}"
    return repr(float(value)).removesuffix(".0")
