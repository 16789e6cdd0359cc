"""Accelerated failure time models."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError, warn
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.recipe import Recipe, Rows
from tausurv.data.surv import INTERVAL, LEFT, RIGHT, Outcome, Surv
from tausurv.models import aft_tests
from tausurv.models.aft_fit import DISTRIBUTIONS, AftFit
from tausurv.models.aft_prediction import Predictor
from tausurv.models.aft_residuals import residuals
from tausurv.models.aft_search import search
from tausurv.models.formula_habits import rewritten
from tausurv.models.full_likelihood import likelihood_of
from tausurv.models.newton import Solution
from tausurv.models.sandwich import sandwich

_ADRIFT = 1e6  # a standard error of this many noticeable steps is that of rows which no longer count


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Aft(AftFit):
    @property
    def tests(self) -> pd.DataFrame:
        """The likelihood-ratio and Wald tests against the model with only an intercept."""
        return aft_tests.global_tests(self)

    @property
    def family_tests(self) -> pd.DataFrame:
        """Likelihood-ratio tests of the families that this one contains, with the same covariates.

        The generalized gamma contains the Weibull, log-normal and exponential, and the Weibull the exponential.
        """
        return aft_tests.family_tests(self)

    def anova(self, other: Aft | None = None) -> pd.DataFrame:
        """Likelihood-ratio tests: of this fit against a nested one, or else of each term given those before it."""
        return aft_tests.sequential_tests(self) if other is None else aft_tests.nested_test(self, other)

    def residuals(self, type: str = "response", *, weighted: bool = False) -> "pd.Series[float] | pd.DataFrame":
        """Response, deviance, working, martingale, cox_snell, dfbeta, dfbetas, ldcase, ldresp, ldshape or matrix.

        The index is `row`, the position in the data from 0. `weighted` multiplies by the case weights.
        """
        return residuals(self, type, weighted)

    def _heading(self) -> str:
        robust = ", robust variance" * (self.clusters is not None)
        return f"Accelerated failure time model, {DISTRIBUTIONS[self.dist][0]}{robust}"

    def _footer(self) -> tuple[str, ...]:
        ancillary = self.ancillary[["term", "estimate", "std_err"]].to_numpy()
        return (
            *super()._footer(),
            *(f"The {term} is {estimate:.5g}, with standard error {error:.5g}." for term, estimate, error in ancillary),
            *["This is only a local maximum of the likelihood."] * self.solution.surpassed,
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
    reference: str = "first",
) -> Aft:
    """Fit log T = xβ + offset + σW by maximum likelihood. exp(β) is a time ratio: β > 0 lengthens survival.

    `dist` is "exponential", "weibull", "lognormal", "loglogistic" or "gengamma". Times may be censored on the right,
    on the left or to intervals (see `Surv`), and `Surv(start, stop, event)` conditions on survival to `start`.
    Weights count rows. The variance is robust by default only with clusters. The log-likelihood is that of the times,
    so AIC compares families. `reference="last"` makes each factor's last level its reference, as SAS does.

    Kalbfleisch and Prentice (2002), chapter 3. R: `survival::survreg`, and `flexsurv::flexsurvreg` for the
    generalized gamma and for delayed entry.
    """
    title, family = DISTRIBUTIONS[options.choice("dist", dist, DISTRIBUTIONS)]
    critical_value(conf_level)
    extras = {"weights": weights, "offset": offset, "cluster": cluster}
    frame = rewritten(model_frame(response, data, specials=("cluster", "offset"), intervals=True, **extras))
    outcome, intercept = _usable_outcome(frame), frame.terms.intercept
    clusters = _clusters(frame, robust)
    design = frame.design(intercept=intercept, reference=reference)
    if not (intercept or design.names):
        raise InputError("The model has neither an intercept nor a covariate.")
    shift, weights, p = frame.offset, frame.weights, len(design.names)
    likelihood = likelihood_of(
        family, outcome, design.lines(frame.variables, frame.n), shift, weights, centred=intercept
    )
    centred = search(likelihood, intercept=intercept, fixed_scale=dist == "exponential")
    covariance = centred.variance
    if clusters is not None:
        covariance = sandwich(covariance, likelihood.scores(centred.estimate), clusters)

    names = ("(Intercept)", *design.names, "Log(scale)", "Q")[: len(covariance)]
    reported = np.ones(len(names), bool)
    reported[0], reported[p + 1] = intercept, dist != "exponential"
    uncentre = np.eye(len(names))
    uncentre[0, : p + 1] -= likelihood.centres
    solution = centred.mapped(uncentre, reported)
    parameters = tuple(name for name, kept in zip(names, reported, strict=True) if kept)
    solution = _checked(solution, parameters)

    outcome = copy.deepcopy(outcome)  # the times may be the user's own array
    units = frame.units if clusters is None else clusters
    scored = outcome if outcome.upper is None else None
    rows = (np.empty((0, p)), shift, None, frame.position, frame.n + frame.about()["n_dropped"], scored)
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
        names=parameters[: intercept + p],
        parameters=parameters,
        solution=solution,
        covariance=uncentre[reported] @ covariance @ uncentre[reported].T,
        conf_level=conf_level,
        dist=dist,
        n_events=int(np.count_nonzero(outcome.status)),
        likelihood=likelihood,
        centred=centred,
        uncentre=uncentre[reported],
        predictor=Predictor(
            family.with_shape(centred.estimate[-1]), centred.estimate, covariance, likelihood.centres, conf_level
        ),
        outcome=outcome,
        own=Rows(*rows, None if weights is None else weights.copy(), units),
        clusters=clusters,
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


def _checked(solution: Solution, parameters: tuple[str, ...]) -> Solution:
    """Warn of a fit that cannot be trusted."""
    if solution.infinite.any():
        solution = replace(solution, adrift=np.sqrt(solution.variance.diagonal()) > _ADRIFT * solution.noticeable)
    if solution.surpassed:
        where = "a coefficient runs off to infinity. The data say little about times before entry: prefer another"
        if parameters[-1] == "Q":
            where = "the shape Q runs off to infinity. The data say little about Q: prefer a simpler"
        warn(
            "The fit did not converge to the highest likelihood. It is a local maximum, and the likelihood is higher "
            f"as {where} family."
        )
    if not solution.converged and parameters[-1] == "Q" and abs(solution.estimate[-1]) > 5:
        warn(
            "The fit did not converge: the likelihood keeps rising as the shape Q runs off to infinity, so its "
            "estimates cannot be trusted. The data do not determine this shape. Use a simpler family."
        )
    else:
        solution.warn_if_unsafe(parameters)
    return solution


def _clusters(frame: ModelFrame, robust: bool | None) -> Ints | None:
    """As in `survreg`, and unlike `coxph`, fractional weights do not make the variance robust."""
    if not options.flag("robust", frame.clustered if robust is None else robust):
        return None
    if frame.outcome.start is not None and not frame.clustered:
        raise InputError("A robust variance of (start, stop] rows needs cluster, to tell the subjects apart.")
    clusters = frame.robust_clusters(True)
    if clusters is not None and clusters.max() == 0:
        raise InputError("A robust variance needs more than one cluster: that of one is 0.")
    return clusters
