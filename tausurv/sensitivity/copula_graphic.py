"""The copula-graphic estimate of survival, for censoring that depends on the event in a given way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import assumptions
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import SurvivalCurve, spans
from tausurv.curves.intervals import Interval
from tausurv.curves.life_table import life_table
from tausurv.data.surv import Surv
from tausurv.risksets import Counts
from tausurv.sensitivity.censoring import right_censored
from tausurv.sensitivity.copulas import Copula, copula_of


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CopulaGraphic(SurvivalCurve):
    title = "Copula-graphic estimate of survival"
    initial = 1.0

    copula: str
    kendall_tau: float
    theta: float
    """The copula's own parameter."""


def copula_graphic(
    response: str | Surv,
    data: Any = None,
    *,
    kendall_tau: float | None = None,
    copula: str = "clayton",
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> CopulaGraphic:
    """Survival if the times of the event and of censoring have this copula, with this Kendall's τ.

    With the copula's generator φ, and N subjects in the group, φ(S(t)) = Σ φ((nⱼ − dⱼ)/N) − φ(nⱼ/N) over the times up
    to t. A positive τ says that the censored were at higher risk, and lowers the curve; τ = 0 gives Kaplan-Meier and
    Greenwood's variance. `copula` is "clayton", "gumbel" or "frank". The standard error takes τ as known.

    Zheng and Klein, Biometrika 82 (1995); Rivest and Wells, Journal of Multivariate Analysis 79 (2001).
    """
    if kendall_tau is None:
        raise InputError("Give kendall_tau, which the data cannot tell you. For a range, use sensitivity_envelope.")
    interval, chosen = Interval(conf_type, conf_level), copula_of(copula, kendall_tau)
    table = life_table(right_censored(response, data))
    counts = table.counts
    survival, std_err = graphic_survival(counts, chosen), np.empty(len(counts.time))
    size = counts.n_risk[counts.bounds[:-1]].repeat(np.diff(counts.bounds))
    with np.errstate(all="ignore"):
        before, after, own = map(chosen.log_slope, (counts.n_risk / size, counts.n_left / size, survival))
    _std_err(counts.n_risk, counts.n_left, counts.n_censor, counts.bounds, before, after, own, survival, std_err)
    dependence = f"{copula.capitalize()} copula with Kendall's τ = {kendall_tau:g}"
    fields = table.fields(survival, std_err, f"The {dependence} has θ = {chosen.theta:.5g}.")
    fields["assumptions"] = (f"The event and censoring times have a {dependence}.", assumptions.INDEPENDENT_ROWS)
    return CopulaGraphic(**fields, interval=interval, copula=copula, kendall_tau=float(kendall_tau), theta=chosen.theta)


def graphic_survival(counts: Counts, copula: Copula) -> Floats:
    """The estimate in each slot."""
    survival = np.empty(len(counts.time))
    for begin, end in spans(counts.bounds):
        n_risk, n_left = counts.n_risk[begin:end], counts.n_left[begin:end]
        happened = n_left < n_risk
        before, after = n_risk[happened] / n_risk[0], n_left[happened] / n_risk[0]
        with np.errstate(all="ignore"):
            low, high = copula.log_generator(before), copula.log_generator(after)
            values = copula.inverse(np.logaddexp.accumulate(high + np.log(-np.expm1(low - high))))
        # Until someone is censored the sum telescopes, and the estimate is the observed share whatever the copula.
        uncensored = np.logical_and.accumulate(before == np.append(1.0, after[:-1]))
        survival[begin:end] = np.append(1.0, np.where(uncensored, after, values))[np.cumsum(happened)]
    return survival


@kernel
def _std_err(
    n_risk: Floats,
    n_left: Floats,
    n_censor: Floats,
    bounds: Ints,
    before: Floats,
    after: Floats,
    own: Floats,
    survival: Floats,
    std_err: Floats,
) -> None:
    # The delta method. The logarithm of the share still followed takes uncorrelated binomial steps, at events and at
    # censorings. Each moves φ(S) through all later terms of the sum, and an event's also through its own. The variance
    # is quadratic in those later terms, so its slope and curvature carry it forward, in units of φ's slope at S.
    for group in range(len(bounds) - 1):
        variance, slope, curvature, unit, error = 0.0, 0.0, 0.0, np.nan, 0.0
        for j in range(bounds[group], bounds[group + 1]):
            n, left = n_risk[j], n_left[j]
            if left < n:
                rescale = 0.0 if np.isnan(unit) else np.exp(unit - own[j])
                unit, direct, spread = own[j], np.exp(after[j] - own[j]), (n - left) / (n * left)
                step = direct - np.exp(before[j] - unit)
                variance = rescale * (rescale * variance + 2 * step * slope) + step * step * curvature
                variance += spread * direct * direct
                slope = rescale * slope + step * curvature + spread * direct
                curvature += spread
                error = survival[j] * np.sqrt(variance) if left > 0 else np.nan
            if 0 < n_censor[j] < left:
                curvature += n_censor[j] / (left * (left - n_censor[j]))
            std_err[j] = error
