"""The logarithm of the normal tail area, with two derivatives, in a form that is vectorized.

All three follow from the density φ and Mills's ratio R(a) = P(W > a) / φ(a). For a ≥ 0, (1 + a) R(a) is so smooth in
t = (a − K) / (a + K) that one polynomial gives it to the last digit or so (Shepherd and Laframboise, Mathematics of
Computation 36, 1981). SciPy's `log_ndtr` alone takes longer than the rest of a log-normal fit.
"""

import functools

import numpy as np
from numpy.polynomial import chebyshev

from tausurv.core.arrays import Floats
from tausurv.core.kernels import kernel

LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))
_K, _DEGREE = 5.0, 23


def log_normal_tail(z: Floats) -> Floats:
    """log P(W > z) and its first and second derivatives, as three lines."""
    jet = np.empty((4, len(z)))
    np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI, out=jet[3])
    _tail(np.ascontiguousarray(z), _series(), jet[0], jet[1], jet[2], jet[3])
    jet[0] += np.log1p(jet[3])
    return jet[:3]


@functools.cache
def _series() -> Floats:
    from scipy.special import erfcx

    t = chebyshev.chebpts1(400)
    a = _K * (1 + t) / (1 - t)
    values = (1 + a) * np.sqrt(np.pi / 2) * erfcx(a / np.sqrt(2))
    series = chebyshev.chebfit(t, values, _DEGREE)
    series += chebyshev.chebfit(t, values - chebyshev.chebval(t, series), _DEGREE)  # takes out the solver's rounding
    return np.asarray(chebyshev.cheb2poly(series), float)


@kernel
def _tail(z: Floats, series: Floats, value: Floats, slope: Floats, bend: Floats, rest: Floats) -> None:
    """`rest` comes as the density, and is left as the number whose log1p is still to be added to `value`."""
    for i in range(len(z)):
        a, density = abs(z[i]), rest[i]
        t, ratio = 1 - 2 * _K / (a + _K), 0.0
        for k in range(_DEGREE + 1):
            ratio = ratio * t + series[_DEGREE - k]
        ratio /= 1 + a
        right = z[i] >= 0
        hazard = (1.0 if right else density) / (ratio if right else 1 - density * ratio)
        value[i] = -0.5 * a * a - LOG_ROOT_TWO_PI if right else 0.0
        rest[i] = (ratio if ratio > 1e-16 else 1e-16) - 1 if right else -density * ratio
        slope[i], bend[i] = -hazard, hazard * (z[i] - hazard)
