"""R's formula language: text to a tree, and a tree back to text.

A formula may come from someone else's plan, so it is never evaluated as Python. Only the listed functions parse.
"""

import functools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from tausurv.core.errors import InputError, suggestion
from tausurv.data.collation import number_label

MAX_LENGTH = 50_000
MAX_DEPTH = 50

FUNCTIONS = frozenset(
    {
        *("Surv", "strata", "cluster", "offset", "I", "c"),
        *("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "floor", "ceiling", "pmin", "pmax"),
        *("ifelse", "is.na", "as.numeric", "as.integer", "factor", "as.factor", "relevel", "cut"),
        *("poly", "ns", "scale"),
    }
)
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_BINARY = {"|": 1, "&": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6, "%in%": 7, ":": 8, "^": 10}
_UNARY = {"!": 3, "-": 9, "+": 9}
_CONSTANTS: dict[str, float | bool | None] = {"TRUE": True, "FALSE": False, "NA": None, "Inf": float("inf")}
_RESERVED = {*_CONSTANTS, "NULL", "NaN", "if", "else", "repeat", "while", "function", "for", "in", "next", "break"}
_RESERVED |= {"NA_integer_", "NA_real_", "NA_character_", "NA_complex_"}
_NAME = r"(?:[^\W\d_]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)|(?P<name>{_NAME})
    |`(?P<quoted>(?:[^`\\\0]|\\[`\\])+)`|(?P<text>"(?:[^"\\\0]|\\["'\\])*"|'(?:[^'\\\0]|\\["'\\])*')
    |(?P<symbol>%in%|[=!<>]=|<(?!-)|[-+*/^:~|&!>=(),]))""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Constant:
    value: float | bool | str | None
    kind: type  # so that TRUE and 1 differ


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A function call, or a bracket, whose function is "(". A positional argument's keyword is ""."""

    function: str
    arguments: tuple[Node, ...]
    keywords: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Unary:
    operator: str
    operand: Node


@dataclass(frozen=True)
class Chain:
    """Operands joined, left to right, by operators of one precedence. It is flat, so a long sum needs no recursion."""

    operands: tuple[Node, ...]
    operators: tuple[str, ...]


Node = Constant | Name | Call | Unary | Chain


@dataclass(frozen=True)
class Formula:
    response: Node
    predictors: Node


@functools.lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    parser = _Parser(text)
    response = parser.expression()
    parser.expect("~", "as in 'Surv(time, status) ~ 1'")
    formula = Formula(response, parser.expression())
    parser.expect("the end")
    return formula


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.expect("the end")
    return node


def deparse(node: Node, number: Callable[[float], str] = number_label) -> str:
    """The tree as R prints it, which is how R names a term. Names and text are quoted, so it is also safe R code."""
    match node:
        case Constant(value):
            if isinstance(value, str):
                return quote(value, '"')
            return "NA" if value is None else str(value).upper() if isinstance(value, bool) else number(value)
        case Name(name):
            return name if re.fullmatch(_NAME, name) and name not in _RESERVED else quote(name, "`")
        case Call(function, arguments, keywords):
            pairs = zip(keywords, arguments, strict=True)
            inside = ", ".join(f"{deparse(Name(key))} = " * bool(key) + deparse(value, number) for key, value in pairs)
            return f"{function.removeprefix('(')}({inside})"
        case Unary(operator, operand):
            return operator + deparse(operand, number)
        case Chain(operands, operators):
            joints = ["", *(operator if operator in ("/", "^", ":") else f" {operator} " for operator in operators)]
            return "".join(joint + deparse(operand, number) for joint, operand in zip(joints, operands, strict=True))


def retyped(*sides: Node) -> str:
    """An expression, or a formula's two sides, as text that parses back to the same doubles."""
    return " ~ ".join(deparse(side, lambda x: repr(x).removesuffix(".0").replace("inf", "Inf")) for side in sides)


def quote(text: str, mark: str) -> str:
    escapes = {"\\": "\\\\", mark: "\\" + mark, "\n": "\\n", "\r": "\\r", "\t": "\\t"}
    return mark + "".join(escapes.get(c) or (c if c >= " " else f"\\{ord(c):03o}") for c in text) + mark


def walk(node: Node) -> Iterator[Node]:
    """The node and everything under it."""
    yield node
    match node:
        case Call(_, children, _) | Chain(children, _):
            for child in children:
                yield from walk(child)
        case Unary(_, operand):
            yield from walk(operand)


def names(node: Node) -> list[str]:
    """The columns that an expression reads."""
    return list(dict.fromkeys(each.name for each in walk(node) if isinstance(each, Name)))


def renamed(node: Node, alias: Mapping[str, str]) -> Node:
    match node:
        case Name(name):
            return Name(alias.get(name, name))
        case Call(_, arguments, _):
            return replace(node, arguments=tuple(renamed(each, alias) for each in arguments))
        case Chain(operands, _):
            return replace(node, operands=tuple(renamed(each, alias) for each in operands))
        case Unary(_, operand):
            return replace(node, operand=renamed(operand, alias))
    return node


class _Parser:
    """Precedence climbing, with R's precedences."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}.")
        self.text, self.end, self.depth = text.rstrip(), 0, 0
        self.advance()

    def advance(self) -> None:
        self.start = self.end
        if self.start == len(self.text):
            self.kind, self.token = "symbol", "the end"
        elif match := _TOKEN.match(self.text, self.start):
            self.kind = str(match.lastgroup)
            self.token, self.end = match[self.kind], match.end()
        else:
            raise self.error("this is not part of the formula language")

    def error(self, problem: str) -> InputError:
        rest = self.text[self.start :].strip()
        return InputError(f"Cannot read {self.text[:200]!r} at {repr(rest[:20]) if rest else 'its end'}: {problem}.")

    def symbol(self) -> str:
        return self.token if self.kind == "symbol" else ""

    def expect(self, symbol: str, hint: str = "") -> None:
        if self.symbol() != symbol:
            hint = "or == to compare" if self.symbol() == "=" else hint
            raise self.error(f"expected {symbol} {hint}".strip())
        self.advance()

    def expression(self, lowest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"it is nested more than {MAX_DEPTH} deep")
        node = self.operand()
        while (level := _BINARY.get(self.symbol(), -1)) >= lowest:
            operands, operators = [node], list[str]()
            while _BINARY.get(operator := self.symbol()) == level:
                if operators and operator in COMPARISONS:
                    raise self.error("comparisons cannot be chained; join them with &")
                self.advance()
                operators.append(operator)
                operands.append(self.expression(level if operator == "^" else level + 1))
            node = Chain(tuple(operands), tuple(operators))
        self.depth -= 1
        return node

    def operand(self) -> Node:
        kind, token = self.kind, self.token
        if kind == "symbol" and token not in (*_UNARY, "("):
            raise self.error("expected a name, a number or a bracket")
        self.advance()
        if kind == "number":
            return Constant(float(token.removesuffix("L")), float)
        if kind in ("text", "quoted"):
            plain = re.sub(r"\\(.)", r"\1", token)
            return Name(plain) if kind == "quoted" else Constant(plain[1:-1], str)
        if kind == "name":
            if self.symbol() == "(":
                return self.call(token)
            return Constant(_CONSTANTS[token], type(_CONSTANTS[token])) if token in _CONSTANTS else Name(token)
        if token in _UNARY:
            return Unary(token, self.expression(_UNARY[token]))
        inner = self.expression()
        self.expect(")")
        return Call("(", (inner,))

    def call(self, function: str) -> Call:
        if function not in FUNCTIONS:
            raise InputError(f"{function}() cannot be used in a formula. {suggestion(function, sorted(FUNCTIONS))}")
        arguments, keywords = [], []
        while True:
            self.advance()
            argument, keyword = self.expression(), ""
            if self.symbol() == "=" and isinstance(argument, Name):
                self.advance()
                keyword, argument = argument.name, self.expression()
            arguments.append(argument)
            keywords.append(keyword)
            if self.symbol() != ",":
                self.expect(")")
                return Call(function, tuple(arguments), tuple(keywords))
