"""Areas under a step function of time, from 0 to each of some horizons.

A step function is `initial` before `time[0]`, and `value[..., j]` from `time[j]` on. Times increase, and none is
negative. With a `discount` rate r, the moment t counts for exp(−rt).
"""

import numpy as np

from tausurv.core.arrays import Floats, Ints


def step_area(time: Floats, value: Floats, tau: Floats, *, initial: float, discount: float = 0.0) -> Floats:
    """The area up to each `tau`. `value` may hold several curves, one to a row, and then so does the result."""
    whole, passed, partial = _rectangles(time, value, tau, initial, discount)
    return _sums_before(whole)[..., passed] + partial


def remaining_area(time: Floats, value: Floats, tau: float, *, discount: float = 0.0) -> Floats:
    """The area from each of the curve's times to `tau`, which is 0 for those past it."""
    edges = np.minimum(np.append(time, tau), tau)
    return np.cumsum((value * _length(edges[:-1], edges[1:], discount))[..., ::-1], axis=-1)[..., ::-1]


def area_variance(time: Floats, value: Floats, spread: Floats, tau: Floats, *, discount: float = 0.0) -> Floats:
    """Σⱼ spreadⱼ × (the area from tⱼ to τ)² for each τ.

    That is the variance of the area if the curve's logarithm has independent steps, with the variances `spread`. It is
    quadratic in the area, so its slope and curvature carry it forward, in terms that are all positive.
    """
    whole, passed, partial = _rectangles(time, value, tau, 0.0, discount)
    curvature = _sums_before(spread[: len(whole)])
    rise = whole * curvature[:-1]
    slope = _sums_before(rise)
    variance = _sums_before(whole * (2 * slope[:-1] + rise))
    return variance[passed] + partial * (2 * slope[passed] + partial * curvature[passed])


def _rectangles(
    time: Floats, value: Floats, tau: Floats, initial: float, discount: float
) -> tuple[Floats, Ints, Floats]:
    """The rectangles that end at the curve's times, how many of them each `tau` has passed, and what is left of it."""
    passed = np.searchsorted(time, tau, "right")
    edges = np.append(0.0, time[: passed.max()])
    height = np.insert(value[..., : passed.max()], 0, initial, axis=-1)
    whole = height[..., :-1] * _length(edges[:-1], edges[1:], discount)
    return whole, passed, height[..., passed] * _length(edges[passed], tau, discount)


def _length(begin: Floats, end: Floats, discount: float) -> Floats:
    if not discount:
        return end - begin
    return np.exp(-discount * begin) * -np.expm1(-discount * (end - begin)) / discount


def _sums_before(terms: Floats) -> Floats:
    sums = np.zeros((*terms.shape[:-1], terms.shape[-1] + 1))
    np.cumsum(terms, axis=-1, out=sums[..., 1:])
    return sums
