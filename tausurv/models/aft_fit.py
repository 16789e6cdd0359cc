"""A fitted accelerated failure time model, and its predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.models.aft_prediction import Band, Predictor, survival_band
from tausurv.models.aft_search import search
from tausurv.models.families import ExtremeValue, Family, Logistic, Normal
from tausurv.models.full_likelihood import FullLikelihood
from tausurv.models.generalized_gamma import GeneralizedGamma
from tausurv.models.model import check_prediction_size, prediction_frame
from tausurv.models.newton import Solution
from tausurv.models.regression import Regression

DISTRIBUTIONS: dict[str, tuple[str, Family]] = {
    "exponential": ("exponential", ExtremeValue()),
    "weibull": ("Weibull", ExtremeValue()),
    "lognormal": ("log-normal", Normal()),
    "loglogistic": ("log-logistic", Logistic()),
    "gengamma": ("generalized gamma", GeneralizedGamma()),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AftFit(Regression):
    ratio = "time_ratio"

    dist: str
    n_events: int
    """The rows that are not right-censored."""
    parameters: tuple[str, ...]
    """The coefficients' names, then "Log(scale)" and "Q" where those are estimated."""
    likelihood: FullLikelihood
    centred: Solution
    """The solution in the likelihood's own parameters."""
    uncentre: Floats
    """The matrix that takes those to the `parameters`."""
    predictor: Predictor
    outcome: Outcome
    own: Rows
    """The fit's rows, but for their model matrix, which the likelihood holds. They keep any given clusters."""
    clusters: Ints | None
    """The units of the robust variance, or None if the variance is model-based."""

    @property
    def intercept(self) -> bool:
        return self.recipe.terms.intercept

    @property
    def scale(self) -> float:
        """σ. A Weibull distribution's shape is 1 / σ."""
        return self.predictor.scale

    @property
    def shape(self) -> float | None:
        """Prentice's Q: 1 for the Weibull and exponential, 0 for the log-normal, and None for the log-logistic."""
        if self.dist == "gengamma":
            return float(self.centred.estimate[-1])
        return {"lognormal": 0.0, "loglogistic": None}.get(self.dist, 1.0)

    @property
    def full_vcov(self) -> pd.DataFrame:
        """The covariance of all the `parameters`, which is what `vcov` gives in R."""
        aliased, index = self.solution.aliased, pd.Index(self.parameters, dtype=str, name="term")
        return pd.DataFrame(np.where(aliased | aliased[:, None], np.nan, self.covariance), index, index)

    @property
    def ancillary(self) -> pd.DataFrame:
        """The scale and the shape, where they are estimated. The scale's interval is symmetric in its logarithm."""
        p = len(self.names)
        estimate, std_err = self.solution.estimate[p:], np.sqrt(self.covariance.diagonal()[p:])
        width = critical_value(self.conf_level) * std_err
        values = np.array([estimate, std_err, estimate - width, estimate + width])
        with np.errstate(over="ignore"):
            values[[0, 2, 3], :1] = np.exp(values[[0, 2, 3], :1])
        values[1, :1] *= self.scale
        columns = dict(zip(("estimate", "std_err", "lower", "upper"), values, strict=True))
        return pd.DataFrame({"term": pd.Index(["scale", "shape"][: len(estimate)], dtype=str)} | columns)

    @cached_property
    def loglik_null(self) -> float:
        """The log-likelihood of the same family with only an intercept and the offset."""
        return self.refitted(self.dist, 0, intercept=True)

    def refitted(self, dist: str, columns: int, *, intercept: bool) -> float:
        """The log-likelihood of a family on the first few columns, or NaN if it has no maximum."""
        likelihood = replace(self.likelihood.first_columns(1 + columns), family=DISTRIBUTIONS[dist][1])
        solution = search(likelihood, intercept=intercept, fixed_scale=dist == "exponential")
        return solution.point.loglik if solution.converged else np.nan

    def predict_linear(self, newdata: Any = None) -> pd.DataFrame:
        """η = xβ + offset, the location of the log time. High means late."""
        rows = self.rows(newdata)
        return prediction_frame(rows, {}, **self.predictor.linear_band(rows))

    def predict_mean(self, newdata: Any = None) -> pd.DataFrame:
        """The mean time. It is infinite for a log-logistic with σ ≥ 1, and a generalized gamma with σQ ≤ −1."""
        rows = self.rows(newdata)
        return prediction_frame(rows, {}, **self.predictor.mean_band(rows))

    def predict_quantile(self, newdata: Any = None, probs: Any = 0.5) -> pd.DataFrame:
        """The time by which each share in `probs` has had the event."""
        probs = _probabilities("probs", probs)
        check_prediction_size(rows := self.rows(newdata), len(probs))
        return prediction_frame(rows, {"prob": probs}, **self.predictor.quantile_band(rows, probs))

    def predict_cumulative_hazard(self, newdata: Any = None, times: Any = None) -> pd.DataFrame:
        """−log S(t), with intervals that are symmetric in its logarithm."""
        rows, times = self._grid(newdata, times)
        return _curves(rows, times, self.predictor.cumulative_hazard_band(rows, times))

    def predict_survival(self, newdata: Any = None, times: Any = None) -> pd.DataFrame:
        """S(t), with intervals that are symmetric in log(−log S)."""
        rows, times = self._grid(newdata, times)
        return _curves(rows, times, survival_band(self.predictor.cumulative_hazard_band(rows, times)))

    def predict_incidence(self, newdata: Any = None, times: Any = None) -> pd.DataFrame:
        """1 − S(t)."""
        rows, times = self._grid(newdata, times)
        return _curves(rows, times, survival_band(self.predictor.cumulative_hazard_band(rows, times), complement=True))

    def predict_hazard(self, newdata: Any = None, times: Any = None) -> pd.DataFrame:
        """f(t) / S(t), with intervals that are symmetric in its logarithm. At time 0 it is the limit from above."""
        rows, times = self._grid(newdata, times)
        return _curves(rows, times, self.predictor.hazard_band(rows, times))

    def risk_score(self, rows: Rows) -> Floats:
        """Minus the linear predictor, so that high means early."""
        return -self.predictor.linear(rows)

    def cumulative_hazard(self, rows: Rows, times: Floats) -> Floats:
        """H(t) with a line for each row and a column for each time."""
        times = np.asarray(times, dtype=float)
        return np.where(times > 0, -self.predictor.log_survival(self.predictor.standardized(rows, times)).value, 0)

    def predicted_time(self, rows: Rows, prob: float = 0.5) -> Floats:
        """Each row's quantile, by default the median."""
        with np.errstate(over="ignore"):
            w = self.predictor.family.quantile(_probabilities("prob", prob))
            return np.exp(self.predictor.linear(rows) + self.scale * w)

    def rows(self, newdata: Any = None, *, response: bool = False) -> Rows:
        """Left- and interval-censored times cannot be scored, so the rows of such a fit come without their response."""
        if response and newdata is None and self.own.outcome is None:
            raise InputError("Scores need right-censored times, and this fit has left or interval censoring.")
        return super().rows(newdata, response=response)

    def _own_rows(self) -> Rows:
        return replace(self.own, x=self.likelihood.matrix()[:, 1:] + self.likelihood.centres[1:])

    def _grid(self, newdata: Any, times: Any) -> tuple[Rows, Floats]:
        if times is None:
            raise InputError("Give the times to predict at, as in times=[180, 365].")
        times = options.vector("times", times, 0)
        check_prediction_size(rows := self.rows(newdata), len(times))
        return rows, times


def _probabilities(name: str, probs: Any) -> Floats:
    probs = options.vector(name, probs, 0, 1)
    if probs.min() == 0 or probs.max() == 1:
        raise InputError(f"{name} must be above 0 and below 1.")
    return probs


def _curves(rows: Rows, times: Floats, band: Band) -> pd.DataFrame:
    return prediction_frame(rows, {"time": times}, **band)
