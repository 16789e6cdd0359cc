"""Predictions of an accelerated failure time model, with delta-method standard errors."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.core.distributions import critical_value
from tausurv.data.recipe import Rows
from tausurv.models.by_row import row_products, row_variances
from tausurv.models.families import Family, Jet

Band = dict[str, Floats]
"""`estimate`, `std_err`, `lower` and `upper`, each with a line per row."""
_INSTANT = 1e-50


@dataclass(frozen=True, eq=False)
class Predictor:
    """The fitted distribution, in the likelihood's own parameters: those of centred covariates lose no digits."""

    family: Family
    theta: Floats
    covariance: Floats
    centres: Floats
    conf_level: float

    @property
    def scale(self) -> float:
        return float(np.exp(self.theta[len(self.centres)]))

    def linear(self, rows: Rows) -> Floats:
        offset = self.theta[0] + (np.zeros(1) if rows.offset is None else rows.offset)
        return row_products(rows.x, self.theta[1 : len(self.centres)], offset, self.centres[1:])

    def standardized(self, rows: Rows, times: Floats) -> Floats:
        """z for each row and time. Time 0 stands at 1, and the caller gives it its own value."""
        return (np.log(np.where(times > 0, times, 1)) - self.linear(rows)[:, None]) / self.scale

    def log_survival(self, z: Floats) -> Jet:
        with np.errstate(all="ignore"):
            return Jet(*(part.reshape(z.shape) for part in self.family.upper(z.ravel()) if part is not None))

    def linear_band(self, rows: Rows) -> Band:
        return self._band(self.linear(rows)[:, None], self._std_err(rows, 1, 0, 0))

    def quantile_band(self, rows: Rows, probs: Floats) -> Band:
        w, scale = self.family.quantile(probs), self.scale
        in_shape = 0.0
        if self.family.has_shape:
            tail = self.family.upper(w)
            in_shape = -scale * tail.q / tail.z
        return self._log_band(self.linear(rows)[:, None] + scale * w, self._std_err(rows, 1, scale * w, in_shape))

    def mean_band(self, rows: Rows) -> Band:
        value, in_scale, in_shape = self.family.log_mean(self.scale)
        std_err = self._std_err(rows, 1, self.scale * in_scale, in_shape)
        return self._log_band(self.linear(rows)[:, None] + value, std_err)

    def cumulative_hazard_band(self, rows: Rows, times: Floats) -> Band:
        tail = self.log_survival(z := self.standardized(rows, times))
        with np.errstate(all="ignore"):
            slope, in_shape = tail.z / tail.value, 0 if tail.q is None else tail.q / tail.value
            band = self._log_band(np.log(-tail.value), self._std_err(rows, -slope / self.scale, -slope * z, in_shape))
        return {name: np.where((times > 0) & (tail.value != 0), values, 0) for name, values in band.items()}

    def hazard_band(self, rows: Rows, times: Floats) -> Band:
        """log h(t) = log(−∂ log S / ∂z) − log σt. Its limit at time 0 has no interval, unless h is constant."""
        start, times = times == 0, np.where(times > 0, times, _INSTANT)
        tail = self.log_survival(z := self.standardized(rows, times))
        with np.errstate(all="ignore"):
            slope, in_shape = tail.zz / tail.z, 0 if tail.q is None else tail.zq / tail.z
            std_err = self._std_err(rows, -slope / self.scale, -slope * z - 1, in_shape)
            band = self._log_band(np.log(-tail.z / (self.scale * times)), std_err)
        band = {name: np.where(tail.z != 0, values, 0) for name, values in band.items()}
        if power := self.family.left_rate / self.scale - 1:  # near 0, the hazard goes as t to this power
            for name, values in band.items():
                values[:, start] = np.nan if name != "estimate" else 0 if power > 0 else np.inf
        return band

    def _std_err(self, rows: Rows, in_linear: Any, in_log_scale: Any, in_shape: Any) -> Floats:
        """The standard error of a function with these derivatives in η, log σ and Q."""
        p, v = len(self.centres), self.covariance

        def shared(j: int) -> Floats:
            """The covariance of η with a parameter."""
            return row_products(rows.x, v[1:p, j], v[:1, j], self.centres[1:])[:, None]

        own = row_variances(rows.x, v[1:p, 1:p], self.centres[1:])[:, None] + 2 * shared(0) - v[0, 0]
        variance, others = np.square(in_linear) * own, list(enumerate([in_log_scale, in_shape][: len(v) - p], p))
        for j, slope in others:
            variance = variance + slope * (2 * in_linear * shared(j) + sum(v[j, k] * each for k, each in others))
        return np.sqrt(np.maximum(variance, 0))

    def _band(self, estimate: Floats, std_err: Floats) -> Band:
        width = critical_value(self.conf_level) * std_err
        return {"estimate": estimate, "std_err": std_err, "lower": estimate - width, "upper": estimate + width}

    def _log_band(self, logarithm: Floats, std_err: Floats) -> Band:
        with np.errstate(all="ignore"):
            band = {name: np.exp(values) for name, values in self._band(logarithm, std_err).items()}
            return band | {"std_err": band["estimate"] * std_err}


def survival_band(hazard: Band, *, complement: bool = False) -> Band:
    """exp(−H), or else 1 − exp(−H), from the band of H."""
    survival = np.exp(-hazard["estimate"])
    with np.errstate(invalid="ignore"):
        std_err = np.where(survival > 0, survival * hazard["std_err"], 0)
    if complement:
        return {name: -np.expm1(-values) for name, values in hazard.items()} | {"std_err": std_err}
    return {
        "estimate": survival,
        "std_err": std_err,
        "lower": np.exp(-hazard["upper"]),
        "upper": np.exp(-hazard["lower"]),
    }
