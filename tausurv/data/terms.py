"""The algebra of a formula's right side: which terms `a*b`, `a/b`, `(a + b)^2` and `- a` stand for."""

import functools
from dataclasses import dataclass

from tausurv.core.errors import InputError
from tausurv.data.syntax import Call, Chain, Constant, Formula, Name, Node, Unary, deparse, names

MAX_TERMS = 5_000

_Term = frozenset[str]


@dataclass(frozen=True)
class Terms:
    """A model's terms in R's order. A term is a tuple of labels, and `variables` has the expression of each label."""

    variables: dict[str, Node]
    terms: tuple[tuple[str, ...], ...]
    intercept: bool = True

    def special(self, function: str) -> list[str]:
        """The labels of the `strata`, `cluster` or `offset` terms."""
        return [term[0] for term in self.terms if len(term) == 1 and self.function(term[0]) == function]

    def without(self, function: str) -> Terms:
        """Without the terms of a special function, or any variable that no other term uses."""
        terms = tuple(term for term in self.terms if term[0] not in self.special(function))
        used = {label for term in terms for label in term}
        return Terms({label: node for label, node in self.variables.items() if label in used}, terms, self.intercept)

    def function(self, label: str) -> str:
        node = self.variables[label]
        return node.function if isinstance(node, Call) else ""

    @property
    def covariates(self) -> list[tuple[str, ...]]:
        """The terms that get coefficients, or that form groups."""
        return [t for t in self.terms if len(t) > 1 or self.function(t[0]) not in ("strata", "cluster", "offset")]


@functools.lru_cache(maxsize=256)
def expand(formula: Formula, columns: tuple[str, ...]) -> Terms:
    """Expand the right side. A dot stands for those of `columns` that the response does not use."""
    response = names(formula.response)
    algebra = _Algebra([name for name in columns if name not in response])
    found = sorted(algebra.terms(formula.predictors), key=len)
    place = {label: i for i, label in enumerate(algebra.variables)}
    terms = Terms(algebra.variables, tuple(tuple(sorted(t, key=place.__getitem__)) for t in found), algebra.intercept)
    for term in terms.terms:
        if len(term) > 1 and any(terms.function(label) in ("cluster", "offset") for label in term):
            raise InputError(f"cluster() and offset() cannot be part of an interaction: {':'.join(term)}.")
    return terms


class _Algebra:
    def __init__(self, dot: list[str]) -> None:
        self.dot, self.intercept, self.removing = dot, True, False
        self.variables: dict[str, Node] = {}

    def terms(self, node: Node) -> list[_Term]:
        match node:
            case Constant(value, kind) if kind is float and value in (0, 1):
                self.intercept = (value == 1) != self.removing
                return []
            case Constant():
                raise InputError(f"{deparse(node)} is not a term. Put arithmetic inside I(), and names in `backticks`.")
            case Name("."):
                return [self.variable(Name(name)) for name in self.dot]
            case Call("(", (inner,), _) | Unary("+", inner):
                return self.terms(inner)
            case Unary("-", inner):
                return self.combine([], "-", inner)
            case Chain(operands, operators) if operators[0] in ("+", "-", "*", "/", ":", "%in%", "^"):
                terms = self.terms(operands[0])
                for operator, operand in zip(operators, operands[1:], strict=True):
                    terms = self.combine(terms, operator, operand)
                return terms
        return [self.variable(node)]

    def variable(self, node: Node) -> _Term:
        self.variables.setdefault(label := deparse(node), node)
        return frozenset([label])

    def combine(self, left: list[_Term], operator: str, node: Node) -> list[_Term]:
        if operator == "^":
            return _power(left, node)
        self.removing ^= operator == "-"
        right = self.terms(node)
        self.removing ^= operator == "-"
        match operator:
            case "+":
                terms = left + right
            case "-":
                terms = [term for term in left if term not in right]
            case ":":
                terms = _product(left, right)
            case "*":
                terms = left + right + _product(left, right) if left else []
            case "/":
                terms = left + _product([_Term().union(*left)], right) if left else []
            case _:
                terms = _product(left, [_Term().union(*right)])
        return _distinct(terms)


def _power(base: list[_Term], node: Node) -> list[_Term]:
    if not (isinstance(node, Constant) and isinstance(node.value, float) and node.value in range(2, 100)):
        raise InputError(f"The power in a formula must be a whole number from 2, not {deparse(node)}. Use I(x^p).")
    terms = base
    for _ in range(min(int(node.value), len(base)) - 1):
        terms = _product(base, terms)
    return terms


def _product(left: list[_Term], right: list[_Term]) -> list[_Term]:
    _limit(len(left) * len(right) // 20)
    return _distinct([a | b for a in left for b in right])


def _distinct(terms: list[_Term]) -> list[_Term]:
    terms = list(dict.fromkeys(terms))
    _limit(len(terms))
    return terms


def _limit(count: int) -> None:
    if count > MAX_TERMS:
        raise InputError(f"The formula expands to more than the limit of {MAX_TERMS:,} terms.")
