"""Sorting, which is most of the cost of a curve.

An index is cast to unsigned in the hottest loops, which spares Numba's test for a negative one.
"""

import numpy as np
from numpy.typing import NDArray

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.core.prefetch import AHEAD, prefetch
from tausurv.data.columns import read_only

# The square root of the machine epsilon, as in R's survival::aeqSurv.
NEAR_TIE = 2.0**-26
_LANES = 512


def sort_with_order(values: Floats, bounds: Ints | None = None) -> tuple[Floats, Ints]:
    """Finite values in order, and the stable permutation that sorts them. Each run between `bounds` is sorted apart.

    NumPy sorts values several times faster than it finds a permutation. So each value's leading bits are packed with
    its row number into one integer, and the few values that those bits cannot tell apart are put right afterwards.
    """
    values, bounds = read_only(values), np.array([0, len(values)] if bounds is None else bounds, np.int64)
    low, dropped = float(values.min()), len(values).bit_length() + 1
    order, ordered = np.empty(len(values), np.int64), np.empty(len(values))
    _pack(values, bounds, low, dropped, order)
    order.sort()
    if _unpack(values, bounds, order, ordered) and not _repair(bounds, low, dropped, order, ordered):
        repair = np.lexsort((ordered, bounds[:-1].repeat(np.diff(bounds))))
        ordered, order = ordered[repair], order[repair]
    return ordered, order


@kernel
def _leading(value: float, low: float, dropped: int) -> int:
    """The bits of doubles that are not negative sort as the doubles do."""
    return np.float64(abs(value - low)).view(np.int64) >> dropped  # type: ignore[return-value]


@kernel
def _row_bits(size: int) -> int:
    bits = 0
    while 1 << bits < size:
        bits += 1
    return bits


@kernel
def _pack(values: Floats, bounds: Ints, low: float, dropped: int, keys: Ints) -> None:
    """A run gets a range of keys in proportion to its length, and so has room for its own row numbers."""
    for run in range(len(bounds) - 1):
        base, bits = bounds[run] << 64 - dropped, _row_bits(bounds[run + 1] - bounds[run])
        own, packed = values[bounds[run] : bounds[run + 1]], keys[bounds[run] : bounds[run + 1]]
        for i in range(len(own)):
            packed[i] = base + (_leading(own[i], low, dropped) << bits) + i


@kernel
def _unpack(values: Floats, bounds: Ints, order: Ints, ordered: Floats) -> int:
    """Turn keys into row numbers, and count the values that are below the one before them."""
    misplaced, last = 0, np.uint64(len(order) - 1)
    for run in range(len(bounds) - 1):
        previous, begin, mask = -np.inf, bounds[run], (1 << _row_bits(bounds[run + 1] - bounds[run])) - 1
        for i in range(np.uint64(begin), np.uint64(bounds[run + 1])):
            prefetch(values, begin + (order[min(i + np.uint64(AHEAD), last)] & mask))
            row = begin + (order[i] & mask)
            value = values[np.uint64(row)]
            order[i], ordered[i] = row, value
            previous, misplaced = value, misplaced + (value < previous)
    return misplaced


@kernel
def _repair(bounds: Ints, low: float, dropped: int, order: Ints, ordered: Floats) -> bool:
    """Sort the values that share their leading bits, one distinct value at a time. False if that is not linear."""
    budget, one = np.int64(4 * len(order)), np.uint64(1)
    for run in range(len(bounds) - 1):
        first, last = np.uint64(bounds[run]), np.uint64(bounds[run + 1])
        end = first + one
        while end < last:
            if ordered[end] >= ordered[end - one]:
                end += one
                continue
            begin, key = end, _leading(ordered[end], low, dropped)
            while begin > first and _leading(ordered[begin - one], low, dropped) == key:
                begin -= one
            least = ordered[begin]
            while end < last and _leading(ordered[end], low, dropped) == key:
                end += one
            for i in range(begin, end):
                least = min(least, ordered[i])
            later_rows, later_values = np.empty(end - begin, np.int64), np.empty(end - begin)
            while begin < end:
                if (budget := budget - np.int64(end - begin)) < 0:
                    return False
                later, following = np.uint64(0), np.inf
                for i in range(begin, end):  # a row is written to both places, and kept in one
                    value, row = ordered[i], order[i]
                    ordered[begin], order[begin], later_values[later], later_rows[later] = value, row, value, row
                    begin, later = begin + np.uint64(value == least), later + np.uint64(value != least)
                for i in range(later):
                    ordered[begin + i], order[begin + i] = later_values[i], later_rows[i]
                    following = min(following, later_values[i])
                least = following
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
    lanes, distinct = np.zeros(_LANES), 1
    for begin in range(0, len(later), _LANES):  # sums side by side are vectorized, where a single one is not
        before, after = earlier[begin : begin + _LANES], later[begin : begin + _LANES]
        for i in range(len(after)):
            lanes[i] += abs(after[i]) if after[i] > before[i] else 0.0
            distinct += int(after[i] > before[i])
    total = abs(ordered[0])
    for lane in lanes:
        total += lane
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


def earlier_alike(codes: Ints) -> Ints:
    """For each of some codes from 0: where it last stood before, or −1."""
    places = np.array(codes, np.int64)
    _earlier_alike(places, np.full(places.max() + 1, -1, np.int32))
    return places


@kernel
def _earlier_alike(codes: Ints, last: Ints) -> None:
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        codes[i], last[code] = last[code], i


def unsorted[Scalar: np.generic](values: NDArray[Scalar], order: Ints) -> NDArray[Scalar]:
    """The inverse of `values[order]`."""
    if values.ndim > 1:  # NumPy gathers lines several times faster than it scatters them
        return values.take(unsorted(np.arange(len(order)), order), axis=0)
    result = np.empty_like(values)
    result[order] = values
    return result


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
