"""The robust (infinitesimal jackknife) variance of a running sum over risk sets, in linear time."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.risksets import RiskSets

_ROUNDING = 2.0**-46
SPARE_VISITS = 100_000
"""Sums that have cancelled are made afresh for as long as that visits each row 4 times, and this many more."""


def running_variance(sets: RiskSets, clusters: Ints, at_risk: Floats, event: Floats) -> Floats:
    """Σ over clusters of U², where U sums weight × derivative over a cluster's rows and over the slots so far.

    The derivative of slot j's term by a row's weight is −at_risk[j] for a row at risk, plus event[j] if it fails there.
    `clusters` is in the data's order.
    """
    weight = np.ones(len(sets.order)) if sets.weight is None else sets.weight
    variance = np.empty(len(sets.time))
    state = np.zeros((clusters.max() + 1, 3))  # per cluster: U, W, and the drift at which U was last brought up to date
    rows = (sets.status, weight, sets.units(clusters))
    _sweep(*rows, sets.first, sets.bounds, sets.entering, at_risk, event, state, variance)
    return variance


@kernel
def _change(state: Floats, cluster: int, drift: float, jump: float, joining: float) -> tuple[float, float, float]:
    """Bring one cluster up to date and change its U and W. Returns the changes in U², UW and W²."""
    w = state[cluster, 1]
    u = state[cluster, 0] - w * (drift - state[cluster, 2])
    state[cluster, 0], state[cluster, 1], state[cluster, 2] = u + jump, w + joining, drift
    return jump * (2 * u + jump), jump * (w + joining) + u * joining, joining * (2 * w + joining)


@kernel
def _rebuilt(state: Floats, clusters: Ints, drift: float) -> tuple[float, float, float]:
    """The sums of U², UW and W² over these clusters, each counted once."""
    uu = uw = ww = 0.0
    for cluster in clusters:
        if not np.isnan(state[cluster, 2]):
            _change(state, cluster, drift, 0.0, 0.0)
            u, w = state[cluster, 0], state[cluster, 1]
            uu, uw, ww = uu + u * u, uw + u * w, ww + w * w
            state[cluster, 2] = np.nan
    for cluster in clusters:
        state[cluster, 2] = drift
    return uu, uw, ww


@kernel
def _sweep(
    status: Ints,
    weight: Floats,
    cluster: Ints,
    first: Ints,
    bounds: Ints,
    entering: tuple[Ints, Ints] | None,
    at_risk: Floats,
    event: Floats,
    state: Floats,
    variance: Floats,
) -> None:
    # Between its own exits, a cluster's U drifts in proportion to its weight at risk, W. So the sums of U², UW and W²
    # step forward without visiting the clusters. The last two are rebuilt whenever half the rows have left, because
    # the drift grows as the risk set shrinks, and would magnify the rounding error that the earlier rows left in them.
    # All three are rebuilt where influences cancel, and U² falls far below the terms that it was summed from.
    visits = 4 * len(status) + SPARE_VISITS
    for stratum in range(len(bounds) - 1):
        begin, end = first[bounds[stratum]], first[bounds[stratum + 1]]
        uu = uw = ww = drift = noise = peak = top = 0.0
        if entering is None:
            for i in range(begin, end):
                ww += _change(state, cluster[i], 0.0, 0.0, weight[i])[2]
        rebuild = (begin + end) // 2
        for j in range(bounds[stratum], bounds[stratum + 1]):
            if entering is not None:
                for i in entering[0][entering[1][j] : entering[1][j + 1]]:
                    _, d_uw, d_ww = _change(state, cluster[i], drift, 0.0, weight[i])
                    uw, ww = uw + d_uw, ww + d_ww
            if first[j] >= rebuild:
                _, uw, ww = _rebuilt(state, cluster[first[j] : end], drift)
                rebuild = (first[j] + end + 1) // 2
            size = uu + at_risk[j] ** 2 * ww
            noise, peak = noise + _ROUNDING * size, max(peak, size)
            uu += at_risk[j] * (at_risk[j] * ww - 2 * uw)
            uw -= at_risk[j] * ww
            drift += at_risk[j]
            for i in range(first[j], first[j + 1]):
                d_uu, d_uw, d_ww = _change(state, cluster[i], drift, weight[i] * event[j] * (status[i] > 0), -weight[i])
                uu, uw, ww = uu + d_uu, uw + d_uw, ww + d_ww
                peak = max(peak, uu)
            if 64 * uu < peak and visits > 0:
                uu, uw, ww = _rebuilt(state, cluster[begin:end], drift)
                top, visits = max(top, peak), visits - (end - begin)
                noise, peak = 1e-26 * top, 0.0
            # A lone cluster's influences cancel exactly, and what rounding leaves of them is no variance.
            variance[j] = uu if uu > noise else 0.0
        for i in range(begin, end if stratum < len(bounds) - 2 else begin):
            state[cluster[i], 0] = state[cluster[i], 1] = state[cluster[i], 2] = 0.0
