"""The model frame: both spellings of a call, brought to one form, without the rows that have a missing value."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError, listing, warn
from tausurv.data import columns
from tausurv.data.columns import Column, Factor, Numeric, Table, as_column, as_factor
from tausurv.data.design import Design, design
from tausurv.data.evaluate import Evaluator, bind
from tausurv.data.surv import Outcome, Surv
from tausurv.data.syntax import Call, Chain, Constant, Name, Node, Unary, deparse, parse_formula
from tausurv.data.terms import Terms, expand

MATRIX = ""
"""The label of covariates that came as one matrix. Its columns are named x1, x2 and so on."""


@dataclass(frozen=True, eq=False)
class ModelFrame:
    """The complete rows of one analysis. Its arrays may be the user's own, so a result copies what it keeps."""

    outcome: Outcome
    response: Node | None
    """The formula's left side, if there was a formula."""
    terms: Terms
    variables: dict[str, Column]
    extras: dict[str, Column]
    """The columns that came as keyword arguments, such as `weights` and `id`."""
    keywords: dict[str, str | None]
    """The name of the column behind each of those, or None for an array."""
    learned: dict[Node, Any]
    complete: Bools | None
    """Which of the user's rows these are, if any was dropped."""

    @property
    def n(self) -> int:
        return len(self.outcome.time)

    @property
    def position(self) -> Ints:
        """Where each row stands in the user's data."""
        return np.arange(self.n) if self.complete is None else np.flatnonzero(self.complete)

    def take(self, complete: Bools | None) -> ModelFrame:
        if complete is None:
            return self
        variables, extras = ({key: c.take(complete) for key, c in d.items()} for d in (self.variables, self.extras))
        return replace(self, outcome=self.outcome.take(complete), variables=variables, extras=extras, complete=complete)

    def about(self, *notes: str) -> dict[str, Any]:
        """The fields that every result has, but for its assumptions."""
        n_dropped = 0 if self.complete is None else len(self.complete) - self.n
        return {"n": self.n, "n_dropped": n_dropped, "notes": (self.outcome.note, *notes)}

    def numbers(self, key: str) -> Floats:
        """A keyword argument's column, which must be numeric."""
        return _numbers(self.extras[key], key)

    @cached_property
    def weights(self) -> Floats | None:
        if "weights" not in self.extras:
            return None
        weights = self.numbers("weights")
        if weights.min() < 0 or weights.max() == 0:
            raise InputError(f"weights cannot be negative, or all zero. The smallest is {weights.min():g}.")
        return weights

    @property
    def fractional_weights(self) -> bool:
        return self.weights is not None and bool((self.weights != np.floor(self.weights)).any())

    @property
    def offset(self) -> Floats | None:
        parts = [_numbers(column, label) for label, column in self._special("offset").items()]
        return np.sum(parts, axis=0) if parts else None

    @cached_property
    def strata(self) -> Factor | None:
        """The levels of the `strata()` terms and of the keyword `strata`, crossed."""
        return _labelled(self._special("strata"))

    def groups(self, *, with_strata: bool = False) -> Factor | None:
        """The right side as groups. One variable's groups are named by its values, several's as "a=1, b=2"."""
        if any(len(term) > 1 for term in self.terms.covariates):
            raise InputError("Groups cannot come from an interaction. Write a + b for every combination of a and b.")
        labels = [t[0] for t in self.terms.terms if t in self.terms.covariates or (with_strata and self._is_strata(t))]
        return _labelled({part: self.variables[part] for label in labels for part in _parts(self.terms, label)})

    def codes(self, key: str) -> Ints | None:
        """The `cluster` or `id` of each row, numbered from 0."""
        found = self._special(key)
        if len(found) > 1:
            raise InputError(f"Give one {key}, not {listing(found)}.")
        return columns.crossed(list(found.values()))[0] if found else None

    @property
    def units(self) -> Ints | None:
        """Each row's cluster, or else its subject."""
        return self.codes("cluster" if self.clustered else "id")

    def robust_clusters(self, robust: bool | None) -> Ints | None:
        """The independent units of a robust variance, or None for the model-based variance.

        As in R, the variance is robust by default if there are clusters, fractional weights, or subjects with several
        events. To ask for it on (start, stop] rows takes a cluster or an id, since one subject may have many rows.
        """
        units = self.units
        if robust is None:
            recurrent = units is not None and np.bincount(units, self.outcome.status > 0).max() > 1
            robust = bool(self.clustered or recurrent or self.fractional_weights)
        elif options.flag("robust", robust) and units is None and self.outcome.start is not None:
            raise InputError("A robust variance of (start, stop] rows needs id or cluster, to tell the subjects apart.")
        if not robust:
            if self.clustered:
                warn("The clusters are ignored, because robust is false.")
            return None
        return np.arange(self.n) if units is None else units

    @property
    def clustered(self) -> bool:
        return bool(self._special("cluster"))

    def warn_of_response_among_terms(self) -> None:
        """As `coxph` does, since a covariate that is made of the outcome predicts it for no good reason."""
        left = set() if self.response is None else _bare_names(self.response)
        if both := left & {name for node in self.terms.variables.values() for name in _bare_names(node)}:
            warn(f"{listing(sorted(both))} is on both sides of the formula, so the outcome may be predicting itself.")

    def design(self, *, intercept: bool = True, reference: str = "first") -> Design:
        options.choice("reference", reference, ("first", "last"))
        return design(self.terms, self.variables, self.n, intercept=intercept, reference=reference)

    def _is_strata(self, term: tuple[str, ...]) -> bool:
        return self.terms.function(term[0]) == "strata"

    def _special(self, key: str) -> dict[str, Column]:
        found = {part: self.variables[part] for label in self.terms.special(key) for part in _parts(self.terms, label)}
        return found | ({key: self.extras[key]} if key in self.extras else {})


