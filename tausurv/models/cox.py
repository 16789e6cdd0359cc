"""Cox's proportional-hazards model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.recipe import Recipe
from tausurv.data.surv import Surv
from tausurv.models import cox_tests
from tausurv.models.cox_predictions import CoxPredictions
from tausurv.models.cox_residuals import residuals
from tausurv.models.exact_ties import ExactLikelihood
from tausurv.models.formula_habits import rewritten
from tausurv.models.partial_likelihood import PartialLikelihood, centre
from tausurv.models.proportionality import PhTest, ph_test
from tausurv.models.sandwich import sandwich
from tausurv.models.sweep import Sweep
from tausurv.risksets import risk_sets


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cox(CoxPredictions):
    @property
    def tests(self) -> pd.DataFrame:
        """The likelihood-ratio, Wald and score tests of β = 0. A robust fit also has the robust score test."""
        return cox_tests.global_tests(self)

    def anova(self, other: Cox | None = None) -> pd.DataFrame:
        """Likelihood-ratio tests: of this fit against a nested one, or else of each term given those before it."""
        return cox_tests.sequential_tests(self) if other is None else cox_tests.nested_test(self, other)

    def residuals(self, type: str = "martingale", *, weighted: bool | None = None) -> "pd.Series[float] | pd.DataFrame":
        """Residuals: martingale, deviance, score, schoenfeld, scaled_schoenfeld, dfbeta or dfbetas.

        The index is `row`, the position in the data from 0. Schoenfeld residuals exist for events only, and are
        indexed by `time` and `row`. As in R, only dfbeta and dfbetas include the case weights unless `weighted` says.
        """
        return residuals(self, type, weighted)

    def ph_test(self, transform: str = "km") -> PhTest:
        """Test proportional hazards against coefficients that change with "km", "rank", "identity" or "log" time."""
        return ph_test(self, transform)

    def _heading(self) -> str:
        return f"Cox model, {self.ties.capitalize()} ties{', robust variance' * (self.clusters is not None)}"

    def _footer(self) -> tuple[str, ...]:
        lines = [f"Log partial likelihood = {self.loglik:.7g}, with {self.n_events:,} events."]
        if self.df:
            row = self.tests.iloc[0 if self.clusters is None else 1]  # the likelihood ratio assumes independent rows
            name = "Likelihood-ratio" if self.clusters is None else "Wald"
            lines.append(f"{name} test: {row['statistic']:.5g} on {row['df']} df, p = {row['p_value']:.3g}.")
        return (*super()._footer(), *lines)


def cox(
    response: str | Surv,
    data: Any = None,
    *,
    ties: str = "efron",
    weights: Any = None,
    strata: Any = None,
    offset: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    conf_level: float = 0.95,
    reference: str = "first",
    stopping: str = "full",
) -> Cox:
    """Fit the hazard λ(t | x) = λ₀(t) exp(xβ + offset), with a baseline λ₀ for each stratum, by partial likelihood.

    `ties` is "efron", "breslow" or "exact" (the discrete-time conditional likelihood). `strata`, `offset` and `cluster`
    may also be terms of the formula. The variance is robust by default with clusters, fractional weights, or an `id`
    that has several events. A column that earlier ones determine gets a missing coefficient; one that runs off to
    infinity gives a `FitWarning`. `reference="last"` and `stopping="gradient"` are SAS's conventions: each factor's
    last level is its reference, and iteration stops once gᵀH⁻¹g is below 1e-8 of the log-likelihood.

    Cox, JRSS B 34 (1972); Efron, JASA 72 (1977). R: `survival::coxph`.
    """
    extras = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster, "id": id}
    frame = rewritten(model_frame(response, data, specials=("strata", "cluster", "offset"), **extras))
    fit = fit_cox(frame, ties, frame.robust_clusters(robust), conf_level, reference, stopping)
    frame.warn_of_response_among_terms()
    fit.solution.warn_if_unsafe(fit.names)
    return fit


def fit_cox(
    frame: ModelFrame, ties: str, clusters: Ints | None, conf_level: float, reference: str, stopping: str
) -> Cox:
    """The variance is robust if there are `clusters`. The caller warns of a fit that is unsafe."""
    options.choice("ties", ties, ("efron", "breslow", "exact"))
    options.choice("stopping", stopping, ("full", "gradient"))
    critical_value(conf_level)
    if frame.weights is not None and frame.weights.min() == 0:
        raise InputError("The weights of a Cox model must be positive. Drop the rows whose weight is 0.")
    if not (n_events := int(np.count_nonzero(frame.outcome.status))):
        raise InputError(f"There are no events, so a Cox model cannot be fitted. {frame.outcome.note}")
    if ties == "exact" and (clusters is not None or (frame.weights is not None and (frame.weights != 1).any())):
        raise InputError('Exact ties allow neither weights nor a robust variance. Use ties="efron".')

    design = rewritten(frame, for_strata=True).design(reference=reference)
    sets = risk_sets(frame.outcome, frame.strata, frame.weights)
    x, shift = design.matrix(frame.variables, frame.n, sets.order), frame.offset
    centres, offset_centres = centre(sets, x), np.zeros(len(sets.bounds) - 1)
    if shift is not None:
        offset_centres = centre(sets, (shift := shift[sets.order]).reshape(-1, 1))[:, 0]
    sweep = Sweep.of(sets, efron=ties == "efron")
    likelihood = (ExactLikelihood if ties == "exact" else PartialLikelihood)(sets, sweep, x, shift)
    solution = likelihood.solve(gradient_rule=stopping == "gradient")

    covariance = solution.variance
    if clusters is not None:
        clusters = clusters[sets.order]
        covariance = sandwich(covariance, likelihood.score_residuals(solution.estimate), clusters)
    return Cox(
        **frame.about(*design.notes),
        assumptions=(
            "Hazards are proportional: each hazard ratio is the same at all times.",
            "The log hazard is linear in each numeric term.",
            assumptions.CONDITIONAL_CENSORING,
            *assumptions.sampling(delayed=sets.start is not None, clustered=frame.clustered),
        ),
        names=design.names,
        solution=solution,
        covariance=covariance,
        conf_level=conf_level,
        ties=ties,
        n_events=n_events,
        recipe=Recipe.of(frame, design),
        position=frame.position,
        likelihood=likelihood,
        centres=centres,
        offset_centres=offset_centres,
        clusters=clusters,
        units=None if (units := frame.units) is None else units.copy(),
    )
