"""The error distributions W of log T = η + σW, with the derivatives that Newton's method needs."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.models.normal_tail import LOG_ROOT_TWO_PI, log_normal_tail


class Jet(NamedTuple):
    """A logarithm at standardized times z, with its derivatives in z and, if the family has one, in its shape q."""

    value: Floats
    z: Floats
    zz: Floats
    q: Any = None
    zq: Any = None
    qq: Any = None

    def mirrored(self) -> Jet:
        """The jet of g(−z, −q), given that of g."""
        return self._replace(z=-self.z, q=None if self.q is None else -self.q)


class Family(ABC):
    """Each density is log-concave, with its mode at 0."""

    has_shape = False

    def with_shape(self, shape: float) -> Family:
        return self

    @property
    def left_rate(self) -> float:
        """Far to the left the density is proportional to exp(rate × z). It is infinite if the fall is faster."""
        return 1.0

    @abstractmethod
    def density(self, z: Floats) -> Jet: ...

    @abstractmethod
    def upper(self, z: Floats) -> Jet:
        """log P(W > z)."""

    def lower(self, z: Floats) -> Jet:
        """log P(W ≤ z). This default is for symmetric families."""
        return self.upper(-z).mirrored()

    def likeliest_start(self, width: Floats) -> Floats:
        """Where the interval of this width starts that holds the most probability: its ends have equal density."""
        return -width / 2

    @abstractmethod
    def quantile(self, probs: Floats) -> Floats: ...

    @abstractmethod
    def log_mean(self, scale: float) -> tuple[float, float, float]:
        """log E exp(σW), with its derivatives in σ and in the shape. It is infinite where the tail is too heavy."""


INFINITE_MEAN = (np.inf, np.nan, np.nan)


class ExtremeValue(Family):
    """P(W > z) = exp(−eᶻ), which makes T Weibull."""

    def density(self, z: Floats) -> Jet:
        falling = -np.exp(z)
        return Jet(z + falling, 1 + falling, falling)

    def upper(self, z: Floats) -> Jet:
        falling = -np.exp(z)
        return Jet(falling, falling, falling)

    def lower(self, z: Floats) -> Jet:
        hazard = np.exp(np.clip(z, -700, 700))
        mass = -np.expm1(-hazard)
        slope = hazard * np.exp(-hazard) / mass
        bend = np.where(hazard < 1e-4, -hazard / 2 - hazard**2 / 12, 1 - hazard - slope)
        value = np.where(hazard > 1, np.log1p(-np.exp(-np.maximum(hazard, 1))), np.where(z < -700, z, np.log(mass)))
        return Jet(value, slope, slope * bend)

    def likeliest_start(self, width: Floats) -> Floats:
        return np.log(-width / np.expm1(-width)) - width

    def quantile(self, probs: Floats) -> Floats:
        return np.log(-np.log1p(-probs))

    def log_mean(self, scale: float) -> tuple[float, float, float]:
        from scipy.special import digamma, gammaln

        return gammaln(1 + scale), digamma(1 + scale), 0.0


class Normal(Family):
    left_rate = np.inf

    def density(self, z: Floats) -> Jet:
        return Jet(-0.5 * z * z - LOG_ROOT_TWO_PI, -z, np.full_like(z, -1))

    def upper(self, z: Floats) -> Jet:
        return Jet(*log_normal_tail(z))

    def quantile(self, probs: Floats) -> Floats:
        from scipy.special import ndtri

        return ndtri(probs)

    def log_mean(self, scale: float) -> tuple[float, float, float]:
        return scale**2 / 2, scale, 0.0


class Logistic(Family):
    def density(self, z: Floats) -> Jet:
        tail = self.upper(z)  # f = S (1 − S) = S² eᶻ
        return Jet(z + 2 * tail.value, 1 + 2 * tail.z, 2 * tail.zz)

    def upper(self, z: Floats) -> Jet:
        odds = np.exp(-np.abs(z))
        larger = 1 / (1 + odds)
        slope = -larger * np.maximum(odds, z > 0)  # the odds are at most 1, and this is quicker than `where`
        return Jet(-np.maximum(z, 0) - np.log1p(odds), slope, -larger * larger * odds)

    def quantile(self, probs: Floats) -> Floats:
        return np.log(probs) - np.log1p(-probs)

    def log_mean(self, scale: float) -> tuple[float, float, float]:
        angle = np.pi * scale
        return (np.log(angle / np.sin(angle)), 1 / scale - np.pi / np.tan(angle), 0.0) if scale < 1 else INFINITE_MEAN
