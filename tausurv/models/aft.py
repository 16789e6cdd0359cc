"""Accelerated failure time models."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.recipe import Recipe, Rows
from tausurv.data.surv import INTERVAL, LEFT, RIGHT, Outcome, Surv
from tausurv.models.aft_prediction import Band, Predictor, survival_band
from tausurv.models.aft_search import search
from tausurv.models.families import ExtremeValue, Family, Logistic, Normal
from tausurv.models.full_likelihood import FullLikelihood, likelihood_of
from tausurv.models.generalized_gamma import GeneralizedGamma
from tausurv.models.model import check_prediction_size, prediction_frame
from tausurv.models.newton import Solution
from tausurv.models.regression import Regression
from tausurv.models.sandwich import sandwich

DISTRIBUTIONS: dict[str, tuple[str, Family]] = {
    "exponential": ("exponential", ExtremeValue()),
    "weibull": ("Weibull", ExtremeValue()),
    "lognormal": ("log-normal", Normal()),
    "loglogistic": ("log-logistic", Logistic()),
    "gengamma": ("generalized gamma", GeneralizedGamma()),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Aft(Regression):
    ratio = "time_ratio"

    dist: str
    n_events: int
    """The rows that are not right-censored."""
    parameters: tuple[str, ...]
    """The coefficients' names, then "Log(scale)" and "Q" where those are estimated."""
    likelihood: FullLikelihood
    centred: Solution
    """The solution in the likelihood's own parameters."""
    predictor: Predictor
    own: Rows
    """The fit's rows, but for their model matrix, which the likelihood holds."""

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
        null = search(self.likelihood.without_covariates(), intercept=True, fixed_scale=self.dist == "exponential")
        return null.point.loglik if null.converged else np.nan

    def predict_linear(self, newdata: Any = None) -> pd.DataFrame:
        """η = xβ + offset, the location of the log time. High means late."""
        return prediction_frame(rows := self.rows(newdata), {}, **self.predictor.linear_band(rows))

    def predict_mean(self, newdata: Any = None) -> pd.DataFrame:
        """The mean time. It is infinite for a log-logistic with σ ≥ 1, and a generalized gamma with σQ ≤ −1."""
        return prediction_frame(rows := self.rows(newdata), {}, **self.predictor.mean_band(rows))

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
        """f(t) / S(t) at positive times, with intervals that are symmetric in its logarithm."""
        rows, times = self._grid(newdata, times)
        if times.min() == 0:
            raise InputError("The hazard at time 0 is only a limit, mostly 0 or infinite. Give positive times.")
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

    def _heading(self) -> str:
        robust = ", robust variance" * (self.own.clusters is not None)
        return f"Accelerated failure time model, {DISTRIBUTIONS[self.dist][0]}{robust}"

    def _footer(self) -> tuple[str, ...]:
        ancillary = self.ancillary[["term", "estimate", "std_err"]].to_numpy()
        return (
            *super()._footer(),
            *(f"The {term} is {estimate:.5g}, with standard error {error:.5g}." for term, estimate, error in ancillary),
            "A time ratio above 1 lengthens survival.",
            f"Log-likelihood = {self.loglik:.7g}, AIC = {self.aic:.7g}, with {self.n_events:,} events.",
        )


