"""Archimedean copulas, P(T > t, C > c) = φ⁻¹(φ(S(t)) + φ(G(c))), set by Kendall's τ.

Strong dependence takes φ beyond the range of doubles, so each family works with logarithms.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError

FAMILIES = ("clayton", "gumbel", "frank")
STRONGEST = 0.95


@dataclass(frozen=True)
class Copula(ABC):
    theta: float

    @abstractmethod
    def log_generator(self, p: Floats) -> Floats:
        """log φ(p)."""

    @abstractmethod
    def inverse(self, log_value: Floats) -> Floats:
        """The p at which log φ has this value."""

    @abstractmethod
    def log_slope(self, p: Floats) -> Floats:
        """log(−p φ′(p)), which is the logarithm of φ's slope against −log p."""


class Clayton(Copula):
    """φ(p) = (p^−θ − 1)/θ, with θ = 2τ/(1 − τ)."""

    def log_generator(self, p: Floats) -> Floats:
        power = self.log_slope(p)
        return np.maximum(power, 0) + np.log(-np.expm1(-np.abs(power)) / abs(self.theta))

    def inverse(self, log_value: Floats) -> Floats:
        if self.theta > 0:
            return np.exp(-np.logaddexp(0, log_value + np.log(self.theta)) / self.theta)
        return np.exp(-np.log1p(np.maximum(self.theta * np.exp(log_value), -1)) / self.theta)

    def log_slope(self, p: Floats) -> Floats:
        return -self.theta * np.log(p)


class Gumbel(Copula):
    """φ(p) = (−log p)^θ, with θ = 1/(1 − τ)."""

    def log_generator(self, p: Floats) -> Floats:
        return self.theta * np.log(-np.log(p))

    def inverse(self, log_value: Floats) -> Floats:
        return np.exp(-np.exp(log_value / self.theta))

    def log_slope(self, p: Floats) -> Floats:
        return np.log(self.theta) + (self.theta - 1) * np.log(-np.log(p))


class Frank(Copula):
    """φ(p) = −log((e^−θp − 1)/(e^−θ − 1)), with τ = 1 − 4 (1 − D₁(θ))/θ for Debye's function D₁."""

    def log_generator(self, p: Floats) -> Floats:
        theta = self.theta
        return np.log(np.log1p(np.exp(-theta * p) * np.expm1(-theta * (1 - p)) / np.expm1(-theta * p)))

    def inverse(self, log_value: Floats) -> Floats:
        value = np.exp(log_value)
        change = np.exp(-value) * np.expm1(-self.theta)
        near_zero = np.exp(-value - self.theta) - np.expm1(-value)  # 1 + change, without its cancellation
        return np.minimum(np.where(change > -0.5, np.log1p(change), np.log(near_zero)) / -self.theta, 1.0)

    def log_slope(self, p: Floats) -> Floats:
        return np.log(self.theta * p / np.expm1(self.theta * p))


class Independence(Copula):
    """φ(p) = −log p: every family at τ = 0."""

    def log_generator(self, p: Floats) -> Floats:
        return np.log(-np.log(p))

    def inverse(self, log_value: Floats) -> Floats:
        return np.exp(-np.exp(log_value))

    def log_slope(self, p: Floats) -> Floats:
        return np.zeros_like(p)


def copula_of(family: str, kendall_tau: Any) -> Copula:
    options.choice("copula", family, FAMILIES)
    tau = options.number("kendall_tau", kendall_tau, -STRONGEST, STRONGEST, closed=True)
    if family == "gumbel" and tau < 0:
        raise InputError(f'A Gumbel copula has no negative dependence, such as {tau:g}. Use "clayton" or "frank".')
    if abs(tau) < 1e-17:
        return Independence(float(family == "gumbel"))
    if family == "frank":
        from scipy.optimize import brentq

        return Frank(np.sign(tau) * brentq(lambda t: _frank_tau(t) - abs(tau), 0, 100, xtol=1e-300, rtol=1e-15))
    return Clayton(2 * tau / (1 - tau)) if family == "clayton" else Gumbel(1 / (1 - tau))


def _frank_tau(theta: float) -> float:
    from scipy.special import bernoulli, factorial, spence

    if theta > 1:  # θ D₁(θ) is a dilogarithm
        return 1 - 4 / theta * (1 - spence(np.exp(-theta)) / theta)
    k = np.arange(2, 22, 2)  # near 0 that form cancels, and the series converges fast
    return 4 * np.sum(bernoulli(20)[k] * theta ** (k - 1) / factorial(k + 1))
