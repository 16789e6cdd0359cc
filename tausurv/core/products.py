"""Sums of products over many points, such as Σ w x xᵀ.

A compiler may not reorder a sum, and so cannot vectorize one. Each sum here is therefore kept as `_LANES` partial sums,
of every `_LANES`-th point. For narrow matrices that is faster than BLAS, and its bits depend on no processor.
"""

import math

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import prefetch

_LANES = 32
TILE = 8 * _LANES
"""How many points are multiplied at a time."""
_NARROW = 24
_PANEL = 32


def aligned(*shape: int) -> Floats:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    spare = np.empty(size + 8)
    return spare[-spare.ctypes.data % 64 // 8 :][:size].reshape(shape)


def empty_lines(p: int, n: int) -> Floats:
    """Room for `p` lines of `n` points. Each starts on a cache line, and no two compete for the same place there."""
    return aligned(p, 8 * (math.ceil(n / 8) | 1))


class Products:
    """The running sums Σ w x xᵀ and Σ v x, for `p` lines x and `extra` lines v. Kernels add to `parts`."""

    def __init__(self, p: int, extra: int = 0) -> None:
        lanes, scratch = (_LANES, 1) if p <= _NARROW else (1, 2 * p + extra)
        self.parts = aligned(p + extra, p, lanes), aligned(scratch, TILE), empty_lines(p + extra + 1, TILE)
        self.parts[0].fill(0.0)

    def sums(self) -> Floats:
        """The symmetric matrix, and below it a row for each extra line."""
        return _fold(self.parts[0])


@kernel
def _fold(lanes: Floats) -> Floats:
    lines, p, count = lanes.shape
    total = np.zeros((lines, p))
    for a in range(lines):
        for b in range(min(a + 1, p)):
            for lane in range(count):
                total[a, b] += lanes[a, b, lane]
            if a < p:
                total[b, a] = total[a, b]
    return total


@kernel
def add_products(lines: Floats, first: int, n: int, weights: Floats, parts: tuple[Floats, Floats, Floats]) -> None:
    """Add `n` columns of `lines`, from the `first`. The first line of `weights` is w, and the others are the v."""
    lanes, scratch, _ = parts
    p, rows = len(lines), len(lanes)
    for begin in range(0, n, TILE):
        size = min(TILE, n - begin)
        here, there = np.uint32(begin), np.uint32(first + begin)  # unsigned, so that no index is tested for a sign
        for a in range(rows):
            u = a if p > _NARROW else 0
            if a < p:
                for i in range(size):
                    scratch[u, i] = lines[a, there + i] * weights[0, here + i]
            else:
                for i in range(size):
                    scratch[u, i] = weights[a - p + 1, here + i]
            for b in range(0 if p > _NARROW else min(a + 1, p)):
                if size == TILE:
                    for lane in range(_LANES):
                        total = lanes[a, b, lane]
                        for step in range(0, TILE, _LANES):
                            total += scratch[0, step + lane] * lines[b, there + step + lane]
                        lanes[a, b, lane] = total
                else:
                    for step in range(0, size, _LANES):
                        for lane in range(min(_LANES, size - step)):
                            point = np.uint32(step) + lane
                            lanes[a, b, lane] += scratch[0, point] * lines[b, there + point]
        if p > _NARROW:
            _add_wide(lines, first + begin, size, lanes, scratch)


@kernel
def add_row_products(x: Floats, weights: Floats, parts: tuple[Floats, Floats, Floats]) -> None:
    """The same for a matrix with a row per point."""
    p, tile = x.shape[1], parts[2]
    for begin in range(0, len(x), TILE):
        size, start = min(TILE, len(x) - begin), np.uint32(begin)
        for low in range(0, size, 32):
            for a in range(p):
                for cell in range(32 * a, 32 * a + 32, 8):  # this column's share of 32 later rows
                    prefetch(x, (begin + low + 64) * p + cell)
                for i in range(np.uint32(low), np.uint32(min(low + 32, size))):
                    tile[a, i] = x[start + i, a]
        for a in range(len(weights)):
            for i in range(size):
                tile[p + a, i] = weights[a, start + i]
        add_products(tile[:p], begin - begin, size, tile[p:], parts)  # a literal 0 would compile it again


@kernel
def _add_wide(lines: Floats, first: int, size: int, lanes: Floats, scratch: Floats) -> None:
    """BLAS multiplies panels of the left factors, which `scratch` holds, and so skips most of the upper triangle."""
    p, rows = len(lines), len(lanes)
    for a in range(p):
        for i in range(size):
            scratch[rows + a, i] = lines[a, np.uint32(first) + i]
    for a in range(len(scratch)):
        for i in range(size, TILE):
            scratch[a, i] = 0.0
    for low in range(0, rows, _PANEL):
        high = min(low + _PANEL, rows)
        product = np.dot(scratch[low:high], scratch[rows : rows + min(high, p)].T)
        for a in range(high - low):
            for b in range(product.shape[1]):
                lanes[low + a, b, 0] += product[a, b]
