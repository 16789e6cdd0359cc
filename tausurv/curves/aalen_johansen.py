"""The Aalen-Johansen estimate of cumulative incidence under competing risks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.curves.curve import Curve
from tausurv.curves.intervals import Interval
from tausurv.curves.life_table import life_table
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AalenJohansen(Curve):
    title = "Aalen-Johansen estimate of cumulative incidence"


def aalen_johansen(
    response: str | Surv, data: Any = None, *, variance: str = "aalen", conf_type: str = "log", conf_level: float = 0.95
) -> AalenJohansen:
    """The probability of having failed from each cause, Fₖ(t) = Σ S(tⱼ−) dₖⱼ/nⱼ, where S is survival from any cause.

    Status 0 is censored, and every other value is a cause.

    Aalen and Johansen, Scandinavian Journal of Statistics 5 (1978). R: `cmprsk::cuminc`.
    """
    interval = Interval(conf_type, conf_level)
    options.choice("variance", variance, ("aalen",))
    frame = model_frame(response, data, specials=("strata",), competing=True)
    if frame.outcome.start is not None:
        raise InputError("aalen_johansen takes Surv(time, status), not (start, stop] rows.")
    if not frame.outcome.status.any():
        raise InputError("Every row is censored, so there is no cause whose incidence could be estimated.")
    table = life_table(frame)
    counts = table.counts
    incidence, std_err = np.empty_like(counts.exits[1:]), np.empty_like(counts.exits[1:])
    for k in range(len(incidence)):
        _incidence(counts.n_risk, counts.n_left, counts.exits[k + 1], counts.bounds, incidence[k], std_err[k])
    return AalenJohansen(**table.fields(incidence, std_err), causes=frame.outcome.causes, interval=interval)


@kernel
def _incidence(n_risk: Floats, n_left: Floats, own: Floats, bounds: Ints, incidence: Floats, std_err: Floats) -> None:
    # Aalen's variance is Σⱼ aⱼ (1 − gⱼ)² + bⱼ gⱼ², with gⱼ = (F(t) − F(tⱼ)) / S(tⱼ), and with a and b the variances of
    # the steps of this cause and of the others. It is quadratic in F(t), so its slope and curvature carry it forward.
    for group in range(len(bounds) - 1):
        survival, total, variance, slope, curvature = 1.0, 0.0, 0.0, 0.0, 0.0
        for j in range(bounds[group], bounds[group + 1]):
            n, d = n_risk[j], own[j]
            other, share = n - n_left[j] - d, survival / n
            step = share * d
            total += step
            variance += step * (2 * slope + step * curvature)
            slope += step * curvature
            survival = share * n_left[j] if n_left[j] < n else survival
            a = share * share * d * ((n - d) / (n - 1) if d > 1 else 1.0)
            b = share * share * other * ((n - other) / (n - 1) if other > 1 else 1.0)
            variance += a
            if survival > 0:
                slope -= a / survival
                curvature += (a + b) / (survival * survival)
            incidence[j], std_err[j] = min(total, 1.0), np.sqrt(max(variance, 0.0))