def model_frame(
    response: str | Surv,
    data: Any,
    *,
    specials: Collection[str] = (),
    competing: bool = False,
    intervals: bool = False,
    **extras: Any,
) -> ModelFrame:
    """Read `("Surv(time, status) ~ x", frame)` or `(Surv(time, status), X)`.

    `specials` names which of strata(), cluster() and offset() the estimator takes. Each of `extras` is a column name,
    an array or None. Left and interval censoring are refused unless the estimator asks for `intervals`.
    """
    learned: dict[Node, Any] = {}
    if isinstance(response, str):
        table, formula = Table(data), parse_formula(response)
        evaluator, left = Evaluator(table, learned), formula.response
        surv = read_response(left, evaluator)
        terms = expand(formula, tuple(table.names) if "." in response else ())
        variables = read_variables(terms, evaluator)
    elif isinstance(response, Surv):
        surv, left = response, None
        named = [value for value in extras.values() if isinstance(value, str)]
        table = Table(data if columns.is_table(data) else {})
        terms, variables = read_covariates(data, without=named)
    else:
        found = type(response).__name__
        raise InputError(f"The response must be a formula such as 'Surv(time, status) ~ x', or a Surv, not {found}.")
    for function in ("strata", "cluster", "offset"):
        if function not in specials and terms.special(function):
            raise InputError(f"This method does not take {function}() in its formula.")
    given = {k: table[v] if isinstance(v, str) else as_column(v, k) for k, v in extras.items() if v is not None}
    outcome = surv.outcome(competing=competing, intervals=intervals)
    complete = complete_rows({**variables, **given}, len(surv), surv.missing())
    keywords = {key: extras[key] if isinstance(extras[key], str) else None for key in given}
    return ModelFrame(outcome, left, terms, variables, given, keywords, learned, None).take(complete)


def read_response(node: Node, evaluator: Evaluator) -> Surv:
    if not (isinstance(node, Call) and node.function == "Surv"):
        raise InputError(f"The left side of the formula must be Surv(time, status), not {deparse(node)}.")
    bound = bind(node, ["time", "time2", "event", "type"])
    parts = [bound[key] for key in ("time", "time2", "event") if key in bound]
    kind = bound.get("type")
    if kind is not None and not (isinstance(kind, Constant) and isinstance(kind.value, str)):
        raise InputError(f'The type of Surv must be a word in quotes, such as "left", not {deparse(kind)}.')
    time, time2, event = (*map(evaluator.column, parts), None, None)[:3]
    return Surv(time, time2, event, None if kind is None else str(kind.value), names=list(map(deparse, parts)))


