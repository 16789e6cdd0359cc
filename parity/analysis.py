"""The one kind of input: a method, data, a formula and options."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from parity.r import wire
from reports.evidence import DataSet, Expectation
from tausurv.data.columns import Column, Table
from tausurv.data.syntax import Call, Chain, Formula, Node, names, parse_formula

COLUMN_OPTIONS = ("weights", "cluster", "id", "istate", "strata", "offset", "risk", "predicted_time", "cengroup")
"""The options whose value is a column's name."""


@dataclass(frozen=True, eq=False)
class Analysis:
    id: str
    method: str
    formula: str
    data: Any
    source: DataSet
    options: Mapping[str, Any] = field(default_factory=dict)
    """Only those that were given, as JSON values."""
    note: str = ""
    expect: Expectation = "agreement"
    origin: str = ""
    """Where it was written, for messages."""
    where: str = ""
    """The filter that chose its rows from the source's."""
    tolerances: Mapping[float, float] = field(default_factory=dict)
    """A plan's own acceptance criteria, each under the default that it replaces."""

    @property
    def tree(self) -> Formula:
        return parse_formula(self.formula)

    @property
    def delayed(self) -> bool:
        """Whether the rows are (start, stop] intervals."""
        response = self.tree.response
        return isinstance(response, Call) and sum(key != "type" for key in response.keywords) == 3

    @property
    def names_subjects(self) -> bool:
        """Whether a subject's identifier is a group, a stratum or a factor, and so would label the results."""
        identifiers = {"USUBJID", "SUBJID", str(self.options.get("id", "USUBJID")).upper()}
        terms = [term for term in terms_of(self.tree.predictors) if not is_call(term, "cluster")]
        used = {name for term in terms for name in names(term)} | {str(self.options.get("strata", ""))}
        return any(name.upper() in identifiers for name in (self.columns if "." in used else used))

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that the analysis reads, in the data's order. They are all that the reference gets."""
        table = Table(self.data)
        used = {*names(self.tree.response), *names(self.tree.predictors)}
        used |= {self.options[key] for key in (*COLUMN_OPTIONS, "holdout") if isinstance(self.options.get(key), str)}
        return {name: table[name] for name in table.names if name in used or "." in used}

    @cached_property
    def sha256(self) -> str:
        """A hash of everything that decides the answer."""
        question = json.dumps([self.method, self.formula, dict(self.options)], sort_keys=True)
        return digest_of(wire.encode(self.columns), question)

    @cached_property
    def data_sha256(self) -> str:
        """A hash of the columns alone, to set beside that of what the reference received."""
        return digest_of(wire.encode(self.columns))


def terms_of(predictors: Node) -> tuple[Node, ...]:
    """The parts of a formula's right side, if it is a plain sum."""
    summed = isinstance(predictors, Chain) and set(predictors.operators) == {"+"}
    return predictors.operands if isinstance(predictors, Chain) and summed else (predictors,)


def is_call(node: Node, *functions: str) -> bool:
    return isinstance(node, Call) and node.function in functions


def status_of(response: Node) -> Node | None:
    """The part of `Surv(...)` that tells events from censoring."""
    if not isinstance(response, Call):
        return None
    named = dict(zip(response.keywords, response.arguments, strict=True))
    parts = [part for key, part in zip(response.keywords, response.arguments, strict=True) if key != "type"]
    return named.get("event") or (parts[-1] if len(parts) > 1 else None)


def digest_of(columns: Iterable[wire.Encoded], prefix: str = "") -> str:
    """The SHA-256 of columns' names, kinds, levels and bits."""
    digest = hashlib.sha256(prefix.encode())
    for name, kind, content, levels in columns:
        digest.update(json.dumps([name, kind, len(content), levels]).encode())
        digest.update(content)
    return digest.hexdigest()


def plain(value: Any) -> Any:
    """An option's value with NumPy's types and tuples made into JSON's."""
    if isinstance(value, Mapping):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    return np.asarray(value).tolist() if hasattr(value, "dtype") else value
