"""Quantiles of a step function, by R's rule or SAS's."""

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.risksets.ordering import NEAR_TIE

QUANTILE_RULES = ("r", "sas")


def step_quantiles(time: Floats, fallen: Floats, probs: Floats, rule: str = "r") -> Floats:
    """The time at which a distribution function, 0 before `time[0]`, reaches each probability.

    Where the curve rests on the probability, this is the midpoint of that stretch. If the curve ends there, R lets the
    stretch run to the last follow-up, and SAS calls the quantile not estimable. A confidence limit need not be
    monotone; then the nearest value at or past the probability counts.
    """
    origin = min(0.0, time[0])
    time, fallen = np.append(origin, time), np.append(0.0, fallen)
    levels, first = np.unique(fallen, return_index=True)
    known = ~np.isnan(levels)
    levels, reached = levels[known], np.append(time[first[known]], np.nan)
    begins = reached[np.searchsorted(levels + NEAR_TIE, probs)]
    ends = reached[np.searchsorted(levels - NEAR_TIE, probs)]
    if rule == "r":
        ends[np.abs(probs - fallen[first.max()]) < NEAR_TIE] = time[-1]
    return np.where(probs == 0, origin, np.where(probs > levels[-1] + NEAR_TIE, np.nan, (begins + ends) / 2))
