"""Forms in each row of a tall matrix, and sums of its rows. NumPy is slow along such short rows."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import AHEAD, prefetch, prefetch_row
from tausurv.core.products import TILE
from tausurv.data.columns import read_only


def row_products(
    x: Floats, beta: Floats, offset: Floats | None = None, centre: Floats | None = None, out: Floats | None = None
) -> Floats:
    """(x − centre) β + offset. Equal rows get equal bits, which ranking needs and BLAS does not promise."""
    out = np.empty(len(x)) if out is None else out
    _linear(read_only(x), np.array(beta), None if centre is None else np.array(centre), out)
    return out if offset is None else np.add(out, offset, out=out)


def row_variances(x: Floats, covariance: Floats, centre: Floats | None = None) -> Floats:
    """(x − centre) V (x − centre)ᵀ."""
    variance = np.zeros(len(x))
    centre = np.zeros(x.shape[1]) if centre is None else np.array(centre)
    _quadratic(read_only(x), np.array(covariance, order="C"), centre, variance)
    return variance


@kernel
def _linear(x: Floats, beta: Floats, centre: Floats | None, out: Floats) -> None:
    """Four rows at a time, since a loop over few columns costs more than its arithmetic."""
    p, last = len(beta), len(x) - 1
    for first in range(0, len(x), 4):
        for cell in range(0, 4 * p, 8):
            prefetch(x, (first + 2 * AHEAD) * p + cell)
        a, b = np.uint64(first), np.uint64(min(first + 1, last))
        c, d = np.uint64(min(first + 2, last)), np.uint64(min(first + 3, last))
        s = t = u = v = 0.0
        for k in range(p):
            slope, mid = beta[k], 0.0 if centre is None else centre[k]
            s, t = s + (x[a, k] - mid) * slope, t + (x[b, k] - mid) * slope
            u, v = u + (x[c, k] - mid) * slope, v + (x[d, k] - mid) * slope
        out[a], out[b], out[c], out[d] = s, t, u, v


@kernel
def _quadratic(x: Floats, covariance: Floats, centre: Floats, variance: Floats) -> None:
    lines, inner = np.zeros((len(centre), TILE)), np.empty((len(centre), TILE))
    for begin in range(0, len(x) if len(centre) else 0, TILE):
        size, start = min(TILE, len(x) - begin), np.uint32(begin)
        for a in range(len(centre)):
            for i in range(size):
                lines[a, i] = x[start + i, a] - centre[a]
        np.dot(covariance, lines, inner)
        for a in range(len(centre)):
            for i in range(size):
                variance[start + i] += inner[a, i] * lines[a, i]


@kernel
def add_rows(values: Floats, clusters: Ints, sums: Floats) -> None:
    """Add each row of `values` to that of `sums` for its cluster."""
    for i in range(len(values)):
        prefetch_row(sums, clusters[min(i + AHEAD, len(values) - 1)])
        for k in range(values.shape[1]):
            sums[clusters[i], k] += values[i, k]


@kernel
def accumulate_rows(sums: Floats, bounds: Ints) -> None:
    """Running sums of rows, in place, that start afresh at each of the `bounds`."""
    for stratum in range(len(bounds) - 1):
        for j in range(bounds[stratum] + 1, bounds[stratum + 1]):
            for k in range(sums.shape[1]):
                sums[j, k] += sums[j - 1, k]
