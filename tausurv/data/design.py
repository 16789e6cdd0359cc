"""The model matrix, with R's coding, order and names of columns."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Indices, Ints
from tausurv.core.errors import InputError, listing
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import AHEAD, prefetch_row
from tausurv.data.columns import Column, Factor, Logical, Numeric, logical_factor, read_only, refuse_numbers_as_text
from tausurv.data.terms import Terms

MAX_COLUMNS = 2_000
MAX_CELLS = 10**9
_BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class Design:
    """How variables become columns. A fit keeps it, so that new data is coded the same way.

    `terms` holds, for each variable of each term, the reference level, which gets no column, or None for a number
    and where the term needs every level. `assign` is the index of each column's term. There is no intercept column.
    """

    terms: tuple[dict[str, int | None], ...]
    levels: dict[str, tuple[str, ...]]
    names: tuple[str, ...]
    assign: tuple[int, ...]

    @property
    def term_labels(self) -> list[str]:
        return [":".join(term) for term in self.terms]

    @property
    def notes(self) -> tuple[str, ...]:
        found = {label: level for term in self.terms for label, level in term.items() if level is not None}
        return tuple(f"The reference level of {label} is {self.levels[label][k]}." for label, k in found.items())

    def lines(self, variables: Mapping[str, Column], n: int) -> Lines:
        return Lines(self, {label: self._conform(label, variables[label]) for term in self.terms for label in term}, n)

    def matrix(self, variables: Mapping[str, Column], n: int, order: Ints | None = None) -> Floats:
        """A new row-major matrix, whose row i is the data's row `order[i]`."""
        matrix, place = np.empty((n, len(self.names))), np.arange(n, dtype=np.uint32)
        if order is not None:
            place[order] = place.copy()
        for rows, _, block in self.lines(variables, n).blocks(by_term=False):
            _scatter(block, place[rows], matrix)
        return matrix

    def _conform(self, label: str, column: Column) -> Column:
        if label not in self.levels:
            if isinstance(column, Factor):
                raise InputError(
                    f"{label} was numeric in the fit, but here it holds text: {listing(column.levels, 4)}."
                )
            return column
        column = logical_factor(column) if isinstance(column, Logical) else column
        if not isinstance(column, Factor):
            raise InputError(
                f"{label} had the levels {listing(self.levels[label])} in the fit, but here it is numeric."
            )
        if column.levels == self.levels[label]:
            return column
        if unseen := [level for level in column.used().levels if level not in self.levels[label]]:
            raise InputError(f"{label} has levels that the fit did not see: {listing(unseen)}.")
        return column.with_levels(self.levels[label])


@dataclass(frozen=True, eq=False)
class Lines:
    """The model matrix with a line for each column, built a few rows at a time. A block may be the user's own array."""

    design: Design
    columns: dict[str, Column]
    n: int

    @property
    def p(self) -> int:
        return len(self.design.names)

    def __getitem__(self, rows: slice | Ints) -> Floats:
        return self._terms(self.design.terms, rows)

    def blocks(self, *, by_term: bool) -> Iterator[tuple[slice, int, Floats]]:
        """Blocks that fit in the cache, each with its rows and its first column. By term, a number needs no copy."""
        design, first = self.design, 0
        parts = [(design.terms[k : k + 1], design.assign.count(k)) for k in range(len(design.terms) * by_term)]
        for terms, width in parts or [(design.terms, self.p)]:
            step = max(_BLOCK_CELLS // max(width, 1), 1032)  # no power of 2, so that lines do not collide in the cache
            for begin in range(0, self.n if width else 0, step):
                block = self._terms(terms, rows := slice(begin, begin + step))
                yield rows, first, read_only(block.T).T if block.flags.f_contiguous else read_only(block)
            first += width

    def _terms(self, terms: tuple[dict[str, int | None], ...], rows: slice | Ints) -> Floats:
        blocks = [self._term(term, rows) for term in terms]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks or [np.empty((0, 1))])

    def _term(self, term: dict[str, int | None], rows: slice | Ints) -> Floats:
        """The first variable varies fastest."""
        parts = []
        for label, reference in term.items():
            values = self.columns[label].values[rows]
            if label in self.design.levels:
                codes = [code for code in range(len(self.design.levels[label])) if code != reference]
                values = (np.array(codes) == values[:, None]) * 1.0
            parts.append(values[None] if values.ndim == 1 else values.T)
        block = parts[0]
        for part in parts[1:]:
            block = (part[:, None] * block).reshape(-1, block.shape[1])
        return block  # type: ignore[return-value]


def design(
    terms: Terms, variables: Mapping[str, Column], n: int, *, intercept: bool = True, reference: str = "first"
) -> Design:
    """Code the covariates as R does in a model with, or without, an intercept."""
    coded: list[dict[str, int | None]] = []
    levels: dict[str, tuple[str, ...]] = {}
    suffixes: list[list[tuple[str, ...]]] = []
    covariates = set(terms.covariates)
    for position, term in enumerate(terms.terms):
        if term not in covariates:
            continue
        coded.append(dict.fromkeys(term))
        suffixes.append([])
        for label in term:
            column = variables[label]
            if isinstance(column, Numeric) and not isinstance(column, Logical):
                suffixes[-1].append(column.suffixes)
                continue
            levels[label] = _levels(label, column)
            # A factor needs all its levels unless the term without it is already in the model.
            rest = set(term) - {label}
            implied = any(rest <= set(earlier) for earlier in terms.terms[:position]) if rest else intercept
            intercept |= not rest
            coded[-1][label] = None if not implied else 0 if reference == "first" else len(levels[label]) - 1
            suffixes[-1].append(tuple(level for k, level in enumerate(levels[label]) if k != coded[-1][label]))
    widths = [math.prod(map(len, each)) for each in suffixes]
    if sum(widths) > MAX_COLUMNS or sum(widths) * n > MAX_CELLS:
        raise InputError(
            f"The model would have {sum(widths):,} columns on {n:,} rows, {max(widths):,} of them from "
            f"{':'.join(coded[widths.index(max(widths))]) or 'the matrix'}. The limits are {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Is an identifier used as a factor?"
        )
    names = [
        ":".join(label + suffix for label, suffix in zip(labels, reversed(combination), strict=True))
        for labels, each in zip(coded, suffixes, strict=True)
        for combination in itertools.product(*reversed(each))
    ]
    return Design(tuple(coded), levels, tuple(names), tuple(i for i, width in enumerate(widths) for _ in range(width)))


def _levels(label: str, column: Factor | Logical) -> tuple[str, ...]:
    if isinstance(column, Logical):
        return ("FALSE", "TRUE")
    refuse_numbers_as_text(column, label)
    if len(column.levels) < 2:
        raise InputError(f"{label} has only the level {listing(column.levels)}, so it has no effect. Leave it out.")
    return column.levels


@kernel
def _scatter(block: Floats, place: Indices, matrix: Floats) -> None:
    for i in range(len(place)):
        prefetch_row(matrix, place[min(i + AHEAD, len(place) - 1)])
        for j in range(matrix.shape[1]):
            matrix[place[i], j] = block[j, i]
