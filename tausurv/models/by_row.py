"""Linear and quadratic forms in each row of a matrix. Equal rows get equal bits, which ranking needs and BLAS does
not promise.
"""

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.core.kernels import kernel
from tausurv.core.products import TILE
from tausurv.data.columns import read_only


def row_products(
    x: Floats, beta: Floats, offset: Floats | None = None, centre: Floats | None = None, out: Floats | None = None
) -> Floats:
    """(x − centre) β + offset."""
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
    lines, inner = np.empty((len(centre), TILE)), np.empty(TILE)
    for begin in range(0, len(x), TILE):
        size, start = min(TILE, len(x) - begin), np.uint32(begin)
        for a in range(len(centre)):
            own, middle = covariance[a, a], centre[a]
            for i in range(size):
                lines[a, i] = x[start + i, a] - middle
                inner[i] = own * lines[a, i]
            for b in range(a):
                shared = covariance[a, b] + covariance[b, a]
                for i in range(size):
                    inner[i] += shared * lines[b, i]
            for i in range(size):
                variance[start + i] += inner[i] * lines[a, i]
