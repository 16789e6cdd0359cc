"""Cox's proportional-hazards model."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.data.columns import Factor
from tausurv.data.frame import model_frame
from tausurv.data.recipe import Recipe, Rows
from tausurv.data.surv import Outcome, Surv
from tausurv.models.newton import maximize
from tausurv.models.partial_likelihood import PartialLikelihood, centre, linear_predictor
from tausurv.models.regression import Regression
from tausurv.models.sandwich import sandwich
from tausurv.risksets import risk_sets


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cox(Regression):
    ratio = "hazard_ratio"

    ties: str
    n_events: int
    position: Ints
    """Where each of the rows used stands in the user's data."""
    likelihood: PartialLikelihood
    centres: Floats
    """What was subtracted from the covariates, in a row per stratum."""
    offset_centres: Floats
    clusters: Ints | None
    """The units of the robust variance in the risk sets' order, or None if the variance is model-based."""

    @property
    def loglik_null(self) -> float:
        """The log partial likelihood with every coefficient at 0."""
        return self.solution.start.loglik

    def sorted_risk_score(self) -> Floats:
        """The linear predictor in the risk sets' order, up to a constant in each stratum."""
        return linear_predictor(self.likelihood, self.solution.estimate)

    def _own_rows(self) -> Rows:
        likelihood, sets, levels = self.likelihood, self.likelihood.sets, self.recipe.strata
        x = sets.unsort(likelihood.x + self.centres[sets.stratum])
        offset = None if likelihood.offset is None else likelihood.offset + self.offset_centres[sets.stratum]
        start, offset, weights = (None if v is None else sets.unsort(v) for v in (sets.start, offset, sets.weight))
        outcome = Outcome(start, sets.unsort(sets.time[sets.exit]), sets.unsort(sets.status), ("1",), self.notes[0])
        strata = None if levels is None else Factor(sets.unsort(sets.stratum), levels)
        clusters = None if self.clusters is None else sets.unsort(self.clusters)
        return Rows(x, offset, strata, self.position, self.n + self.n_dropped, outcome, weights, clusters)

    def _heading(self) -> str:
        return f"Cox model, {self.ties.capitalize()} ties{', robust variance' * (self.clusters is not None)}"

    def _footer(self) -> tuple[str, ...]:
        return (*super()._footer(), f"Log partial likelihood = {self.loglik:.7g}, with {self.n_events:,} events.")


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
) -> Cox:
    """Fit the hazard λ(t | x) = λ₀(t) exp(xβ + offset), with a baseline λ₀ for each stratum, by partial likelihood.

    `ties` is "efron" or "breslow". `strata`, `offset` and `cluster` may also be terms of the formula. The variance is
    robust by default with clusters, fractional weights, or an `id` that has several events. A column that earlier ones
    determine gets a missing coefficient; one that runs off to infinity gives a `FitWarning`.

    Cox, JRSS B 34 (1972); Efron, JASA 72 (1977). R: `survival::coxph`.
    """
    ties = options.choice("ties", ties, ("efron", "breslow"))
    critical_value(conf_level)
    extras = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster, "id": id}
    frame = model_frame(response, data, specials=("strata", "cluster", "offset"), **extras)
    if frame.weights is not None and frame.weights.min() == 0:
        raise InputError("The weights of a Cox model must be positive. Drop the rows whose weight is 0.")
    if not (n_events := int(np.count_nonzero(frame.outcome.status))):
        raise InputError(f"There are no events, so a Cox model cannot be fitted. {frame.outcome.note}")

    design, sets = frame.design(), risk_sets(frame.outcome, frame.strata, frame.weights)
    x, shift = design.matrix(frame.variables, frame.n, sets.order), frame.offset
    centres, offset_centres = centre(sets, x), np.zeros(len(sets.bounds) - 1)
    if shift is not None:
        offset_centres = centre(sets, (shift := shift[sets.order]).reshape(-1, 1))[:, 0]
    likelihood = PartialLikelihood(sets, x, shift, efron=ties == "efron")
    weight = n_events if sets.weight is None else float(sets.weight @ sets.status)
    solution = maximize(likelihood, np.zeros(x.shape[1]), weight, weight / n_events)
    solution.warn_if_unsafe(design.names)

    covariance, clusters = solution.variance, frame.robust_clusters(robust)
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
    )
