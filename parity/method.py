"""What the harness needs to know about an estimator. Each module of `parity.methods` declares one `METHOD`."""

import functools
import importlib
import inspect
import pkgutil
import time
import traceback
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from parity import methods
from parity.analysis import COLUMN_OPTIONS, Analysis
from parity.known import Known
from parity.quantities import Output, Table, as_columns
from tausurv import FitWarning, InputError
from tausurv.core import options
from tausurv.core.errors import suggestion
from tausurv.core.result import Result

Settings = Mapping[str, Any]
"""Every option of a method, with its default where the analysis gave none."""


@dataclass(frozen=True)
class Call:
    """A Python call as data, so that the code that a report shows is the code that ran."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]

    def run(self, data: Any) -> Any:
        def value(argument: Any) -> Any:
            return data if argument is DATA else argument.run(data) if isinstance(argument, Call) else argument

        return self.function(*map(value, self.arguments), **{key: value(v) for key, v in self.keywords.items()})

    def __repr__(self) -> str:
        parts = [*map(repr, self.arguments), *(f"{key}={value!r}" for key, value in self.keywords.items())]
        return f"ts.{self.function.__name__}({', '.join(parts)})"


class _Data:
    def __repr__(self) -> str:
        return "d"


DATA = _Data()
"""Stands for the analysis's data among a call's arguments."""


def call_with_formula(function: Callable[..., Any], analysis: Analysis) -> Call:
    """`function(formula, d, ...)` with those of the analysis's options that it takes."""
    keywords = {key: value for key, value in analysis.options.items() if key in _keywords(function)}
    return Call(function, (analysis.formula, DATA), keywords)


@dataclass(frozen=True)
class Method:
    """The R side is the script `methods/<name>.R`, which ends in a list with the same tables."""

    estimator: Callable[..., Any]
    title: str
    declare: Callable[[Analysis, Settings], dict[str, Table]]
    """The tables that both sides must return."""
    read: Callable[[Any, Settings], dict[str, Any]]
    """Those tables from our result, as frames or dicts. Pass on whole frames, so that no column escapes."""
    extras: Settings = field(default_factory=dict)
    """Options beyond the estimator's keywords, with their defaults."""
    call: Callable[[Analysis], Call] | None = None
    """How to call the estimator, if not with the formula and the data."""
    known: tuple[Known, ...] = ()

    @property
    def name(self) -> str:
        return self.estimator.__name__

    @property
    def defaults(self) -> dict[str, Any]:
        return _keywords(self.estimator) | dict(self.extras)

    def settings(self, analysis: Analysis) -> Settings:
        for key, value in analysis.options.items():
            if key not in self.defaults:
                raise InputError(f"{self.name} has no option {key!r}. {suggestion(key, self.defaults)}")
            if key == "newdata":
                raise InputError(
                    "R gets one data set, so newdata cannot be checked. holdout = k scores every k-th row."
                )
            if isinstance(self.defaults[key], bool):
                options.flag(key, value)
            if key in COLUMN_OPTIONS and not isinstance(value, str):
                raise InputError(f"{key} must be the name of a column.")
        return self.defaults | dict(analysis.options)

    def tables(self, analysis: Analysis) -> dict[str, Table]:
        declared = self.declare(analysis, self.settings(analysis))
        if analysis.tolerances:
            declared = {name: table.judged_at(analysis.tolerances) for name, table in declared.items()}
        if analysis.names_subjects:
            declared = {name: replace(t, per_subject=True, curve="") if t.keys else t for name, t in declared.items()}
        return declared

    def run(self, analysis: Analysis) -> Output:
        """tausurv's answer. A refusal or a crash is an answer too."""
        settings, began = self.settings(analysis), time.perf_counter()
        call = self.call(analysis) if self.call else call_with_formula(self.estimator, analysis)
        answer: dict[str, Any]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", FitWarning)
            try:
                result = call.run(analysis.data)
                answer = {"tables": {name: as_columns(table) for name, table in self.read(result, settings).items()}}
                answer |= {"remarks": _remarks(result), "assumptions": result.assumptions}
            except InputError as error:
                answer = {"error": str(error)}
            except Exception as error:
                answer = {"error": "".join(traceback.format_exception_only(error)).strip(), "crashed": True}
        said = tuple(dict.fromkeys(str(each.message) for each in caught if each.category is FitWarning))
        return Output(f"fit = {call!r}", warnings=said, seconds=time.perf_counter() - began, **answer)


@functools.cache
def registry() -> dict[str, Method]:
    modules = [module.name for module in pkgutil.iter_modules(methods.__path__) if not module.name.startswith("_")]
    return {name: importlib.import_module(f"parity.methods.{name}").METHOD for name in modules}


def method_named(name: str) -> Method:
    if name not in registry():
        raise InputError(f"There is no method {name!r}. {suggestion(str(name), registry())}")
    return registry()[name]


@functools.cache
def _keywords(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {p.name: None if p.default is p.empty else p.default for p in parameters if p.kind is p.KEYWORD_ONLY}


def _remarks(result: Result) -> tuple[str, ...]:
    return (f"Rows used: {result.n:,}; dropped for missing values: {result.n_dropped:,}.", *result.notes)
