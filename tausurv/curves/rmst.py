"""The restricted mean survival time, and its contrasts between groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value, normal_p_value
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.curves.areas import Areas, remaining_area
from tausurv.curves.curve import group_column, labels
from tausurv.curves.intervals import Interval
from tausurv.curves.kaplan_meier import KaplanMeier, log_derivatives, product_limit, survival_curve
from tausurv.curves.life_table import LifeTable, life_table
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts
from tausurv.risksets.ordering import NEAR_TIE

MAX_ROBUST_HORIZONS = 1_000
_ROUNDING = 1e-13


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RestrictedMean(Result):
    """`estimate`, `variance` and `covariance` have a row per group and a column per horizon."""

    curve: KaplanMeier
    """The curves whose areas these are."""
    tau: Floats
    discount: float
    value: float
    estimate: Floats
    variance: Floats
    covariance: Floats
    """With the first group's estimate. Only clusters that span groups make it other than 0."""

    @property
    def table(self) -> pd.DataFrame:
        estimate, std_err = self.estimate.flatten(), np.sqrt(self.variance).ravel()
        width = critical_value(self.curve.interval.conf_level) * std_err
        keys = group_column(self.curve.groups, len(self.tau)) | {"tau": np.tile(self.tau, len(self.estimate))}
        values = {"estimate": estimate, "std_err": std_err, "lower": estimate - width, "upper": estimate + width}
        return pd.DataFrame(keys | values)

    @property
    def contrasts(self) -> pd.DataFrame:
        """Each later group's difference from the first, and its ratio to it. Without groups there are no rows.

        A ratio's limits and test are on the log scale; its `std_err` is that of the ratio itself. Before any event
        there is no variance, and no test.
        """
        first, other, covariance = self.estimate[0], self.estimate[1:], self.covariance[1:]
        with np.errstate(all="ignore"):
            ratio = other / first
            relative = self.variance[1:] / other**2 + self.variance[0] / first**2 - 2 * covariance / (other * first)
            absolute = self.variance[1:] + self.variance[0] - 2 * covariance
            centre = np.stack([other - first, np.log(ratio)], axis=1)
            spread = np.sqrt(np.maximum(np.stack([absolute, relative], axis=1), 0))
            width = critical_value(self.curve.interval.conf_level) * spread
            statistic = np.where(spread > 0, centre / spread, np.nan)
            values = {
                "estimate": np.stack([other - first, ratio], axis=1),
                "std_err": np.stack([spread[:, 0], ratio * spread[:, 1]], axis=1),
                "statistic": statistic,
                "p_value": normal_p_value(statistic),
                "lower": centre - width,
                "upper": centre + width,
            }
            for side in ("lower", "upper"):
                values[side][:, 1] = np.exp(values[side][:, 1])
        group, contrast, horizon = np.indices(centre.shape).reshape(3, -1)
        keys = {
            "group": labels(group + 1, self.curve.groups or ()),
            "contrast": labels(contrast, ("difference", "ratio")),
            "tau": self.tau[horizon],
        }
        return pd.DataFrame(keys | {name: column.ravel() for name, column in values.items()})

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """The curves with their areas shaded, or for several horizons the means. `look` goes to `plots.curves`."""
        table = self.table
        if len(self.tau) > 1:
            look = plots.defaults(look, xlabel="Horizon τ", ylabel="Restricted mean")
            return plots.curves(table.rename(columns={"tau": "time"}), ax, steps=False, **look)
        remarks = [f"{a:.4g} ({b:.4g} to {c:.4g})" for a, b, c in table[["estimate", "lower", "upper"]].to_numpy()]
        title = f"Restricted mean to {self.tau[0]:g}" + ", discounted" * bool(self.discount)
        title += f", valued at {self.value:g}" * (self.value != 1)
        look = plots.defaults(look, shade_to=self.tau[0], remarks=remarks, title=title, bands=False, marks=False)
        return self.curve.plot(ax, kind="survival", **look)

    def _heading(self) -> str:
        return f"Restricted mean survival time, with {100 * self.curve.interval.conf_level:g}% intervals"

    def _footer(self) -> tuple[str, ...]:
        if self.curve.groups is None or len(self.tau) > 1:
            return ()
        return tuple(
            f"{row['group']} against {self.curve.groups[0]}: {row['contrast']} {row['estimate']:.5g} "
            f"({row['lower']:.5g} to {row['upper']:.5g}), p = {row['p_value']:.4g}."
            for row in self.contrasts.head(20).to_dict("records")
        )


