"""The Kaplan-Meier estimate of survival."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.curves.curve import SurvivalCurve
from tausurv.curves.intervals import Interval
from tausurv.curves.jackknife import running_variance
from tausurv.curves.life_table import LifeTable, life_table, ratio
from tausurv.curves.quantiles import QUANTILE_RULES
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KaplanMeier(SurvivalCurve):
    title = "Kaplan-Meier estimate of survival"
    initial = 1.0

    past_end: str = "carry"

    def at(self, times: Any) -> pd.DataFrame:
        """As `Curve.at`, but with `past_end="missing"` a curve that ends above 0 has no value past its follow-up."""
        table = super().at(times)
        if self.past_end == "missing":
            ends = self.counts.time[self.counts.bounds[1:] - 1]
            unknown = (table["time"] > ends.repeat(len(table) // len(ends))) & (table["estimate"] > 0)
            table.loc[unknown, ["estimate", "std_err", "lower", "upper"]] = np.nan
        return table


def kaplan_meier(
    response: str | Surv,
    data: Any = None,
    *,
    weights: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
    quantile_rule: str = "r",
    past_end: str = "carry",
) -> KaplanMeier:
    """The probability of being free of the event, S(t) = Π (1 − dⱼ/nⱼ) over the times up to t, for each group.

    The variance is Greenwood's, S² Σ dⱼ / (nⱼ (nⱼ − dⱼ)), which is undefined once S is 0. It is the infinitesimal
    jackknife if `robust`; that is the default with `cluster`, with fractional `weights`, or if an `id` has several
    events. `conf_type` is "log", "log-log", "plain", "logit", "arcsin" or "none".

    SAS calls two things not estimable for which R gives a number. `quantile_rule="sas"` leaves a quantile missing if
    the curve reaches it but never falls further. `past_end="missing"` leaves `at` missing past a group's follow-up,
    unless its curve has reached 0.

    Kaplan and Meier, JASA 53 (1958). R: `survival::survfit`.
    """
    interval = Interval(conf_type, conf_level)
    options.choice("quantile_rule", quantile_rule, QUANTILE_RULES)
    options.choice("past_end", past_end, ("carry", "missing"))
    frame = model_frame(response, data, specials=("strata", "cluster"), weights=weights, cluster=cluster, id=id)
    table = life_table(frame)
    curve = survival_curve(table, *product_limit(table.counts), frame.robust_clusters(robust), interval)
    return replace(curve, quantile_rule=quantile_rule, past_end=past_end)


def survival_curve(
    table: LifeTable, survival: Floats, std_err: Floats, clusters: Ints | None, interval: Interval
) -> KaplanMeier:
    """The result for a product-limit estimate. With clusters, a robust standard error replaces Greenwood's."""
    if clusters is not None:
        std_err = running_variance(table.sets, clusters, *log_derivatives(table.counts))
        np.multiply(survival, np.sqrt(std_err, out=std_err), out=std_err)
    note = "The variance is Greenwood's." if clusters is None else "The variance is robust."
    return KaplanMeier(**table.fields(survival, std_err, note), interval=interval)


def log_derivatives(counts: Counts) -> tuple[Floats, Floats]:
    """How each step of log S rises with the weight of a row at risk, and falls with that of an event.

    The first is also Greenwood's variance of the step. Both are 0 once nobody is left.
    """
    event = ratio(1.0, counts.n_left)
    return ratio(counts.n_event, counts.n_risk) * event, event


def product_limit(counts: Counts) -> tuple[Floats, Floats]:
    """Survival from events of any cause, and Greenwood's standard error."""
    survival, std_err = np.empty(len(counts.time)), np.empty(len(counts.time))
    _product_limit(counts.n_risk, counts.n_event, counts.n_left, counts.bounds, survival, std_err)
    return survival, std_err


@kernel
def _product_limit(
    n_risk: Floats, n_event: Floats, n_left: Floats, bounds: Ints, survival: Floats, std_err: Floats
) -> None:
    for j in range(len(survival)):  # the divisions have a loop of their own, which is vectorized
        factor, term = n_left[j] / n_risk[j], n_event[j] / (n_risk[j] * n_left[j])
        survival[j], std_err[j] = factor if n_event[j] > 0 else 1.0, term if n_event[j] > 0 else 0.0
    for group in range(len(bounds) - 1):
        product, greenwood = 1.0, 0.0
        for j in range(np.uint64(bounds[group]), np.uint64(bounds[group + 1])):
            product, greenwood = product * survival[j], greenwood + std_err[j]
            survival[j], std_err[j] = product, greenwood
    for j in range(len(survival)):
        std_err[j] = survival[j] * np.sqrt(std_err[j])