def aft(
    response: str | Surv,
    data: Any = None,
    *,
    dist: str = "weibull",
    weights: Any = None,
    offset: Any = None,
    cluster: Any = None,
    robust: bool | None = None,
    conf_level: float = 0.95,
) -> Aft:
    """Fit log T = xβ + offset + σW by maximum likelihood. exp(β) is a time ratio: β > 0 lengthens survival.

    `dist` is "exponential", "weibull", "lognormal", "loglogistic" or "gengamma". Times may be censored on the right,
    on the left or to intervals (see `Surv`), and `Surv(start, stop, event)` conditions on survival to `start`.
    Weights count rows. The variance is robust by default only with clusters. The log-likelihood is that of the times,
    so AIC compares families.

    Kalbfleisch and Prentice (2002), chapter 3. R: `survival::survreg`, and `flexsurv::flexsurvreg` for the
    generalized gamma and for delayed entry.
    """
    title, family = DISTRIBUTIONS[options.choice("dist", dist, DISTRIBUTIONS)]
    critical_value(conf_level)
    extras = {"weights": weights, "offset": offset, "cluster": cluster}
    frame = model_frame(response, data, specials=("cluster", "offset"), intervals=True, **extras)
    outcome, intercept = _usable_outcome(frame), frame.terms.intercept
    clusters = _clusters(frame, robust)
    design = frame.design(intercept=intercept)
    if not (intercept or design.names):
        raise InputError("The model has neither an intercept nor a covariate.")
    x, shift, weights = design.matrix(frame.variables, frame.n), frame.offset, frame.weights
    likelihood = likelihood_of(family, outcome, x, shift, weights, centred=intercept)
    centred = search(likelihood, intercept=intercept, fixed_scale=dist == "exponential")
    covariance = centred.variance
    if clusters is not None:
        covariance = sandwich(covariance, likelihood.scores(centred.estimate), clusters)

    names = ("(Intercept)", *design.names, "Log(scale)", "Q")[: len(covariance)]
    reported = np.ones(len(names), bool)
    reported[0], reported[x.shape[1] + 1] = intercept, dist != "exponential"
    uncentre = np.eye(len(names))
    uncentre[0, : x.shape[1] + 1] -= likelihood.centres
    solution = centred.mapped(uncentre, reported)
    parameters = tuple(name for name, kept in zip(names, reported, strict=True) if kept)
    solution.warn_if_unsafe(parameters)

    scored = None if outcome.upper is not None else outcome.take(np.arange(frame.n))
    rows = (x[:0], shift, None, frame.position, frame.n + frame.about()["n_dropped"], scored)
    return Aft(
        **frame.about(*design.notes),
        assumptions=(
            f"Given the covariates, the time to the event has the {title} distribution.",
            "Covariates stretch or shrink time: each time ratio is the same at every quantile.",
            "The log time is linear in each numeric term.",
            assumptions.CONDITIONAL_CENSORING,
            *assumptions.sampling(delayed=outcome.start is not None, clustered=frame.clustered),
        ),
        recipe=Recipe.of(frame, design),
        names=parameters[: intercept + x.shape[1]],
        parameters=parameters,
        solution=solution,
        covariance=uncentre[reported] @ covariance @ uncentre[reported].T,
        conf_level=conf_level,
        dist=dist,
        n_events=int(np.count_nonzero(outcome.status)),
        likelihood=likelihood,
        centred=centred,
        predictor=Predictor(
            family.with_shape(centred.estimate[-1]), centred.estimate, covariance, likelihood.centres, conf_level
        ),
        own=Rows(*rows, None if weights is None else weights.copy(), clusters),
    )


def _usable_outcome(frame: ModelFrame) -> Outcome:
    """Refuse what has no likelihood or no maximum. An interval that starts at 0 is a left-censored time."""
    outcome = frame.outcome
    if outcome.upper is not None and (opens := (outcome.status == INTERVAL) & (outcome.time == 0)).any():
        time, status = np.where(opens, outcome.upper, outcome.time), np.where(opens, LEFT, outcome.status)
        outcome = replace(outcome, time=time, status=status)
    if outcome.time.min() <= 0:
        raise InputError(
            f"The time is 0 in {int((outcome.time <= 0).sum()):,} rows, and this model needs its logarithm. Give the "
            'true time, or censor such an event on the left with type="left", or drop the rows.'
        )
    if outcome.start is not None and outcome.start.min() < 0:
        raise InputError("An entry time is negative, but this model's time starts at 0.")
    if frame.weights is not None and frame.weights.min() == 0:
        raise InputError("The weights of this model must be positive. Drop the rows whose weight is 0.")
    if (outcome.status == RIGHT).all():
        raise InputError(f"There are no events, so the model cannot be fitted. {outcome.note}")
    if (outcome.status == LEFT).all():
        raise InputError(f"Every time is left-censored, so the model cannot be fitted. {outcome.note}")
    return outcome


def _clusters(frame: ModelFrame, robust: bool | None) -> Ints | None:
    """As in `survreg`, and unlike `coxph`, fractional weights do not make the variance robust."""
    if robust is True and frame.outcome.start is not None and not frame.clustered:
        raise InputError("A robust variance of (start, stop] rows needs cluster, to tell the subjects apart.")
    return frame.robust_clusters(frame.clustered if robust is None else robust)


def _probabilities(name: str, probs: Any) -> Floats:
    probs = options.vector(name, probs, 0, 1)
    if probs.min() == 0 or probs.max() == 1:
        raise InputError(f"{name} must be above 0 and below 1.")
    return probs


def _curves(rows: Rows, times: Floats, band: Band) -> pd.DataFrame:
    return prediction_frame(rows, {"time": times}, **band)
