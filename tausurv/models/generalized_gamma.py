"""Prentice's generalized gamma: for shape Q, exp(QW) / Q² is gamma with shape k = 1 / Q², and at Q = 0, W is normal.

The textbook formulas divide by Q, and the incomplete gamma function has no closed derivatives in k. Here instead

    log f(w) = −½ log 2π − δ(1 / Q²) − w² E(Qw),    E(u) = (eᵘ − 1 − u) / u²,

where δ is the error of Stirling's formula. Every part is smooth through Q = 0. A tail area and its two derivatives
in Q are integrals of that density, which one sweep over the sorted points accumulates by Gauss-Legendre quadrature.

Prentice, Biometrika 61 (1974).
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre, polynomial

from tausurv.core.arrays import Floats
from tausurv.core.kernels import kernel
from tausurv.models.families import INFINITE_MEAN, Family, Jet
from tausurv.models.normal_tail import LOG_ROOT_TWO_PI

# δ(1 / Q²) = Σ B₂ⱼ Q⁴ʲ⁻² / (2j (2j − 1)), which reaches full precision for |Q| < 0.3.
_STIRLING = np.zeros(39)
_STIRLING[2::4] = [
    bernoulli / (2 * j * (2 * j - 1))
    for j, bernoulli in enumerate(
        (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798, -174611 / 330), 1
    )
]
_STIRLING_SERIES = np.array([np.append(polynomial.polyder(_STIRLING, order), [0] * order) for order in range(3)])
_REMAINDER = np.array([(j + 2) * (j + 1) / math.factorial(j + 4) for j in range(18)])  # the series of E″
_NODES, _WEIGHTS = (np.array(legendre.leggauss(8)) + np.array([[1], [0]])) / 2
_NEGLIGIBLE = -50.0  # a fall in the log density beyond which a tail adds nothing, even to a second derivative


@dataclass(frozen=True)
class GeneralizedGamma(Family):
    shape: float = 0.0
    has_shape = True

    def with_shape(self, shape: float) -> Family:
        return GeneralizedGamma(float(shape))

    @property
    def left_rate(self) -> float:
        return 1 / self.shape if self.shape > 0 else np.inf

    def density(self, z: Floats) -> Jet:
        parts = np.empty((6, len(z)))
        _density(np.ascontiguousarray(z), self.shape, parts)
        parts[[0, 3, 5]] -= (_stirling_error(self.shape) + np.array([LOG_ROOT_TWO_PI, 0, 0]))[:, None]
        return Jet(*parts)

    def upper(self, z: Floats) -> Jet:
        """Only the tail that leads away from the mode is integrated. The other is its complement."""
        density, right = self.density(z), z >= 0
        moments = np.empty((3, len(z)))
        for sign, side in ((1, right), (-1, ~right)):  # −W has shape −Q
            rows = np.flatnonzero(side)
            rows = rows[np.argsort(-sign * z[rows])]
            found = np.empty((3, len(rows)))
            _tail_moments(sign * z[rows], sign * self.shape, found)
            found[1] *= sign
            moments[:, rows] = found
        with np.errstate(all="ignore"):
            ratio, first, second = moments[0], moments[1] / moments[0], moments[2] / moments[0]
            tail = np.where(ratio > 0, density.value + np.log(ratio), -np.inf)
            q, qq = density.q + first, density.qq + second - first**2
            odds = 1 / np.expm1(-tail)
            value = np.where(right, tail, np.log1p(-np.exp(tail)))
            slope = np.where(right, -1 / ratio, -odds / ratio)
            q, qq = np.where(right, q, -odds * q), np.where(right, qq, -odds * (qq + (1 + odds) * q * q))
            gap = np.where(right, -first, density.q - q)
            jet = np.array([value, slope, slope * (density.z - slope), q, slope * gap, qq])
        jet[:, ~right & (odds == 0)] = 0
        far = right & (density.zz < -1e6 * (1 + self.shape**2))  # the curvature cancels there, and is the density's
        jet[2, far] = density.zz[far]
        return Jet(*jet)

    def lower(self, z: Floats) -> Jet:
        return GeneralizedGamma(-self.shape).upper(-z).mirrored()

    def likeliest_start(self, width: Floats) -> Floats:
        u = abs(self.shape) * width
        skew = u / 24 - u**3 / 2880  # log(sinh(u / 2) / (u / 2)) / u
        large = u > 0.01
        skew[large] = 0.5 + np.log(-np.expm1(-u[large]) / u[large]) / u[large]
        return -width * (0.5 + np.sign(self.shape) * skew)

    def quantile(self, probs: Floats) -> Floats:
        """Bisection on asinh(w), which is safe however skewed W is, and then Newton's method on log P(W > w)."""
        target, angle = np.log1p(-probs), np.zeros_like(probs)
        for halvings in range(22):
            angle += np.where(self.upper(np.sinh(angle)).value > target, 16, -16) / 2**halvings
        w = np.sinh(angle)
        for _ in range(3):
            tail = self.upper(w)
            w = w - np.log(tail.value / target) * tail.value / tail.z
        return w

    def log_mean(self, scale: float) -> tuple[float, float, float]:
        """With v = σQ it is σ² φ(v) − ½ log(1 + v) + δ(k (1 + v)) − δ(k), for φ(v) = ((1 + v) log(1 + v) − v) / v²."""
        shape, v = self.shape, scale * self.shape
        if v <= -1:
            return INFINITE_MEAN
        if abs(v) < 0.1:
            series = np.array([(-1) ** j / ((j + 1) * (j + 2)) for j in range(18)])
            phi, slope = (float(polynomial.polyval(v, polynomial.polyder(series, order))) for order in (0, 1))
        else:
            phi = ((1 + v) * math.log1p(v) - v) / v**2
            slope = (math.log1p(v) / v - 2 * phi) / v
        tilted = shape / math.sqrt(1 + v)
        before, after = _stirling_error(shape), _stirling_error(tilted)
        in_v = scale**2 * slope - (1 + after[1] * tilted) / (2 * (1 + v))
        value = scale**2 * phi - math.log1p(v) / 2 + after[0] - before[0]
        return value, 2 * scale * phi + shape * in_v, scale * in_v + after[1] / math.sqrt(1 + v) - before[1]


