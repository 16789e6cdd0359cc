"""The likelihood of log T = xβ + offset + σW, under any censoring and with delayed entry."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.core.linalg import RUN, add_products, independent_columns, inverse
from tausurv.data.surv import EXACT, INTERVAL, LEFT, RIGHT, Outcome
from tausurv.models.families import Family, Jet
from tausurv.models.newton import Point

ENTRY = 4
"""Beside the four kinds of censoring: the term −log S(start) of a row that entered late."""

# The lines of a table of derivatives. M is the linear predictor in units of σ, S is log σ and Q is the shape.
VALUE, M, S, MM, MS, SS, Q, MQ, SQ, QQ = range(10)
_PAIRS = {MM: (M, M), MS: (M, S), SS: (S, S), MQ: (M, Q), SQ: (S, Q), QQ: (Q, Q)}
_BLOCK = 4 * RUN  # rows whose derivatives and covariates stay in the cache together


@dataclass(frozen=True, eq=False)
class Block:
    """Some terms of one kind. Times are logarithms, less the offset."""

    kind: int
    rows: Ints
    x: Floats
    """A line for each column of the model, the first being ones."""
    y: Floats
    upper: Floats | None
    weight: Floats | None

    def standardized(self, theta: Floats) -> tuple[Floats, Floats | None]:
        linear, precision = theta[: len(self.x)] @ self.x, np.exp(-theta[len(self.x)])
        return (self.y - linear) * precision, None if self.upper is None else (self.upper - linear) * precision

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight


@dataclass(frozen=True, eq=False)
class FullLikelihood:
    """A function of θ = (intercept, β, log σ, Q), on covariates less their `centres`. Q is there if the family has it.

    It is the density of the times themselves, not of their logarithms, so that families can be compared.
    """

    family: Family
    blocks: tuple[Block, ...]
    centres: Floats
    reach: Floats
    """How far each column strays from its centre."""
    n: int
    weight: float
    exact_weight: float
    jacobian: float
    """−Σ w log t over the exact times."""

    def __call__(self, theta: Floats) -> Point:
        p, shaped = len(self.centres), self.family.has_shape
        lines = np.array([M, MS, MQ] if shaped else [M, MS])
        sums, total = np.zeros((p + len(lines), p)), np.zeros(QQ + 1 if shaped else Q)
        for block, table in self.derivatives(theta):
            _add_block(block.x, block.weighted(table), lines, sums, total)
        precision = np.exp(-theta[p])
        score, hessian = np.empty(len(theta)), np.empty((len(theta), len(theta)))
        score[:p], score[p] = precision * sums[p], total[S] - self.exact_weight
        hessian[:p, :p], hessian[p:, :p], hessian[p, p] = precision**2 * sums[:p], precision * sums[p + 1 :], total[SS]
        if shaped:
            score[-1], hessian[-1, p:] = total[Q], total[[SQ, QQ]]
        information = -np.tril(hessian) - np.tril(hessian, -1).T
        return Point(float(total[VALUE] - self.exact_weight * theta[p] + self.jacobian), score, information)

    def derivatives(self, theta: Floats) -> Iterator[tuple[Block, Floats]]:
        """Each block with its unweighted table of derivatives, but for the term −log σ of an exact time."""
        family = self.family.with_shape(theta[-1])
        functions = {EXACT: family.density, RIGHT: family.upper, LEFT: family.lower, ENTRY: family.upper}
        for block in self.blocks:
            z, upper = block.standardized(theta)
            table = _chain(functions[block.kind](z), z) if upper is None else interval_table(family, z, upper)
            yield block, -table if block.kind == ENTRY else table

    def by_row(self, theta: Floats) -> Floats:
        """The whole unweighted table, in the data's order."""
        whole = np.zeros((QQ + 1 if self.family.has_shape else Q, self.n))
        for block, table in self.derivatives(theta):
            if block.kind == EXACT:
                table[VALUE] -= theta[len(self.centres)]
                table[S] -= 1
            whole[:, block.rows] += table
        return whole

    def scores(self, theta: Floats, *, weighted: bool = True) -> Floats:
        """Each row's share of the score, in the data's order."""
        p, scores = len(self.centres), np.zeros((self.n, len(theta)))
        for block, table in self.derivatives(theta):
            table[S] -= block.kind == EXACT
            part = np.vstack([block.x * (table[M] * np.exp(-theta[p])), table[[S, Q][: len(theta) - p]]])
            scores[block.rows] += (block.weighted(part) if weighted else part).T
        return scores

    def matrix(self) -> Floats:
        """The centred model matrix, with its column of ones, in the data's order."""
        x = np.empty((self.n, len(self.centres)))
        for block in self.blocks:
            x[block.rows] = block.x.T
        return x

    def first_columns(self, count: int) -> "FullLikelihood":
        blocks = tuple(replace(block, x=block.x[:count]) for block in self.blocks)
        return replace(self, blocks=blocks, centres=self.centres[:count], reach=self.reach[:count])

    def thinned(self, step: int) -> "FullLikelihood":
        """The likelihood of every `step`-th row, but for a constant."""
        blocks = []
        for kind, group in itertools.groupby(self.blocks, lambda block: block.kind):
            chosen = [(block, np.flatnonzero(block.rows % step == 0)) for block in group]
            parts: dict[str, Any] = dict.fromkeys(("rows", "x", "y", "upper", "weight"))
            for name in parts:
                if getattr(chosen[0][0], name) is not None:
                    parts[name] = np.concatenate([getattr(block, name).take(i, -1) for block, i in chosen], axis=-1)
            parts["rows"] //= step
            blocks += [Block(kind, **parts)] * bool(len(parts["rows"]))
        exact = sum(block.weighted(np.ones(len(block.y))).sum() for block in blocks if block.kind == EXACT)
        return replace(self, blocks=tuple(blocks), n=self.n // step, weight=self.weight / step, exact_weight=exact)

    def least_squares(self, intercept: bool) -> tuple[Floats, float, Bools]:
        """A start that ignores censoring: coefficients, the residuals' spread, and which columns are not aliased."""
        p, blocks = len(self.centres), [block for block in self.blocks if block.kind != ENTRY]
        square, cross = np.zeros((p, p)), np.zeros(p)
        middles = [block.y if block.upper is None else (block.y + block.upper) / 2 for block in blocks]
        for block, y in zip(blocks, middles, strict=True):
            with np.errstate(all="ignore"):
                weighted = block.weighted(block.x)
                square += weighted @ block.x.T
                cross += weighted @ y
        if not np.isfinite(square).all():
            raise InputError("The likelihood overflows. Rescale the covariates or the weights.")
        free, first, beta = np.zeros(p, bool), int(not intercept), np.zeros(p)
        free[first:] = independent_columns(square[first:, first:])
        beta[free] = inverse(square[np.ix_(free, free)]) @ cross[free]
        squares = sum(b.weighted((y - beta @ b.x) ** 2).sum() for b, y in zip(blocks, middles, strict=True))
        return beta, float(np.sqrt(squares / square[0, 0])), free


def likelihood_of(
    family: Family, outcome: Outcome, x: Floats, offset: Floats | None, weights: Floats | None, *, centred: bool
) -> FullLikelihood:
    """Group the rows by kind. Centring at the events keeps the intercept finite when another coefficient is not."""
    terms = {kind: np.flatnonzero(outcome.status == kind) for kind in (EXACT, INTERVAL, LEFT, RIGHT)}
    if outcome.start is not None:
        terms[ENTRY] = np.flatnonzero(outcome.start > 0)
    centres, reach = np.zeros(x.shape[1] + 1), np.zeros(x.shape[1] + 1)
    if centred:
        sample = x[next(rows for rows in terms.values() if len(rows))[:_BLOCK]]
        centres[1:] = sample[0] + (sample - sample[0]).mean(axis=0)  # so that a constant column becomes exactly 0
    blocks, exact_weight, jacobian = [], 0.0, 0.0
    for kind, members in terms.items():
        times = outcome.start if kind == ENTRY and outcome.start is not None else outcome.time
        store = np.empty(len(members) * len(centres))
        for begin in range(0, len(members), _BLOCK):
            rows = members[begin : begin + _BLOCK]
            lines = store[begin * len(centres) :][: len(rows) * len(centres)].reshape(len(centres), len(rows))
            _gather(x, rows, centres, lines, reach)
            y, weight = np.log(times[rows]), None if weights is None else weights[rows]
            upper = np.log(outcome.upper[rows]) if kind == INTERVAL and outcome.upper is not None else None
            if kind == EXACT:
                exact_weight += len(rows) if weight is None else weight.sum()
                jacobian -= float(y.sum() if weight is None else weight @ y)
            if offset is not None:
                y, upper = y - offset[rows], None if upper is None else upper - offset[rows]
            blocks.append(Block(kind, rows, lines, y, upper, weight))
    reach[0] = 1
    total = len(x) if weights is None else float(weights.sum())
    return FullLikelihood(family, tuple(blocks), centres, reach, len(x), total, exact_weight, jacobian)


@kernel
def _add_block(x: Floats, table: Floats, lines: Ints, sums: Floats, total: Floats) -> None:
    """`sums` gets Σ MM x xᵀ and then Σ x times each of the table's `lines`, and `total` the sum of every line."""
    add_products(x, table[MM], sums[: len(x)])
    for k in range(len(lines)):
        for a in range(len(x)):
            sums[len(x) + k, a] += np.dot(table[lines[k]], x[a])
    for line in range(len(table)):
        total[line] += np.dot(table[line], x[0])


@kernel
def _gather(x: Floats, rows: Ints, centres: Floats, lines: Floats, reach: Floats) -> None:
    lines[0] = 1
    for begin in range(0, len(rows), 64):
        for j in range(1, len(centres)):
            most = reach[j]
            for i in range(begin, min(begin + 64, len(rows))):
                value = x[rows[i], j - 1] - centres[j]
                lines[j, i], most = value, max(most, abs(value))
            reach[j] = most


def _chain(jet: Jet, z: Floats) -> Floats:
    """The table of derivatives of a function of z = (y − η) / σ."""
    table = np.empty((Q if jet.q is None else QQ + 1, len(z)))
    _chain_rule(jet.value, jet.z, jet.zz, z, table)
    if jet.q is not None:
        table[Q], table[MQ], table[SQ], table[QQ] = jet.q, -jet.zq, -z * jet.zq, jet.qq
    return table


@kernel
def _chain_rule(value: Floats, first: Floats, second: Floats, z: Floats, table: Floats) -> None:
    for i in range(len(z)):
        mixed = first[i] + z[i] * second[i]
        table[VALUE, i], table[M, i], table[S, i] = value[i], -first[i], -z[i] * first[i]
        table[MM, i], table[MS, i], table[SS, i] = second[i], mixed, z[i] * mixed


def interval_table(family: Family, low: Floats, high: Floats) -> Floats:
    """The table of log P(low < W ≤ high), as a difference of the two tail areas on the side that cancels least."""
    table = np.empty((QQ + 1 if family.has_shape else Q, len(low)))
    right = low + high > 0
    for side, tail, near, far in ((right, family.upper, low, high), (~right, family.lower, high, low)):
        with np.errstate(all="ignore"):
            larger, smaller = (_chain(tail(end[side]), end[side]) for end in (near, far))
            gap = larger - smaller
            odds = 1 / np.expm1(gap[VALUE])
            gap[1:, odds == 0] = 0
            result = larger + odds * gap
            result[VALUE] = larger[VALUE] - np.log1p(odds)
            for line, (a, b) in _PAIRS.items():
                if line < len(table):
                    result[line] -= odds * (1 + odds) * gap[a] * gap[b]
        table[:, side] = result
    return table
