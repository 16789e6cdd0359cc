"""The value of an expression on a table, by R's rules."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError, listing, suggestion, warn
from tausurv.data import bases
from tausurv.data.collation import sort_key
from tausurv.data.columns import Column, Factor, Logical, Numeric, Table, as_column, as_factor, label, parse_number
from tausurv.data.syntax import COMPARISONS, Call, Chain, Constant, Name, Node, Unary, deparse, names

MAX_BASIS = 100

_ARITHMETIC: dict[str, Any] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ORDER: list[Any] = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
_COMPARE = dict(zip(COMPARISONS, _ORDER, strict=True))
_ELEMENTWISE: dict[str, Any] = {"log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt}
_ELEMENTWISE |= {"log": np.log, "abs": np.abs, "floor": np.floor, "ceiling": np.ceil}


def bind(call: Call, parameters: Sequence[str], required: int = 1) -> dict[str, Node]:
    """Match a call's arguments to parameters: by name first, then by position."""
    pairs = list(zip(call.keywords, call.arguments, strict=True))
    bound = {keyword: argument for keyword, argument in pairs if keyword}
    for keyword in bound:
        if keyword not in parameters:
            raise InputError(f"{call.function}() has no argument {keyword!r}. {suggestion(keyword, parameters)}")
    free = [parameter for parameter in parameters if parameter not in bound]
    bound |= dict(zip(free, (argument for keyword, argument in pairs if not keyword), strict=False))
    if len(bound) != len(pairs) or any(parameter not in bound for parameter in parameters[:required]):
        raise InputError(f"{deparse(call)} does not fit the form {call.function}({', '.join(parameters)}).")
    return bound


