"""Areas under each group's survival curve, from 0 to each of some horizons.

A curve is 1 before its group's first slot, and `value[j]` from slot j on. No time is negative. With a `discount` rate
r, the moment t counts for exp(−rt).
"""

from dataclasses import replace

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.columns import read_only
from tausurv.risksets import Counts


class Areas:
    """The widths of the rectangles, which every curve on the same slots shares. Results have a row per group."""

    def __init__(self, counts: Counts, tau: Floats, discount: float = 0.0) -> None:
        self._bounds, self._passed, self._order = counts.bounds, counts.upto(tau), np.argsort(tau)
        self._whole = _length(counts.previous(counts.time, 0.0), counts.time, discount)
        self._partial = _length(self.at(counts.time, 0.0), tau, discount)

    def at(self, value: Floats, initial: float) -> Floats:
        """A step function's value at each horizon."""
        return np.where(self._passed > self._bounds[:-1, None], value[self._passed - 1], initial)

    def area(self, value: Floats) -> Floats:
        return self.with_variance(value, np.zeros(len(value)))[0]

    def with_variance(self, value: Floats, spread: Floats) -> Floats:
        """The areas, and Σⱼ spreadⱼ × (the area from tⱼ to τ)².

        That is the variance of the area if the curve's logarithm has independent steps, with the variances `spread`.
        """
        sums = np.empty((2, *self._passed.shape))
        _add_up(read_only(value), spread, self._whole, self._bounds, self._order, self._passed, self._partial, sums)
        return sums


@kernel
def _add_up(
    value: Floats, spread: Floats, whole: Floats, bounds: Ints, order: Ints, passed: Ints, partial: Floats, sums: Floats
) -> None:
    # The variance is quadratic in the area, so its slope and curvature carry it forward, in positive terms.
    for group in range(len(passed)):
        begin, height, area, variance, slope, curvature = bounds[group], 1.0, 0.0, 0.0, 0.0, 0.0
        for k in order:
            for j in range(begin, passed[group, k]):
                step = height * whole[j]
                area, variance = area + step, variance + step * (2 * slope + step * curvature)
                height, slope, curvature = value[j], slope + step * curvature, curvature + spread[j]
            begin, step = passed[group, k], height * partial[group, k]
            sums[0, group, k], sums[1, group, k] = area + step, variance + step * (2 * slope + step * curvature)


def remaining_area(counts: Counts, value: Floats, tau: float, discount: float) -> Floats:
    """The area from each slot to `tau`, which is 0 for those past it."""
    backwards = replace(counts, bounds=len(value) - counts.bounds[::-1])
    begin = np.minimum(counts.time[::-1], tau)
    return backwards.accumulate(value[::-1] * _length(begin, backwards.previous(begin, tau), discount))[::-1]


def _length(begin: Floats, end: Floats, discount: float) -> Floats:
    if not discount:
        return end - begin
    return np.exp(-discount * begin) * -np.expm1(-discount * (end - begin)) / discount
