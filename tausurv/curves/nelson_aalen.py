"""The Nelson-Aalen estimate of the cumulative hazard."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.curves.curve import SurvivalCurve
from tausurv.curves.intervals import Interval
from tausurv.curves.jackknife import running_variance
from tausurv.curves.life_table import LifeTable, life_table, ratio
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv

TIES = ("breslow", "efron")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NelsonAalen(SurvivalCurve):
    """The cumulative hazard H. Its limits and quantiles come from those of the survival function exp(−H), as in R."""

    title = "Nelson-Aalen estimate of the cumulative hazard"

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        return self.interval.hazard_limits(estimate, std_err)

    def _survival(self) -> tuple[Floats, Floats]:
        survival = np.exp(-self.estimate)
        return survival, survival * self.std_err


def nelson_aalen(
    response: str | Surv,
    data: Any = None,
    *,
    ties: str = "breslow",
    weights: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> NelsonAalen:
    """The cumulative hazard H(t) = Σ dⱼ/nⱼ over the times up to t, with variance Σ dⱼ/nⱼ², for each group.

    `ties="efron"` (Fleming and Harrington's correction, R's `ctype = 2`) lets tied events leave one at a time:
    1/n + 1/(n − 1) + … for d/n. `conf_type` names the scale for exp(−H), so "log" gives H ± z·se and "log-log" gives
    H·exp(± z·se/H). The other arguments are those of `kaplan_meier`.

    Nelson, Technometrics 14 (1972); Aalen, Annals of Statistics 6 (1978). R: `survival::survfit` with `stype = 2`.
    """
    interval, ties = Interval(conf_type, conf_level), options.choice("ties", ties, TIES)
    frame = model_frame(response, data, specials=("strata", "cluster"), weights=weights, cluster=cluster, id=id)
    table = life_table(frame)
    counts = table.counts
    hazard, at_risk, event = hazard_steps(table, ties)
    clusters = frame.robust_clusters(robust)
    if clusters is None:
        variance = counts.accumulate(at_risk, in_place=True)
    else:
        variance = running_variance(table.sets, clusters, at_risk, event)
    hazard, std_err = counts.accumulate(hazard, in_place=True), np.sqrt(variance, out=variance)
    note = "The variance is Aalen's." if clusters is None else "The variance is robust."
    return NelsonAalen(**table.fields(hazard, std_err, note), interval=interval)


def hazard_steps(table: LifeTable, ties: str) -> tuple[Floats, Floats, Floats]:
    """Each slot's increment, and its derivatives by the weight of a row at risk and of an event.

    The first derivative, without its minus sign, is also Aalen's variance of the increment.
    """
    counts, slots = table.counts, len(table.counts.time)
    if ties == "breslow" or (table.sets.weight is None and counts.n_event.max() <= 1):
        event = ratio(1.0, counts.n_risk)
        hazard = counts.n_event * event
        return hazard, hazard * event, event
    # The k-th of d tied events sees a risk set from which the share k/d of their weight has gone.
    slot = table.sets.exit[table.sets.status > 0]
    tied = np.bincount(slot, minlength=slots)
    gone = (np.arange(len(slot)) - (np.cumsum(tied) - tied)[slot]) / tied[slot]
    inverse = ratio(1.0, counts.n_risk[slot] - gone * counts.n_event[slot])
    share = inverse / tied[slot]
    step = counts.n_event[slot] * share
    terms = (step, step * inverse, share + gone * step * inverse)
    hazard, at_risk, event = (np.bincount(slot, term, slots).astype(float, copy=False) for term in terms)
    return hazard, at_risk, event
