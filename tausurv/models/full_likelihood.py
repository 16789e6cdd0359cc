"""The likelihood of log T = xβ + offset + σW, under any censoring and with delayed entry."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.core.linalg import independent_columns, inverse
from tausurv.core.products import TILE, Products, add_products, empty_lines
from tausurv.data.design import Lines
from tausurv.data.surv import EXACT, INTERVAL, LEFT, RIGHT, Outcome
from tausurv.models.derivative_table import MM, MQ, QQ, SQ, SS, VALUE, M, Q, S, chain, height, interval_table
from tausurv.models.families import Family
from tausurv.models.newton import Point

ENTRY = 4
"""Beside the four kinds of censoring: the term −log S(start) of a row that entered late."""

_BLOCK = 64 * TILE  # terms whose derivatives and covariates stay in the cache together
_SAMPLE = 1000
_RUN = 16


@dataclass(frozen=True, eq=False)
class FullLikelihood:
    """A function of θ = (intercept, β, log σ, Q), on covariates less their `centres`. Q is there if the family has it.

    It is the density of the times themselves, not of their logarithms, so that families can be compared. Its terms are
    sorted by kind, and their times are logarithms, less the offset.
    """

    family: Family
    spans: dict[int, slice]
    """The terms of each kind that occurs."""
    rows: Ints
    x: Floats
    """A line for each column of the model, the first being ones. It may have spare room at its end."""
    y: Floats
    upper: Floats | None
    weights: Floats | None
    centres: Floats
    reach: Floats
    """How far each column strays from its centre."""
    n: int
    weight: float
    jacobian: float
    """−Σ w log t over the exact times."""

    def __call__(self, theta: Floats) -> Point:
        p, shaped = len(self.centres), self.family.has_shape
        with_x, plain = Products(p, 2 + shaped), Products(1, height(self.family) - 1)
        for _, block, table in self.derivatives(theta):
            if self.weights is not None:
                table *= self.weights[block]
            add_products(self.x, block.start, table.shape[1], table[MM:], with_x.parts)
            add_products(self.x[:1], block.start, table.shape[1], table, plain.parts)
        sums, total = with_x.sums(), plain.sums()[:, 0]
        precision, exact = np.exp(-theta[p]), self.weight_of(EXACT)
        score, hessian = np.empty(len(theta)), np.empty((len(theta), len(theta)))
        score[:p], score[p] = precision * sums[p], total[S] - exact
        hessian[:p, :p], hessian[p:, :p], hessian[p, p] = precision**2 * sums[:p], precision * sums[p + 1 :], total[SS]
        if shaped:
            score[-1], hessian[-1, p:], hessian[p, -1] = total[Q], total[[SQ, QQ]], total[SQ]
        hessian[:p, p:] = hessian[p:, :p].T
        return Point(float(total[VALUE] - exact * theta[p] + self.jacobian), score, -hessian)

    def weight_of(self, kind: int) -> float:
        span = self.spans.get(kind, slice(0, 0))
        return float(span.stop - span.start if self.weights is None else self.weights[span].sum())

    def standardized(self, theta: Floats, block: slice, times: Floats) -> Floats:
        """z = (y − η) / σ for some terms, with `y` or `upper` as the times."""
        z = np.empty(block.stop - block.start)
        _standardize(self.x, block.start, times, theta, z)
        return z

    def derivatives(self, theta: Floats) -> Iterator[tuple[int, slice, Floats]]:
        """Blocks of one kind with their unweighted tables of derivatives, but for the term −log σ of an exact time."""
        family = self.family.with_shape(theta[-1])
        functions = {EXACT: family.density, RIGHT: family.upper, LEFT: family.lower, ENTRY: family.upper}
        for kind, span in self.spans.items():
            for block in _blocks(span):
                z = self.standardized(theta, block, self.y)
                if kind == INTERVAL and self.upper is not None:
                    table = interval_table(family, z, self.standardized(theta, block, self.upper))
                else:
                    table = chain(functions[kind](z), z)
                yield kind, block, -table if kind == ENTRY else table

    def by_row(self, theta: Floats) -> Floats:
        """The whole unweighted table, in the data's order."""
        whole = np.zeros((height(self.family), self.n))
        for kind, block, table in self.derivatives(theta):
            if kind == EXACT:
                table[VALUE] -= theta[len(self.centres)]
                table[S] -= 1
            whole[:, self.rows[block]] += table
        return whole

    def scores(self, theta: Floats, *, weighted: bool = True) -> Floats:
        """Each row's share of the score, in the data's order."""
        p, scores = len(self.centres), np.zeros((self.n, len(theta)))
        for kind, block, table in self.derivatives(theta):
            table[S] -= kind == EXACT
            table[M] *= np.exp(-theta[p])
            if weighted and self.weights is not None:
                table *= self.weights[block]
            _add_scores(self.x, block.start, self.rows, table, scores)
        return scores

    def matrix(self) -> Floats:
        """The centred model matrix, with its column of ones, in the data's order."""
        x = np.empty((self.n, len(self.centres)))
        x[self.rows[: self.n]] = self.x[:, : self.n].T
        return x

    def first_columns(self, count: int) -> FullLikelihood:
        return replace(self, x=self.x[:count], centres=self.centres[:count], reach=self.reach[:count])

    def thinned(self, step: int) -> FullLikelihood:
        """The likelihood of every `step`-th run of rows, but for a constant. Runs are quicker to read than rows."""
        kept = np.flatnonzero(np.tile(np.arange(step * _RUN) < _RUN, self.n // (step * _RUN) + 1).take(self.rows))
        rows, n = self.rows[kept], int(kept.searchsorted(self.n))
        spans = {kind: slice(*kept.searchsorted([s.start, s.stop]).tolist()) for kind, s in self.spans.items()}
        x = empty_lines(len(self.x), len(kept))
        self.x.take(np.resize(kept, x.shape[1]), 1, x, "clip")
        upper, weights = (None if values is None else values[kept] for values in (self.upper, self.weights))
        return replace(
            self,
            spans={kind: span for kind, span in spans.items() if span.start < span.stop},
            rows=rows - rows // (step * _RUN) * (step - 1) * _RUN,
            x=x,
            y=self.y[kept],
            upper=upper,
            weights=weights,
            n=n,
            weight=self.weight / step,
        )

    def squares(self, beta: Floats, span: slice) -> Floats:
        """Σ w v vᵀ over some terms, where v is x and then the residual. An interval stands at its middle."""
        p, y = len(self.centres), self.y if self.upper is None else (self.y + self.upper) / 2
        products, squares = Products(p, 1), np.zeros((p + 1, p + 1))
        for block in _blocks(span):
            residual = self.standardized(np.append(beta, 0), block, y)
            weights = np.ones((2, len(residual))) if self.weights is None else np.tile(self.weights[block], (2, 1))
            weights[1] *= residual
            add_products(self.x, block.start, len(residual), weights, products.parts)
            squares[p, p] += (weights[1] * residual).sum()
        squares[:, :p] = products.sums()
        squares[:p, p] = squares[p, :p]
        return squares

    def least_squares(self, intercept: bool) -> tuple[Floats, float, Bools]:
        """A start that ignores censoring: coefficients, the residuals' spread, and which columns are not aliased."""
        p, exits = len(self.centres), slice(0, self.n)
        free, first, beta = np.zeros(p, bool), int(not intercept), np.zeros(p)
        with np.errstate(all="ignore"):
            squares = self.squares(beta, exits)
        if not np.isfinite(squares).all():
            raise InputError("The likelihood overflows. Rescale the covariates or the weights.")
        free[first:] = independent_columns(squares[first:p, first:p])
        beta[free] = inverse(squares[:p, :p][np.ix_(free, free)]) @ squares[p, :p][free]
        return beta, float(np.sqrt(self.squares(beta, exits)[p, p] / squares[0, 0])), free


def _blocks(span: slice) -> Iterator[slice]:
    """All but the first start on a cache line."""
    for begin in range(span.start - span.start % _BLOCK, span.stop, _BLOCK):
        yield slice(max(begin, span.start), min(begin + _BLOCK, span.stop))


def likelihood_of(
    family: Family, outcome: Outcome, lines: Lines, offset: Floats | None, weights: Floats | None, *, centred: bool
) -> FullLikelihood:
    """Sort the terms by kind. Centring at the events keeps the intercept finite when another coefficient is not."""
    n, kinds = len(outcome.time), (EXACT, RIGHT) if outcome.upper is None else (EXACT, INTERVAL, LEFT, RIGHT)
    members = {kind: np.flatnonzero(outcome.status == kind) for kind in kinds}
    if outcome.start is not None:
        members[ENTRY] = np.flatnonzero(outcome.start > 0)
    rows, ends = np.concatenate(list(members.values())), np.cumsum([len(each) for each in members.values()]).tolist()
    spans = {kind: slice(end - len(each), end) for (kind, each), end in zip(members.items(), ends, strict=True)}
    spans = {kind: span for kind, span in spans.items() if span.start < span.stop}

    x, centres, reach = empty_lines(lines.p + 1, len(rows)), np.zeros(lines.p + 1), np.zeros(lines.p + 1)
    if centred:
        sample = lines[rows[next(iter(spans.values()))][:_SAMPLE]]
        centres[1:] = sample[:, 0] + (sample - sample[:, :1]).mean(axis=1)  # so that a constant column becomes 0
    x[0], x[:, len(rows) :], reach[0] = 1, 0, 1
    for part, column, block in lines.blocks(by_term=True):
        for span in spans.values():
            _gather(block, part.start, column + 1, rows, span.start, span.stop, centres, x, reach.view(np.int64))

    y, upper = outcome.time.take(rows), None
    if outcome.start is not None:
        y[n:] = outcome.start[rows[n:]]
    np.log(y, out=y)
    if outcome.upper is not None:
        upper, span = y.copy(), spans.get(INTERVAL, slice(0))
        upper[span] = np.log(outcome.upper[rows[span]])
    total, exact = n if weights is None else float(weights.sum()), spans.get(EXACT, slice(0))
    weights = None if weights is None else weights.take(rows)
    jacobian = -float((y[exact] if weights is None else weights[exact] * y[exact]).sum())
    if offset is not None:
        y, upper = y - offset[rows], None if upper is None else upper - offset[rows]
    return FullLikelihood(family, spans, rows, x, y, upper, weights, centres, reach, n, total, jacobian)


@kernel
def _gather(
    block: Floats, first: int, column: int, rows: Ints, begin: int, end: int, centres: Floats, x: Floats, reach: Ints
) -> None:
    """Centre those of some terms whose rows are in a block, which starts at the row `first` and at `column`.

    Positive doubles are ordered as their bits are, and a maximum of integers is vectorized.
    """
    low = begin + np.searchsorted(rows[begin:end], first)
    high = begin + np.searchsorted(rows[begin:end], first + block.shape[1])
    for tile in range(low, high, TILE):
        size, start = min(TILE, high - tile), np.uint32(tile)
        for k in range(len(block)):
            j = np.uint32(column + k)
            most, centre = reach[j], centres[j]
            for i in range(size):
                x[j, start + i] = value = block[k, np.uint32(rows[start + i] - first)] - centre
                most = max(most, np.float64(abs(value)).view(np.int64))
            reach[j] = most


@kernel
def _standardize(x: Floats, first: int, times: Floats, theta: Floats, z: Floats) -> None:
    p, start = len(x), np.uint32(first)
    for i in range(len(z)):
        z[i] = times[start + i] - theta[0]
    for j in range(1, p, 2):
        k = min(j + 1, p - 1)
        slope, next_slope = theta[j], theta[k] * (k > j)
        for i in range(len(z)):
            z[i] -= slope * x[j, start + i] + next_slope * x[k, start + i]
    precision = np.exp(-theta[p])
    for i in range(len(z)):
        z[i] *= precision


@kernel
def _add_scores(x: Floats, first: int, rows: Ints, table: Floats, scores: Floats) -> None:
    p = len(x)
    for i in range(table.shape[1]):
        row = rows[first + i]
        for j in range(p):
            scores[row, j] += x[j, first + i] * table[M, i]
        scores[row, p] += table[S, i]
        if len(table) > MQ:
            scores[row, p + 1] += table[Q, i]
