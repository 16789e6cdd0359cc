"""The copula-graphic estimate of survival, for censoring that depends on the event in a given way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import assumptions
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import SurvivalCurve
from tausurv.curves.intervals import Interval
from tausurv.curves.life_table import life_table
from tausurv.data.surv import Surv
from tausurv.risksets import Counts
from tausurv.sensitivity.censoring import right_censored
from tausurv.sensitivity.copulas import Copula, copula_of

# φ can pass the range of doubles, so it is summed in units of the nearest power of exp(_UNIT).
_UNIT = 64.0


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
    survival, std_err = Graphic(counts).survival(chosen), np.empty(len(counts.time))
    size = counts.n_risk[counts.bounds[:-1]].repeat(np.diff(counts.bounds))
    with np.errstate(all="ignore"):
        before, after, own = map(chosen.log_slope, (counts.n_risk / size, counts.n_left / size, survival))
    _std_err(counts.n_risk, counts.n_left, counts.n_censor, counts.bounds, before, after, own, survival, std_err)
    dependence = f"{copula.capitalize()} copula with Kendall's τ = {kendall_tau:g}"
    fields = table.fields(survival, std_err, f"The {dependence} has θ = {chosen.theta:.5g}.")
    fields["assumptions"] = (f"The event and censoring times have a {dependence}.", assumptions.INDEPENDENT_ROWS)
    return CopulaGraphic(**fields, interval=interval, copula=copula, kendall_tau=float(kendall_tau), theta=chosen.theta)


class Graphic:
    """What the estimates under all copulas share: the shares at risk just before and just after each event."""

    def __init__(self, counts: Counts) -> None:
        happened, failed = counts.n_left < counts.n_risk, counts.accumulate(counts.n_event)
        slots = np.flatnonzero(happened)
        self._bounds, self._latest = np.searchsorted(slots, counts.bounds), happened.cumsum() * (failed > 0)
        size, left = counts.n_risk[counts.bounds[:-1]].repeat(np.diff(self._bounds)), counts.n_left[slots]
        self._before, self._after = counts.n_risk[slots] / size, left / size
        self._uncensored = np.flatnonzero(left + failed[slots] == size)

    def survival(self, copula: Copula) -> Floats:
        """The estimate in each slot."""
        with np.errstate(all="ignore"):
            low, high = copula.log_generator(self._before), copula.log_generator(self._after)
            unit = np.where(high < np.inf, _UNIT * np.rint(high / _UNIT), 0.0)
            sums = np.exp(high - unit) * -np.expm1(low - high)
            _add_up(sums, unit, self._bounds)
            values = copula.inverse(unit + np.log(sums))
        # Until someone is censored the sum telescopes, and the estimate is the observed share whatever the copula.
        values[self._uncensored] = self._after[self._uncensored]
        return np.append(1.0, values).take(self._latest)


@kernel
def _add_up(terms: Floats, unit: Floats, bounds: Ints) -> None:
    """Each group's running sum, in place. A term and its sum are multiples of exp(unit)."""
    for group in range(len(bounds) - 1):
        for j in range(bounds[group] + 1, bounds[group + 1]):
            terms[j] += terms[j - 1] if unit[j] == unit[j - 1] else terms[j - 1] * np.exp(unit[j - 1] - unit[j])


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
