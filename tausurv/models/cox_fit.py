"""The state of a fitted Cox model, from which its tests, residuals and predictions are computed."""

from dataclasses import dataclass
from functools import cached_property

from tausurv.core.arrays import Floats, Ints
from tausurv.data.columns import Factor
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome
from tausurv.models.baseline import Baseline
from tausurv.models.by_row import row_products
from tausurv.models.partial_likelihood import PartialLikelihood, uncentred
from tausurv.models.regression import Regression


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CoxFit(Regression):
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
    units: Ints | None
    """Each row's cluster, or else its subject, in the data's order, whichever variance is reported."""

    @property
    def loglik_null(self) -> float:
        """The log partial likelihood with every coefficient at 0."""
        return self.solution.start.loglik

    @cached_property
    def baseline(self) -> Baseline:
        """The hazard's increments in each stratum, for a row at that stratum's `centres` and `offset_centres`."""
        return Baseline(self.likelihood, self.solution.estimate, self.centres, self.offset_centres)

    def sorted_risk_score(self) -> Floats:
        """The linear predictor in the risk sets' order, up to a constant in each stratum."""
        return row_products(self.likelihood.x, self.solution.estimate, self.likelihood.offset)

    def _own_rows(self) -> Rows:
        likelihood, sets, levels = self.likelihood, self.likelihood.sets, self.recipe.strata
        x = uncentred(sets, likelihood.x, self.centres)
        offset = None if likelihood.offset is None else likelihood.offset + self.offset_centres[sets.stratum]
        start, offset, weights = (None if v is None else sets.unsort(v) for v in (sets.start, offset, sets.weight))
        outcome = Outcome(start, sets.unsort(sets.time[sets.exit]), sets.unsort(sets.status), ("1",), self.notes[0])
        strata = None if levels is None else Factor(sets.unsort(sets.stratum), levels)
        clusters = None if self.clusters is None else sets.unsort(self.clusters)
        return Rows(x, offset, strata, self.position, self.n + self.n_dropped, outcome, weights, clusters)