def _stirling_error(shape: float) -> Floats:
    """δ(k) = log Γ(k) − (k − ½) log k + k − ½ log 2π at k = 1 / Q², and its two derivatives in Q."""
    if abs(shape) < 0.3:
        return _STIRLING_SERIES @ shape ** np.arange(len(_STIRLING))
    from scipy.special import digamma, gammaln, zeta

    k = shape**-2
    first, second = digamma(k) - np.log(k) + 1 / (2 * k), zeta(2, k) - 1 / k - 1 / (2 * k * k)
    value = gammaln(k) - (k - 0.5) * np.log(k) + k - LOG_ROOT_TWO_PI
    return np.array([value, -2 * first * k / shape, (4 * second * k + 6 * first) * k * k])


@kernel
def _remainder(u: float) -> tuple[float, float, float]:
    """E(u) and its two derivatives."""
    if abs(u) < 1:
        second = 0.0
        for j in range(len(_REMAINDER) - 1, -1, -1):
            second = second * u + _REMAINDER[j]
        # E solves uE″ + (3 − u)E′ = E and uE′ + (2 − u)E = 1.
        first = (1 - (2 - u) * u * second) / (6 - 4 * u + u * u)
        return (1 - u * first) / (2 - u), first, second
    rise = (math.exp(u) - 1) / u
    value = (rise - 1) / u
    first = (rise - 2 * value) / u
    return value, first, (value + (u - 3) * first) / u


@kernel
def _density(w: Floats, shape: float, parts: Floats) -> None:
    """The jet of −w² E(Qw)."""
    for i in range(len(w)):
        u, square = shape * w[i], w[i] * w[i]
        value, first, second = _remainder(u)
        parts[0, i], parts[1, i], parts[2, i] = -square * value, -w[i] * (1 + u * value), -math.exp(u)
        parts[3, i], parts[4, i] = -square * w[i] * first, -square * (value + u * first)
        parts[5, i] = -square * square * second


@kernel
def _fall(w: float, t: float, shape: float, slope: Floats) -> tuple[float, float, float]:
    """g = log f(w + t) − log f(w) and its two derivatives in Q, without the cancellation of that difference.

    g = −exp(Qw) t² E(Qt) − t b, and `slope` holds b = (exp(Qw) − 1) / Q with its two derivatives, then exp(Qw).
    """
    value, first, second = _remainder(shape * t)
    size = slope[3] * t * t
    return (
        -size * value - t * slope[0],
        -size * (w * value + t * first) - t * slope[1],
        -size * (w * w * value + 2 * w * t * first + t * t * second) - t * slope[2],
    )


@kernel
def _tail_moments(w: Floats, shape: float, moments: Floats) -> None:
    """∫ exp(g) dt from 0 to ∞ and its two derivatives in Q, at points w ≥ 0 in falling order.

    Each point integrates as far as the one before, and takes over the rest from it.
    """
    slope, sums, last = np.empty(4), np.zeros(3), np.inf
    for i in range(len(w)):
        if w[i] != last:
            gap, last = last - w[i], w[i]
            _extend(w[i], gap, shape, slope, sums)
        moments[0, i], moments[1, i], moments[2, i] = sums[0], sums[1], sums[2]


@kernel
def _extend(w: float, gap: float, shape: float, slope: Floats, sums: Floats) -> None:
    """Turn the three integrals at w + gap into those at w."""
    u = shape * w
    value, first, second = _remainder(u)
    slope[0], slope[1], slope[2] = w * (1 + u * value), w * w * (value + u * first), w**3 * (2 * first + u * second)
    slope[3] = math.exp(u)
    if not u < 300:  # the density is exp(−exp(300)) or less
        sums[:] = 0
        return
    total = total_q = total_qq = t = 0.0
    g = g_q = g_qq = 0.0
    while t < gap and g > _NEGLIGIBLE:
        # Over a panel, the log density and its curvature change little enough for eight nodes.
        bend = math.exp(u + shape * t)
        steep = slope[0] + slope[3] * t * (1 + shape * t * _remainder(shape * t)[0])
        width = min(gap - t, 1 / (steep / 2 + math.sqrt(bend) + (abs(shape) if bend > 1e-18 or shape > 0 else 0)))
        for node in range(len(_NODES)):
            g, g_q, g_qq = _fall(w, t + width * _NODES[node], shape, slope)
            mass = width * _WEIGHTS[node] * math.exp(g)
            total, total_q, total_qq = total + mass, total_q + mass * g_q, total_qq + mass * (g_qq + g_q * g_q)
        t = gap if width == gap - t else t + width
        g, g_q, g_qq = _fall(w, t, shape, slope)
    share = math.exp(g) if t == gap else 0.0
    sums[2] = total_qq + share * (sums[2] + 2 * g_q * sums[1] + (g_qq + g_q * g_q) * sums[0])
    sums[1] = total_q + share * (sums[1] + g_q * sums[0])
    sums[0] = total + share * sums[0]
