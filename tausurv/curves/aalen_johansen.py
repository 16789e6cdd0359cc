"""The Aalen-Johansen estimate of cumulative incidence under competing risks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import Curve
from tausurv.curves.histories import read_histories, refuse
from tausurv.curves.intervals import Interval
from tausurv.curves.kaplan_meier import product_limit
from tausurv.curves.life_table import life_table, ratio
from tausurv.curves.occupancy import Moves
from tausurv.curves.rmst import horizons_within
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts, RiskSets, count


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AalenJohansen(Curve):
    title = "Aalen-Johansen estimate of cumulative incidence"

    sets: RiskSets
    clusters: Ints | None
    """The jackknife's units in the risk sets' order, or None if each row is one."""

    def time_lost(self, tau: Any = None) -> pd.DataFrame:
        """The restricted mean time lost to each cause, ∫ Fₖ(t) dt up to `tau`, with its jackknife standard error.

        `tau` is as in `rmst`. The causes' losses and the restricted mean survival time add up to `tau`.

        Andersen, Statistics in Medicine 32 (2013). R: `summary(survfit(...), rmean = tau)`.
        """
        assert self.causes is not None
        horizons = horizons_within(tau, self.counts, self.groups, product_limit(self.counts)[0])
        counts = count(self.sets, len(self.causes))
        shown = {cause: k + 1 for k, cause in enumerate(self.causes)}
        moves, survival = _moves(self.sets, counts, self.clusters), product_limit(counts)[0]
        return moves.time_table(survival[None], horizons, self.groups, "cause", shown, self.interval.conf_level)

    def versus_kaplan_meier(self, times: Any = None) -> pd.DataFrame:
        """The incidence beside 1 − Kaplan-Meier with the other causes censored, and by how much that overstates it."""
        counts = self.counts
        with np.errstate(divide="ignore"):
            steps = np.log1p(-np.minimum(ratio(counts.exits[1:], counts.n_risk), 1.0))
        naive = replace(self, estimate=0.0 - np.expm1([counts.accumulate(each) for each in steps]))
        own, other = (fit.table if times is None else fit.at(times) for fit in (self, naive))
        table = own.loc[:, :"time"].assign(estimate=own["estimate"], one_minus_km=other["estimate"])
        return table.assign(overstatement=np.maximum(other["estimate"] - own["estimate"], 0.0))

    def plot(self, ax: plots.Panels = None, *, stacked: bool = False, cause: Any = None, **look: Any) -> plots.Panels:
        """The incidence of each cause, or of those chosen: as lines, or `stacked` in a panel for each group.

        `look` goes to `plots.curves` or `plots.stacked`.
        """
        look = plots.defaults(look, ylabel="Cumulative incidence")
        if stacked:
            return plots.stacked(self.table, ax, only=cause, **look)
        return plots.curves(
            self.table, ax, only=cause, initial=0.0, at=self._at_risk, **plots.defaults(look, marks=False)
        )

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        lower, upper = super()._limits(estimate, std_err)
        if self.interval.conf_type in ("log-log", "logit"):  # Aalen's variance can be positive where these are infinite
            edge = (estimate == 1) & (std_err > 0)
            lower[edge] = upper[edge] = np.nan
        return lower, upper


def aalen_johansen(
    response: str | Surv,
    data: Any = None,
    *,
    variance: str | None = None,
    weights: Any = None,
    cluster: Any = None,
    id: Any = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> AalenJohansen:
    """The probability of having failed from each cause, Fₖ(t) = Σ S(tⱼ−) dₖⱼ/nⱼ, where S is survival from any cause.

    Status 0 is censored, and every other value is a cause. `variance` is "aalen", as in `cuminc`, or "jackknife", as in
    `survfit`. The default is the jackknife with `weights`, `cluster` or `id`, which `cuminc` lacks, and else Aalen's.

    Aalen and Johansen, Scandinavian Journal of Statistics 5 (1978). R: `cmprsk::cuminc`, `survival::survfit`.
    """
    interval = Interval(conf_type, conf_level)
    extras = {"weights": weights, "cluster": cluster, "id": id}
    frame = model_frame(response, data, specials=("strata", "cluster"), competing=True, **extras)
    if variance is None:
        variance = "jackknife" if frame.extras or frame.clustered else "aalen"
    jackknife = options.choice("variance", variance, ("aalen", "jackknife")) == "jackknife"
    if not jackknife and (frame.clustered or frame.fractional_weights):
        raise InputError('Aalen\'s variance takes neither clusters nor fractional weights. Use variance="jackknife".')
    table, units = life_table(frame), frame.robust_clusters(True) if jackknife else frame.units
    sets, counts = table.sets, table.counts
    if not counts.exits[1:].any():
        raise InputError("Every row is censored or has weight 0, so there is no incidence to estimate.")
    if id is not None:
        cure = "A competing event ends follow-up. For what happens after it, use multistate."
        refuse(table, read_histories(table).origin > 0, "follows the subject's event", cure)

    clusters = None if units is None or frame.units is None else sets.units(units)
    if jackknife:
        incidence, std_err = (each[1:] for each in _moves(sets, counts, clusters).probabilities()[:2])
    else:
        incidence, std_err = np.empty_like(counts.exits[1:]), np.empty_like(counts.exits[1:])
        for k in range(len(incidence)):
            _incidence(counts.n_risk, counts.n_left, counts.exits[k + 1], counts.bounds, incidence[k], std_err[k])
    note = "The variance is the infinitesimal jackknife." if jackknife else "The variance is Aalen's."
    fields = table.fields(incidence, std_err, note)
    return AalenJohansen(**fields, causes=frame.outcome.causes, interval=interval, sets=sets, clusters=clusters)


def _moves(sets: RiskSets, counts: Counts, clusters: Ints | None) -> Moves:
    """Competing risks are moves out of one live state."""
    n = len(sets.order)
    return Moves(
        sets=sets,
        n_states=len(counts.exits),
        origin=np.zeros(n, np.int64),
        target=sets.status,
        cluster=np.arange(n) if clusters is None else clusters,
        n_risk=counts.n_risk[None],
        n_stay=counts.n_left[None],
        begin=0.0 if sets.start is None else float(sets.start.min()),
        initial=np.ones((len(counts.bounds) - 1, 1)),
        share=np.zeros(n),
    )


@kernel
def _incidence(n_risk: Floats, n_left: Floats, own: Floats, bounds: Ints, incidence: Floats, std_err: Floats) -> None:
    # Aalen's variance is Σⱼ aⱼ (1 − gⱼ)² + bⱼ gⱼ², with gⱼ = (F(t) − F(tⱼ)) / S(tⱼ), and with a and b the variances of
    # the steps of this cause and of the others. It is quadratic in F(t), so its slope and curvature carry it forward.
    for group in range(len(bounds) - 1):
        survival, total, variance, slope, curvature, rivals = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for j in range(bounds[group], bounds[group + 1]):
            n, d = n_risk[j], own[j]
            other, share = max(n - n_left[j] - d, 0.0), survival / n if n > 0 else 0.0
            step = share * d
            total += step
            variance += step * (2 * slope + step * curvature)
            slope += step * curvature
            survival = share * n_left[j] if n_left[j] < n else survival
            a = share * share * d * ((n - d) / (n - 1) if d > 1 else 1.0)
            b = share * share * other * ((n - other) / (n - 1) if other > 1 else 1.0)
            variance += a
            rivals += share * other
            total = total if survival > 0 or rivals > 0 else 1.0
            if survival > 0:
                inverse = 1 / survival
                slope -= a * inverse
                curvature += (a + b) * inverse * inverse
            incidence[j], std_err[j] = min(total, 1.0), np.sqrt(max(variance, 0.0))