class Evaluator:
    """Evaluates expressions on one table. `learned` keeps what `poly` and its kind learn, for use on new data."""

    def __init__(self, table: Table, learned: dict[Node, Any] | None = None) -> None:
        self.table = table
        self.learned = {} if learned is None else learned

    def column(self, node: Node) -> Column:
        """The expression's value in each row. A constant is repeated."""
        if isinstance(node, Name):
            return self.table[node.name]
        with np.errstate(all="ignore"):
            column = self._value(node)
        return column if names(node) else column.take(np.zeros(self.table.n, np.intp))

    def _value(self, node: Node) -> Column:
        match node:
            case Name(name):
                return self.table[name]
            case Constant(value):
                return Logical(np.array([np.nan])) if value is None else as_column([value], "a constant")
            case Unary(operator, operand):
                x = self._numbers(operand)
                return _logical(x == 0, x) if operator == "!" else Numeric(-x if operator == "-" else x)
            case Chain((left, right), ("%in%",)):
                return _among(self._value(left), self._constants(right))
            case Chain((left, right), (operator,)) if operator in COMPARISONS:
                return self._compare(left, operator, right)
            case Chain(operands, operators) if operators[0] not in (":", "%in%"):
                result: Numeric = Numeric(self._numbers(operands[0]))
                for operator, operand in zip(operators, operands[1:], strict=True):
                    result = _operate(result.values, operator, self._numbers(operand))
                return result
            case Call():
                return self._call(node)
        raise InputError(f"{deparse(node)} has no value in each row.")

    def _numbers(self, node: Node) -> Floats:
        column = self._value(node)
        if isinstance(column, Factor):
            odd = [level for level in column.levels if np.isnan(parse_number(level))] or column.levels
            raise InputError(f"{deparse(node)} must be numeric here, but it holds text: {listing(odd, 4)}.")
        if column.values.ndim != 1:
            raise InputError(f"{deparse(node)} has several columns, so it can only stand as a term of its own.")
        return column.values

    def _constants(self, node: Node) -> list[Any]:
        """A constant, a `c(...)` of constants, or a range such as 0:2."""
        match node:
            case Constant(value):
                return [value]
            case Call("c" | "(", arguments, _):
                values = [value for argument in arguments for value in self._constants(argument)]
                mixed = any(isinstance(value, str) for value in values)
                return [label(value) if mixed and value is not None else value for value in values]
            case Chain((first, last), (":",)):
                start, stop = (options.number("A range's end", self._constant(end), -1e4, 1e4) for end in (first, last))
                return (start + np.sign(stop - start) * np.arange(int(abs(stop - start)) + 1)).tolist()
        if names(node):
            raise InputError(f'{deparse(node)} must be a constant, such as 3, "a" or c(1, 2).')
        return self._numbers(node).tolist()

    def _constant(self, node: Node | None, default: Any = None) -> Any:
        if node is None:
            return default
        if len(values := self._constants(node)) != 1:
            raise InputError(f"{deparse(node)} must be a single value.")
        return values[0]

    def _count(self, node: Node | None, name: str, least: int = 1) -> int:
        return options.whole(name, self._constant(node, 1), least, MAX_BASIS)

    def _learn(self, call: Call, learn: Callable[..., Any], x: Floats, *arguments: Any) -> Any:
        if call not in self.learned:
            if np.isnan(x).all() or np.isinf(x).any():
                raise InputError(f"{deparse(call)} needs finite values.")
            self.learned[call] = learn(x, *arguments)
        return self.learned[call]

    def _compare(self, left: Node, operator: str, right: Node) -> Logical:
        a, b = self._value(left), self._value(right)
        if isinstance(a, Numeric) and isinstance(b, Numeric):
            return _logical(_COMPARE[operator](x := _single(a), y := _single(b)), x, y)
        sides = [as_factor(a), as_factor(b)]
        if operator not in ("==", "!=") and not all(isinstance(side, Factor) and side.text for side in (a, b)):
            text = left if isinstance(a, Factor) else right
            raise InputError(f"{deparse(text)} is text or a factor, so {operator} cannot compare it as a number.")
        levels = sorted({*sides[0].levels, *sides[1].levels}, key=sort_key)
        x, y = (_codes(side.with_levels(levels)) for side in sides)
        return _logical(_COMPARE[operator](x, y), x, y)

    def _call(self, call: Call) -> Column:
        match call.function:
            case "(" | "I" | "offset" | "cluster":
                return self._value(bind(call, ["x"])["x"])
            case function if function in _ELEMENTWISE:
                bound = bind(call, ["x", "base"] if function == "log" else ["x"])
                values = _ELEMENTWISE[function](x := self._numbers(bound["x"]))
                if (undefined := int((np.isnan(values) & ~np.isnan(x)).sum())) > 0:
                    warn(f"{deparse(call)} is undefined in {undefined} rows, which count as missing.")
                return Numeric(values / np.log(self._numbers(bound["base"])) if "base" in bound else values)
            case "pmin" | "pmax" if not any(call.keywords):
                columns = np.broadcast_arrays(*map(self._numbers, call.arguments))
                return Numeric(np.min(columns, axis=0) if call.function == "pmin" else np.max(columns, axis=0))
            case "is.na":
                column = self._value(bind(call, ["x"])["x"])
                return Logical(np.isnan(_codes(column) if isinstance(column, Factor) else _single(column)) * 1.0)
            case "as.numeric" | "as.integer":
                values = _as_numbers(self._value(bind(call, ["x"])["x"]), call)
                return Numeric(np.trunc(values) if call.function == "as.integer" else values)
            case "as.factor":
                column = self._value(bind(call, ["x"])["x"])
                return replace(column, text=False) if isinstance(column, Factor) else as_factor(column)
            case "ifelse" | "factor" | "relevel" | "cut" | "poly" | "ns" | "scale":
                return getattr(self, f"_{call.function}")(call)
        raise InputError(f"{deparse(call)} cannot be used here.")

    def _ifelse(self, call: Call) -> Column:
        bound = bind(call, ["test", "yes", "no"], required=3)
        test, sides = self._numbers(bound["test"]), [self._value(bound[side]) for side in ("yes", "no")]
        if any(isinstance(side, Factor) and not side.text for side in sides):
            raise InputError(f"{deparse(call)} would give a factor's codes, not its labels. Use text or numbers.")

        def choose(yes: Any, no: Any, missing: float) -> Any:
            return np.where(np.isnan(test), missing, np.where(test != 0, yes, no))

        numbers = [side for side in sides if isinstance(side, Numeric)]
        if len(numbers) == 2:
            kind = Logical if all(isinstance(side, Logical) for side in sides) else Numeric
            return kind(choose(_single(numbers[0]), _single(numbers[1]), np.nan))
        yes, no = map(as_factor, sides)
        levels = tuple(sorted({*yes.levels, *no.levels}, key=sort_key))
        return Factor(choose(yes.with_levels(levels).values, no.with_levels(levels).values, -1), levels, True).used()

    def _factor(self, call: Call) -> Factor:
        bound = bind(call, ["x", "levels", "labels"])
        factor = as_factor(self._value(bound["x"]))
        if "levels" in bound:
            levels = [label(level) for level in self._constants(bound["levels"]) if level is not None]
            if len(set(levels)) < len(levels):
                raise InputError(f"{deparse(call)} names a level twice.")
            factor = factor.with_levels(levels)
        elif "labels" in bound:
            factor = _under(factor, self.learned.setdefault(call, factor.levels), call)
        return self._relabel(factor, bound.get("labels"), call)

    def _relabel(self, factor: Factor, node: Node | None, call: Call) -> Factor:
        if node is None:
            return factor
        labels = tuple(map(label, self._constants(node)))
        if len(labels) != len(factor.levels):
            raise InputError(f"{deparse(call)} has {len(labels)} labels for {len(factor.levels)} levels.")
        return replace(factor, levels=labels).with_levels(list(dict.fromkeys(labels)))

    def _relevel(self, call: Call) -> Factor:
        bound = bind(call, ["x", "ref"], required=2)
        factor, reference = self._value(bound["x"]), self._constant(bound["ref"])
        if not isinstance(factor, Factor) or factor.text:
            raise InputError(f"relevel() needs a factor. Write relevel(factor({deparse(bound['x'])}), ...).")
        if call in self.learned:  # new data takes its order of levels from the fit
            return factor
        if isinstance(reference, float) and reference in range(1, len(factor.levels) + 1):
            reference = factor.levels[int(reference) - 1]
        if reference not in factor.levels:
            raise InputError(f"{deparse(call)} names no level. The levels are {listing(factor.levels)}.")
        self.learned[call] = reference
        return factor.with_levels([reference, *(level for level in factor.levels if level != reference)])

    def _cut(self, call: Call) -> Factor:
        bound = bind(call, ["x", "breaks", "labels", "include.lowest", "right"], required=2)
        x, given = self._numbers(bound["x"]), self._constants(bound["breaks"])
        right = options.flag("right", self._constant(bound.get("right"), True))
        lowest = options.flag("include.lowest", self._constant(bound.get("include.lowest"), False))
        if len(given) == 1:
            breaks = self._learn(call, bases.learn_breaks, x, self._count(bound["breaks"], "breaks", 2))
        elif all(isinstance(value, float) and value == value for value in given) and len(set(given)) == len(given):
            breaks = np.sort(given)
        else:
            raise InputError(f"The breaks of {deparse(call)} must be distinct numbers.")
        codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
        if lowest:
            codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
        codes[codes == len(breaks) - 1] = -1
        factor = Factor(codes, tuple(bases.interval_labels(breaks, right, lowest)))
        return self._relabel(factor, bound.get("labels"), call)

    def _poly(self, call: Call) -> Numeric:
        bound = bind(call, ["x", "degree", "raw"] if "raw" in call.keywords else ["x", "degree"])
        x, degree = self._numbers(bound["x"]), self._count(bound.get("degree"), "degree")
        if options.flag("raw", self._constant(bound.get("raw"), False)):
            return _matrix(x[:, None] ** np.arange(1, degree + 1))
        if call not in self.learned:
            self.learned[call] = bases.learn_polynomial(x, degree)
        return _matrix(bases.polynomial(x, *self.learned[call]))

    def _ns(self, call: Call) -> Numeric:
        bound = bind(call, ["x", "df", "knots", *(key for key in call.keywords if key == "Boundary.knots")])
        x, keys = self._numbers(bound["x"]), ("knots", "Boundary.knots")
        given = [options.vector(key, self._constants(bound[key])) if key in bound else None for key in keys]
        knots = self._learn(call, bases.learn_knots, x, self._count(bound.get("df"), "df"), *given)
        return _matrix(bases.natural_spline(x, knots))

    def _scale(self, call: Call) -> Numeric:
        bound = bind(call, ["x", "center", "scale"])
        x, given = self._numbers(bound["x"]), {key: self._constant(bound.get(key), True) for key in ("center", "scale")}
        settings = [value if isinstance(value, bool) else options.number(key, value) for key, value in given.items()]
        shift, unit = self._learn(call, bases.learn_scale, x, *settings)
        return Numeric((x - shift) / unit)


