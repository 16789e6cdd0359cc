"""The one kind of input: a method, data, a formula and options."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from parity.r import wire
from reports.evidence import DataSet
from tausurv.data.columns import Column, Table
from tausurv.data.syntax import Call, Formula, names, parse_formula

COLUMN_OPTIONS = ("weights", "cluster", "id", "istate", "strata", "offset", "risk", "predicted_time")
"""The options whose value is a column's name."""

Expectation = Literal["agreement", "refusal", "known-difference"]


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

    @property
    def tree(self) -> Formula:
        return parse_formula(self.formula)

    @property
    def delayed(self) -> bool:
        """Whether the rows are (start, stop] intervals."""
        response = self.tree.response
        return isinstance(response, Call) and sum(key != "type" for key in response.keywords) == 3

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that the analysis reads, in the data's order. They are all that the reference gets."""
        table = Table(self.data)
        used = {*names(self.tree.response), *names(self.tree.predictors)}
        used |= {self.options[key] for key in COLUMN_OPTIONS if isinstance(self.options.get(key), str)}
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