def rmst(
    response: str | Surv,
    data: Any = None,
    *,
    tau: Any = None,
    discount: float = 0.0,
    value: float = 1.0,
    weights: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    conf_level: float = 0.95,
) -> RestrictedMean:
    """The mean time free of the event up to `tau`, ∫ value · exp(−discount · t) S(t) dt from 0, for each group.

    S is the Kaplan-Meier estimate. `tau` is a number, or a list for the mean as a function of τ. It may not pass a
    group's follow-up unless that group's curve has reached 0; by default it is the last time that allows. `discount` is
    a continuous rate per unit of time, and `value` is what a unit is worth, such as a utility or a revenue.

    The variance is Σ Aⱼ² dⱼ / (nⱼ (nⱼ − dⱼ)), where Aⱼ is the area from tⱼ to τ. It is robust when that of
    `kaplan_meier` is, and contrasts then allow for clusters that span groups.

    Irwin, Journal of Hygiene 47 (1949); Royston and Parmar, BMC Medical Research Methodology 13 (2013).
    R: `summary(survfit(...), rmean = tau)`.
    """
    interval = Interval("log", conf_level)
    discount, value = options.number("discount", discount, 0, closed=True), options.number("value", value, 0)
    frame = model_frame(response, data, specials=("strata", "cluster"), weights=weights, cluster=cluster, id=id)
    if frame.outcome.start is not None and frame.outcome.start.min() < 0:
        raise InputError("The restricted mean counts from time 0, but some rows start before it. Shift the times.")
    table, clusters = life_table(frame), frame.robust_clusters(robust)
    counts = table.counts
    survival, std_err = product_limit(counts)
    horizons = horizons_within(tau, counts, table.groups, survival)
    area, variance = Areas(counts, horizons, discount).with_variance(survival, log_derivatives(counts)[0])
    covariance = np.zeros_like(area)
    if clusters is not None:
        variance, covariance = _jackknife(table, clusters, survival, horizons, discount)
        variance[variance < (_ROUNDING * area) ** 2] = 0.0  # as in a lone cluster, whose influences cancel
        covariance[(variance == 0) | (variance[0] == 0)] = 0.0
    curve = survival_curve(table, survival, std_err, clusters, interval)
    notes = ["tau is the last time that every group's follow-up allows."] * (tau is None)
    if discount or value != 1:
        notes.append(f"A unit of time is worth {value:g}, discounted at the continuous rate {discount:g}.")
    return RestrictedMean(
        **frame.about(*curve.notes[1:], *notes),
        assumptions=(*curve.assumptions, "The horizon was chosen without looking at the curves."),
        curve=curve,
        tau=horizons,
        discount=discount,
        value=value,
        estimate=value * area,
        variance=value**2 * variance,
        covariance=value**2 * covariance,
    )


def horizons_within(tau: Any, counts: Counts, groups: tuple[str, ...] | None, survival: Floats) -> Floats:
    """The horizons, none of which needs a curve to be carried past its data."""
    # A row of weight 0 is no follow-up.
    ends = np.maximum.reduceat(np.where(counts.n_risk > 0, counts.time, 0.0), counts.bounds[:-1])
    limits = np.where(survival[counts.bounds[1:] - 1] > 0, ends, np.inf)
    limit, shortest = float(limits.min()), int(limits.argmin())
    horizons = options.vector("tau", min(limit, ends.max()) if tau is None else tau, 0)
    if horizons.max() > limit + NEAR_TIE * max(limit, 1.0):
        whose = f" of group {groups[shortest]!r}" if groups else ""
        raise InputError(
            f"tau = {horizons.max():.10g} is past the follow-up{whose}, which ends at {limit:.10g} with the curve "
            f"above zero, so the area beyond is unknown. Use a tau of at most {limit:.10g}."
        )
    return horizons


def _jackknife(table: LifeTable, clusters: Ints, survival: Floats, tau: Floats, discount: float) -> Floats:
    """The variances, and the covariances with the first group, from each cluster's influence on each group's area."""
    if len(tau) > MAX_ROBUST_HORIZONS:
        raise InputError(f"A robust variance takes at most {MAX_ROBUST_HORIZONS:,} values of tau, not {len(tau):,}.")
    sets, counts, size = table.sets, table.counts, int(clusters.max()) + 1
    cell, cells = pd.factorize(sets.stratum * size + clusters[sets.order])
    group, cluster = np.divmod(cells, size)
    at_risk, event = log_derivatives(counts)
    result = np.empty((2, len(counts.bounds) - 1, len(tau)))
    for k, horizon in enumerate(tau):
        remaining = remaining_area(counts, survival, horizon, discount)
        drift = counts.accumulate(remaining * at_risk)
        rows = drift[sets.exit] - sets.status * (remaining * event)[sets.exit]
        if sets.entry is not None:
            rows -= counts.previous(drift, 0.0)[sets.entry]
        influence = np.bincount(cell, rows if sets.weight is None else rows * sets.weight)
        on_first = np.bincount(cluster, influence * (group == 0), size)
        result[:, :, k] = np.bincount(group, influence**2), np.bincount(group, influence * on_first[cluster])
    return result
