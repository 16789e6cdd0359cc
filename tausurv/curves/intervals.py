"""Pointwise confidence limits for a probability, a cumulative hazard or a mean count."""

from dataclasses import dataclass

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.distributions import critical_value

CONF_TYPES = ("log", "log-log", "plain", "logit", "arcsin", "none")


@dataclass(frozen=True)
class Interval:
    """A normal interval on a transformed scale, by the delta method, mapped back and kept within [0, 1]."""

    conf_type: str
    conf_level: float

    def __post_init__(self) -> None:
        options.choice("conf_type", self.conf_type, CONF_TYPES)
        critical_value(self.conf_level)

    def __str__(self) -> str:
        return f"{100 * self.conf_level:g}% {self.conf_type} intervals" if self.conf_type != "none" else "no intervals"

    def limits(self, p: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        """As in R, limits are missing where the standard error is, and on the arcsine scale at 0 and 1."""
        width = critical_value(self.conf_level) * std_err
        with np.errstate(all="ignore"):
            match self.conf_type:
                case "none":
                    return np.full_like(p, np.nan), np.full_like(p, np.nan)
                case "plain":
                    return np.maximum(p - width, 0), np.minimum(p + width, 1)
                case "arcsin":
                    angle, step = np.arcsin(np.sqrt(p)), width / (2 * np.sqrt(p * (1 - p)))
                    return np.sin(np.maximum(angle - step, 0)) ** 2, np.sin(np.minimum(angle + step, np.pi / 2)) ** 2
                case "log":
                    factor = np.exp(width / p)
                    lower, upper = p / factor, np.minimum(p * factor, 1)
                case "log-log":
                    log = np.log(p)
                    factor = np.exp(-width / (p * log))
                    lower, upper = np.exp(log * factor), np.exp(log / factor)
                case _:
                    odds, factor = (1 - p) / p, np.exp(width / (p * (1 - p)))
                    lower, upper = 1 / (1 + odds * factor), 1 / (1 + odds / factor)
        if (certain := std_err <= 1e-14 * p).any():  # beside a p that has rounded to 1, the transforms would fail
            lower[certain] = upper[certain] = p[certain]
        return lower, upper

    def hazard_limits(self, hazard: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        """Limits for a cumulative hazard H, which are those of the probability exp(−H) mapped back."""
        if self.conf_type == "log":  # the same, but safe where exp(−H) underflows
            width = critical_value(self.conf_level) * std_err
            return np.maximum(hazard - width, 0), hazard + width
        survival = np.exp(-hazard)
        lower, upper = self.limits(survival, survival * std_err)
        with np.errstate(divide="ignore"):
            return 0.0 - np.log(upper), 0.0 - np.log(lower)

    def count_limits(self, mean: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        """Limits for a mean count, which has no upper bound, on the log or the plain scale."""
        width = critical_value(self.conf_level) * (np.nan if self.conf_type == "none" else 1.0) * std_err
        if self.conf_type != "log":
            return np.maximum(mean - width, 0), mean + width
        factor = np.exp(width / np.where(mean > 0, mean, 1.0))
        return mean / factor, mean * factor