def read_variables(terms: Terms, evaluator: Evaluator) -> dict[str, Column]:
    """Each variable of the right side. The arguments of a strata() term count as variables of their own."""
    variables = {}
    for label, node in terms.variables.items():
        if not (isinstance(node, Call) and node.function == "strata"):
            variables[label] = evaluator.column(node)
            continue
        if any(node.keywords):
            raise InputError(f"strata() takes only variables: {label}.")
        parts = {deparse(argument): evaluator.column(argument) for argument in node.arguments}
        variables |= parts
        if any(label in term for term in terms.covariates):
            if len(parts) > 1:
                raise InputError(f"In an interaction, strata() takes one variable: {label}.")
            ((name, column),) = parts.items()
            factor, prefix = as_factor(column), "" if isinstance(column, Factor) else f"{name}="
            variables[label] = Factor(factor.values, tuple(prefix + level for level in factor.levels))
    return variables


def read_covariates(data: Any, without: Collection[str] = ()) -> tuple[Terms, dict[str, Column]]:
    """A frame, a matrix or a vector, with each column as a term."""
    variables: dict[str, Column] = {}
    if columns.is_table(data):
        table = Table(data)
        variables = {name: table[name] for name in table.names if name not in without}
    elif np.ndim(data) == 2:
        matrix = np.asarray(data)
        names = tuple(f"x{j + 1}" for j in range(matrix.shape[1]))
        if matrix.dtype.kind in "iufb" and len(names) > 1 and not np.ma.isMaskedArray(data):
            variables = {MATRIX: Numeric(np.asarray(matrix, np.float64), names)}
        else:
            matrix = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
            variables = {name: as_column(matrix[:, j], name) for j, name in enumerate(names)}
    elif data is not None:
        name = data.name if isinstance(getattr(data, "name", None), str) and data.name else "x1"
        variables = {name: as_column(data, name)}
    return Terms({name: Name(name) for name in variables}, tuple((name,) for name in variables)), variables


def complete_rows(named: Mapping[str, Column], n: int, masks: Sequence[Bools | None] = ()) -> Bools | None:
    """Which of n rows have no missing value, or None if all are complete. Infinite values are refused."""
    for name, column in named.items():
        if len(column) != n:
            raise InputError(f"{name or 'The matrix'} has {len(column):,} rows, but the response has {n:,}.")
    found = [mask for mask in (*masks, *(column.missing() for column in named.values())) if mask is not None]
    complete = ~np.logical_or.reduce(found) if found else None
    if n == 0 or (complete is not None and not complete.any()):
        empty = [name for name, column in named.items() if (mask := column.missing()) is not None and mask.all()]
        cause = "the data is empty" if n == 0 else f"{listing(empty)} is always missing" if empty else None
        raise InputError(f"No rows are left to analyse: {cause or 'each has a missing value'}.")
    for name, column in named.items():
        if isinstance(column, Numeric) and not column.finite and np.isinf(column.values[complete]).any():
            raise InputError(f"{name or 'The matrix'} has infinite values. Correct them, or set them to missing.")
    return None if complete is None or complete.all() else complete


def _bare_names(node: Node) -> set[str]:
    """The variables that R looks for on both sides: those within sums, products, Surv and functions of one argument."""
    match node:
        case Name(name):
            return {name}
        case Call("Surv", parts, _):
            return {name for part in parts for name in _bare_names(part)}
        case Chain(parts, operators) if {*operators} <= {"+", "-", "*", ":"}:
            return {name for part in parts for name in _bare_names(part)}
        case Unary(_, inner) | Call(_, (inner,), _):
            return _bare_names(inner)
    return set()


def _parts(terms: Terms, label: str) -> list[str]:
    node = terms.variables[label]
    return (
        [deparse(each) for each in node.arguments] if isinstance(node, Call) and node.function == "strata" else [label]
    )


def _numbers(column: Column, name: str) -> Floats:
    if isinstance(column, Factor) or column.values.ndim != 1:
        raise InputError(f"{name} must be one column of numbers.")
    return column.values


def _labelled(named: Mapping[str, Column]) -> Factor | None:
    for name, column in named.items():
        columns.refuse_numbers_as_text(column, name, allow_codes=True)
    factors = {name: as_factor(column) for name, column in named.items()}
    if len(factors) < 2:
        return next(iter(factors.values()), None)
    codes, count = columns.crossed(list(factors.values()))
    example = np.empty(count, np.intp)
    example[codes] = np.arange(len(codes))
    parts = [[f"{name}={f.levels[code]}" for code in f.values[example]] for name, f in factors.items()]
    return Factor(codes, tuple(map(", ".join, zip(*parts, strict=True))))
