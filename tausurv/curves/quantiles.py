"""Quantiles of a step function, by R's rule or SAS's."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.columns import read_only
from tausurv.risksets import Counts
from tausurv.risksets.ordering import NEAR_TIE

QUANTILE_RULES = ("r", "sas")


def step_quantiles(counts: Counts, survival: Floats, probs: Floats, rule: str = "r") -> Floats:
    """The time at which each group's curve has fallen by each probability, in a row per group.

    Where the curve rests on the probability, this is the midpoint of that stretch. If the curve ends there, R lets the
    stretch run to the last follow-up, and SAS calls the quantile not estimable. A confidence limit need not be
    monotone; then the nearest value at or past the probability counts.
    """
    levels, place = np.unique(probs, return_inverse=True)
    origin = np.minimum(counts.time[counts.bounds[:-1], None], 0.0)
    (begins, ends), final = np.full((2, len(origin), len(levels)), np.nan), np.empty_like(origin)
    for reached, allowance in ((begins, NEAR_TIE), (ends, -NEAR_TIE)):
        _reach(counts.time, read_only(survival), counts.bounds, levels, allowance, reached, final)
    if rule == "r":
        ends = np.where(np.abs(levels - final) < NEAR_TIE, counts.time[counts.bounds[1:, None] - 1], ends)
    return np.where(levels == 0, origin, (begins + ends) / 2)[:, place]


@kernel
def _reach(
    time: Floats, survival: Floats, bounds: Ints, probs: Floats, allowance: float, reached: Floats, final: Floats
) -> None:
    """When the curve first has the least fall that reaches each probability, and the last new value of that fall."""
    least = np.empty(len(probs))
    for group in range(len(bounds) - 1):
        least[:] = np.inf
        k, previous, missing, floored = 0, 0.0, False, False
        for j in range(bounds[group] - 1, bounds[group + 1]):
            begun = j >= bounds[group]
            fallen = 1 - survival[j] if begun else 0.0
            # The values to which a limit can return are 1, 0 and missing.
            if not (fallen == 0 or (floored and fallen == 1) or (missing and np.isnan(fallen))):
                previous, missing, floored = fallen, missing or np.isnan(fallen), floored or fallen == 1
            while k < len(probs) and probs[k] <= fallen + allowance:
                k += 1
            while k > 0 and probs[k - 1] > fallen + allowance:
                k -= 1
            if k > 0 and fallen < least[k - 1]:
                least[k - 1], reached[group, k - 1] = fallen, time[j] if begun else min(time[j + 1], 0.0)
        final[group, 0] = previous
        for k in range(len(probs) - 2, -1, -1):
            if least[k] == np.inf:
                reached[group, k] = reached[group, k + 1]
