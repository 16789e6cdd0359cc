"""Sorting, which is most of the cost of a curve.

An index is cast to unsigned in the hottest loops, which spares Numba's test for a negative one.
"""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.columns import read_only

# The square root of the machine epsilon, as in R's survival::aeqSurv.
NEAR_TIE = 2.0**-26


def sort_with_order(values: Floats) -> tuple[Floats, Ints]:
    """Finite values in order, and the stable permutation that sorts them.

    NumPy sorts values several times faster than it finds a permutation. So each value's leading bits are packed with
    its row number into one integer, and the few values that those bits cannot tell apart are put right afterwards.
    """
    values, row_bits = read_only(values), len(values).bit_length()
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
    previous, misplaced = -np.inf, 0
    for i in range(len(order)):
        row = order[i] & ((1 << row_bits) - 1)
        value = values[np.uint64(row)]
        order[i], ordered[i] = row, value
        previous, misplaced = value, misplaced + (value < previous)
    budget = len(order)
    for i in range(1, len(order) if misplaced else 0):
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
    earlier, later = ordered[:-1], ordered[1:]
    widest, close = NEAR_TIE * max(1.0, abs(ordered[0]), abs(ordered[-1])), 0
    for i in range(len(later)):  # this loop is vectorized, and settles the matter for rounded times
        close += (later[i] - earlier[i] <= widest) & (later[i] > earlier[i])
    if not close:
        return
    total, distinct = abs(ordered[0]), 1
    for i in range(len(later)):
        total += abs(later[i]) * (later[i] > earlier[i])
        distinct += int(later[i] > earlier[i])
    limit, previous = NEAR_TIE * max(1.0, total / distinct), ordered[0]
    for i in range(len(later)):
        value = later[i]
        if (value - previous <= limit) & (value != earlier[i]):  # one rare branch, where `and` would make two
            later[i] = earlier[i]
        previous = value


def partition(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """The stable permutation that sorts codes from 0 to count − 1, and where each code's run starts and ends."""
    order, bounds = np.empty(len(codes), np.int64), np.zeros(count + 1, np.int64)
    _partition(np.asarray(codes, np.int64), order, bounds, np.empty(count, np.int64))
    return order, bounds


def regroup(codes: Ints, count: int, ordered: Floats, order: Ints) -> tuple[Floats, Ints, Ints]:
    """The results of `sort_with_order` by the rows' codes first, and where each code's run starts and ends."""
    values, rows, bounds = np.empty_like(ordered), np.empty_like(order), np.zeros(count + 1, np.int64)
    _regroup(codes.astype(np.int32), ordered, order, values, rows, bounds, np.empty(count, np.int64))
    return values, rows, bounds


@kernel
def _runs(codes: Ints, bounds: Ints, free: Ints) -> None:
    for code in codes:
        bounds[np.uint64(code + 1)] += 1
    for code in range(len(free)):
        free[code] = bounds[code]
        bounds[code + 1] += bounds[code]


@kernel
def _partition(codes: Ints, order: Ints, bounds: Ints, free: Ints) -> None:
    _runs(codes, bounds, free)
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        order[np.uint64(free[code])] = i
        free[code] += 1


@kernel
def _regroup(codes: Ints, ordered: Floats, order: Ints, values: Floats, rows: Ints, bounds: Ints, free: Ints) -> None:
    _runs(codes, bounds, free)
    for i in range(len(order)):
        code = np.uint64(codes[np.uint64(order[i])])
        place = np.uint64(free[code])
        values[place], rows[place] = ordered[i], order[i]
        free[code] += 1
