"""Sorting, which is most of the cost of a curve."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel

# The square root of the machine epsilon, as in R's survival::aeqSurv.
NEAR_TIE = 2.0**-26


def sort_with_order(values: Floats) -> tuple[Floats, Ints]:
    """Finite values in order, and the stable permutation that sorts them.

    NumPy sorts values several times faster than it finds a permutation. So each value's leading bits are packed with
    its row number into one integer, and the few values that those bits cannot tell apart are put right afterwards.
    """
    row_bits = len(values).bit_length()
    low, high = float(values.min()), float(values.max())
    scale = 2.0 ** (62 - row_bits) / (high - low) if high > low else 0.0
    order, ordered = np.empty(len(values), np.int64), np.empty(len(values))
    _pack(values, low, scale if np.isfinite(scale) else 0.0, row_bits, order)
    order.sort()
    if not _unpack(values, row_bits, order, ordered):
        repair = np.argsort(ordered, kind="stable")
        ordered, order = ordered[repair], order[repair]
    return ordered, order


@kernel
def _pack(values: Floats, low: float, scale: float, row_bits: int, keys: Ints) -> None:
    for i in range(len(values)):
        keys[i] = (np.int64((values[i] - low) * scale) << row_bits) | i


@kernel
def _unpack(values: Floats, row_bits: int, order: Ints, ordered: Floats) -> bool:
    """Turn keys into row numbers, and finish by insertion. False if that would take more than linear time."""
    for i in range(len(order)):
        order[i] &= (1 << row_bits) - 1
        ordered[i] = values[order[i]]
    budget = len(order)
    for i in range(1, len(order)):
        j = i
        while j > 0 and ordered[j] < ordered[j - 1]:
            ordered[j], ordered[j - 1] = ordered[j - 1], ordered[j]
            order[j], order[j - 1] = order[j - 1], order[j]
            j -= 1
            budget -= 1
        if budget < 0:
            return False
    return True


@kernel
def merge_near_ties(ordered: Floats) -> None:
    """Give sorted times that differ only by rounding the value of the first, in place.

    Neighbours are tied when their gap is within `NEAR_TIE`, absolutely or relative to the mean distinct time.
    """
    total, distinct, closest = abs(ordered[0]), 1, np.inf
    for i in range(1, len(ordered)):
        gap = ordered[i] - ordered[i - 1]
        total += abs(ordered[i]) * (gap > 0)
        distinct += int(gap > 0)
        closest = min(closest, gap if gap > 0 else np.inf)
    limit = NEAR_TIE * max(1.0, total / distinct)
    if closest <= limit:
        previous = ordered[0]
        for i in range(1, len(ordered)):
            tied, previous = ordered[i] - previous <= limit, ordered[i]
            if tied:
                ordered[i] = ordered[i - 1]


def partition(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """The stable permutation that sorts codes from 0 to count − 1, and where each code's run starts and ends."""
    order, bounds = np.empty(len(codes), np.int64), np.zeros(count + 1, np.int64)
    _partition(codes, order, bounds)
    return order, bounds


@kernel
def _partition(codes: Ints, order: Ints, bounds: Ints) -> None:
    for code in codes:
        bounds[code + 1] += 1
    for code in range(1, len(bounds)):
        bounds[code] += bounds[code - 1]
    free = bounds.copy()
    for i in range(len(codes)):
        order[free[codes[i]]] = i
        free[codes[i]] += 1
