"""Decompositions of matrices that may be singular."""

import numpy as np

from tausurv.core.arrays import Bools, Floats
from tausurv.core.kernels import kernel

# A column is aliased when the columns before it explain all but this share of it. Rounding leaves about 1e-15.
ALIASED = 1e-12
_BLOCK_CELLS = 2**15


def independent_columns(matrix: Floats, size: Floats | None = None) -> Bools:
    """Which columns of a positive semi-definite matrix are not combinations of earlier ones.

    `size` is what each diagonal element was before anything was subtracted from it, and so sets its rounding noise.
    """
    return _eliminate(matrix.copy(), ALIASED * (matrix.diagonal() if size is None else size))


def inverse(matrix: Floats) -> Floats:
    """The inverse of a positive definite matrix, whatever the units of its rows. Raises `LinAlgError` for any other."""
    diagonal = matrix.diagonal()
    if not (diagonal > 0).all():
        raise np.linalg.LinAlgError("not positive definite")
    unit = 1 / np.sqrt(diagonal)
    root = np.linalg.inv(np.linalg.cholesky(matrix * unit * unit[:, None])) * unit
    return root.T @ root


def quadratic_form(vector: Floats, variance: Floats) -> tuple[float, int]:
    """vᵀ V⁻ v with a generalized inverse, and the rank of V."""
    keep = independent_columns(variance)
    return float(vector[keep] @ inverse(variance[np.ix_(keep, keep)]) @ vector[keep]), int(keep.sum())


def tall_qr(matrix: Floats) -> tuple[Floats, Floats]:
    """The reduced QR decomposition, from those of blocks of rows that fit in the cache."""
    n, p = matrix.shape
    if (count := n // max(_BLOCK_CELLS // p, 10 * p)) < 2:
        return np.linalg.qr(matrix)
    basis, roots = np.empty((n, p)), np.empty((count, p, p))
    blocks = np.array_split(basis, count)
    for block, rows, root in zip(blocks, np.array_split(matrix, count), roots, strict=True):
        block[:], root[:] = np.linalg.qr(rows)
    turns, root = tall_qr(roots.reshape(-1, p))
    for block, turn in zip(blocks, turns.reshape(count, p, p), strict=True):
        block[:] = block @ turn
    return basis, root


@kernel
def _eliminate(matrix: Floats, floor: Floats) -> Bools:
    size = len(matrix)
    keep = np.zeros(size, np.bool_)
    for j in range(size):
        keep[j] = matrix[j, j] > floor[j]
        if keep[j]:
            for i in range(j + 1, size):
                factor = matrix[j, i] / matrix[j, j]
                for k in range(i, size):
                    matrix[i, k] -= factor * matrix[j, k]
    return keep
