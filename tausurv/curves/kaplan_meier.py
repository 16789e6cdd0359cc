"""The Kaplan-Meier estimate of survival."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.curves.curve import SurvivalCurve
from tausurv.curves.intervals import Interval
from tausurv.curves.jackknife import running_variance
from tausurv.curves.life_table import life_table, ratio
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KaplanMeier(SurvivalCurve):
    title = "Kaplan-Meier estimate of survival"
    initial = 1.0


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
) -> KaplanMeier:
    """The probability of being free of the event, S(t) = Π (1 − dⱼ/nⱼ) over the times up to t, for each group.

    The variance is Greenwood's, S² Σ dⱼ / (nⱼ (nⱼ − dⱼ)), which is undefined once S is 0. It is the infinitesimal
    jackknife if `robust`; that is the default with `cluster`, with fractional `weights`, or if an `id` has several
    events. `conf_type` is "log", "log-log", "plain", "logit", "arcsin" or "none".

    Kaplan and Meier, JASA 53 (1958). R: `survival::survfit`.
    """
    interval = Interval(conf_type, conf_level)
    frame = model_frame(response, data, specials=("strata", "cluster"), weights=weights, cluster=cluster, id=id)
    table = life_table(frame)
    counts = table.counts
    survival, std_err = product_limit(counts)
    if (clusters := frame.robust_clusters(robust)) is not None:
        event = ratio(1.0, counts.n_left)
        std_err = survival * np.sqrt(
            running_variance(table.sets, clusters, ratio(counts.n_event, counts.n_risk) * event, event)
        )
    note = "The variance is Greenwood's." if clusters is None else "The variance is robust."
    return KaplanMeier(**table.fields(survival, std_err, note), interval=interval)


def product_limit(counts: Counts) -> tuple[Floats, Floats]:
    """Survival from events of any cause, and Greenwood's standard error."""
    survival, std_err = np.empty(len(counts.time)), np.empty(len(counts.time))
    _product_limit(counts.n_risk, counts.n_event, counts.n_left, counts.bounds, survival, std_err)
    return survival, std_err


@kernel
def _product_limit(
    n_risk: Floats, n_event: Floats, n_left: Floats, bounds: Ints, survival: Floats, std_err: Floats
) -> None:
    for group in range(len(bounds) - 1):
        product, greenwood = 1.0, 0.0
        for j in range(bounds[group], bounds[group + 1]):
            product *= n_left[j] / n_risk[j] if n_event[j] > 0 else 1.0
            greenwood += n_event[j] / (n_risk[j] * n_left[j]) if n_event[j] > 0 else 0.0
            survival[j], std_err[j] = product, product * np.sqrt(greenwood)
