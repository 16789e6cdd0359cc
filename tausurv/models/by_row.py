"""Forms in each row of a tall matrix, and sums of its rows. NumPy is slow along such short rows."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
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
    for i in range(len(x)):
        value = 0.0
        for k in range(len(beta)):
            value += (x[i, k] if centre is None else x[i, k] - centre[k]) * beta[k]
        out[i] = value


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
        for k in range(values.shape[1]):
            sums[clusters[i], k] += values[i, k]


@kernel
def accumulate_rows(sums: Floats, bounds: Ints) -> None:
    """Running sums of rows, in place, that start afresh at each of the `bounds`."""
    for stratum in range(len(bounds) - 1):
        for j in range(bounds[stratum] + 1, bounds[stratum + 1]):
            for k in range(sums.shape[1]):
                sums[j, k] += sums[j - 1, k]