def _under(factor: Factor, levels: Sequence[str], call: Call) -> Factor:
    if unseen := set(factor.levels) - set(levels):
        raise InputError(f"{deparse(call)} has levels that the fit did not see: {listing(sorted(unseen))}.")
    return factor.with_levels(levels)


def _single(column: Numeric) -> Floats:
    if column.values.ndim != 1:
        raise InputError("poly() and ns() have several columns, so they can only stand as terms of their own.")
    return column.values


def _matrix(values: Floats) -> Numeric:
    count = values.shape[1]
    return Numeric(values[:, 0]) if count == 1 else Numeric(values, tuple(str(k + 1) for k in range(count)))


def _codes(factor: Factor) -> Floats:
    return np.where(factor.values < 0, np.nan, factor.values + 1)


def _logical(truth: Any, *inputs: Floats) -> Logical:
    """Missing wherever an input is."""
    values = truth.astype(np.float64)
    for each in inputs:
        if (missing := np.isnan(each)).any():
            values[np.broadcast_to(missing, values.shape)] = np.nan
    return Logical(values)


def _operate(x: Floats, operator: str, y: Floats) -> Numeric:
    if operator in _ARITHMETIC:
        return Numeric(_ARITHMETIC[operator](x, y))
    # One side decides even where the other is missing: FALSE & NA is FALSE, and TRUE | NA is TRUE.
    decided = (x == 0) | (y == 0) if operator == "&" else (np.abs(x) > 0) | (np.abs(y) > 0)
    return Logical(np.where(decided, operator == "|", np.where(np.isnan(x) | np.isnan(y), np.nan, operator == "&")))


def _among(column: Column, values: list[Any]) -> Logical:
    if isinstance(column, Numeric) and not any(isinstance(value, str) for value in values):
        x = _single(column)
        found = np.isin(x, [value for value in values if value is not None]) | (np.isnan(x) & (None in values))
        return Logical(found.astype(np.float64))
    factor, wanted = as_factor(column), {label(value) for value in values if value is not None}
    return Logical(np.array([*(level in wanted for level in factor.levels), None in values], float)[factor.values])


def _as_numbers(column: Column, call: Call) -> Floats:
    if isinstance(column, Numeric):
        return _single(column)
    if not column.text:
        return _codes(column)
    parsed = np.array([*map(parse_number, column.levels), np.nan])
    if bad := [level for level, value in zip(column.levels, parsed, strict=False) if np.isnan(value)]:
        warn(f"{deparse(call)} cannot read {listing(bad, 4)}, so those rows count as missing.")
    return parsed[column.values]
