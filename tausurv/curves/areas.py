"""Areas under each group's survival curve, from 0 to each of some horizons.

A curve is 1 before its group's first slot, and `value[j]` from slot j on. No time is negative. With a `discount` rate
r, the moment t counts for exp(−rt).
"""

from dataclasses import replace

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.risksets import Counts


class Areas:
    """The widths of the rectangles, which every curve on the same slots shares. Results have a row per group."""

    def __init__(self, counts: Counts, tau: Floats, discount: float = 0.0) -> None:
        passed = counts.upto(tau)
        self._counts, self._last, self._begun = counts, passed - 1, passed > counts.bounds[:-1, None]
        self._whole = _length(counts.previous(counts.time, 0.0), counts.time, discount)
        self._partial = _length(self.at(counts.time, 0.0), tau, discount)

    def at(self, value: Floats, initial: float) -> Floats:
        """A step function's value at each horizon."""
        return np.where(self._begun, value[self._last], initial)

    def area(self, value: Floats) -> Floats:
        whole = self._counts.accumulate(self._counts.previous(value, 1.0) * self._whole)
        return self.at(whole, 0.0) + self.at(value, 1.0) * self._partial

    def variance(self, value: Floats, spread: Floats) -> Floats:
        """Σⱼ spreadⱼ × (the area from tⱼ to τ)² for each τ.

        That is the variance of the area if the curve's logarithm has independent steps, with the variances `spread`.
        It is quadratic in the area, so its slope and curvature carry it forward, in terms that are all positive.
        """
        counts = self._counts
        whole, partial = counts.previous(value, 0.0) * self._whole, self.at(value, 0.0) * self._partial
        curvature = counts.accumulate(spread)
        rise = whole * counts.previous(curvature, 0.0)
        slope = counts.accumulate(rise)
        variance = counts.accumulate(whole * (2 * slope - rise))
        return self.at(variance, 0.0) + partial * (2 * self.at(slope, 0.0) + partial * self.at(curvature, 0.0))


def remaining_area(counts: Counts, value: Floats, tau: float, discount: float) -> Floats:
    """The area from each slot to `tau`, which is 0 for those past it."""
    backwards = replace(counts, bounds=len(value) - counts.bounds[::-1])
    begin = np.minimum(counts.time[::-1], tau)
    return backwards.accumulate(value[::-1] * _length(begin, backwards.previous(begin, tau), discount))[::-1]


def _length(begin: Floats, end: Floats, discount: float) -> Floats:
    if not discount:
        return end - begin
    return np.exp(-discount * begin) * -np.expm1(-discount * (end - begin)) / discount
