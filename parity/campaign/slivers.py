"""Horizons and breaks that cut a sliver from follow-up. Like the rules of `conditioning`, these read only the data."""

import warnings

import numpy as np

from parity.analysis import Analysis
from parity.campaign.conditioning import ROUNDING
from parity.tolerances import CLOSED_FORM
from tausurv import FitWarning, InputError
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.curves.event_rate import overshoot
from tausurv.data.frame import model_frame
from tausurv.data.surv import Outcome
from tausurv.risksets import risk_sets

SLIVER = "sliver of time"
SLIVER_RULE = {
    SLIVER: "A horizon passes a group's first event, or a group's longest stay in an interval lasts, for less than "
    "1e-4 of the time itself. A change of 1e-15 in the time then moves a result that is made of that difference "
    "alone by more than its tolerance of 1e-11."
}
_METHODS = ("rmst", "sensitivity_envelope", "event_rate")
_THIN = ROUNDING / CLOSED_FORM


def cuts_a_sliver(analysis: Analysis) -> bool:
    """Whether the option `tau` of a restricted mean does, or `breaks` of a rate."""
    tau, breaks = (analysis.options.get(key) for key in ("tau", "breaks"))
    if analysis.method not in _METHODS or (tau is None and breaks is None):
        return False
    try:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            weights = analysis.options.get("weights")
            frame = model_frame(analysis.formula, analysis.data, specials=("strata", "cluster"), weights=weights)
            groups = frame.groups(with_strata=True)
    except InputError:
        return False
    group = groups.values if groups else np.zeros(frame.n, np.int64)
    thin, ends = (_thin_horizon, tau) if breaks is None else (_thin_interval, breaks)
    counted = np.full(frame.n, True) if frame.weights is None else frame.weights > 0
    return thin(frame.outcome, group, counted, np.array(ends, float, ndmin=1))


def _thin_horizon(outcome: Outcome, group: Ints, counted: Bools, tau: Floats) -> bool:
    first, sets = np.full(group.max() + 1, np.inf), risk_sets(outcome)
    merged = sets.unsort(sets.time[sets.exit])  # to the first of its near ties, of whatever group or weight
    np.minimum.at(first, group, np.where(counted & (outcome.status > 0), merged, np.inf))
    past = tau[:, None] - first
    return bool(((past > 0) & (past < _THIN * tau[:, None])).any())


def _thin_interval(outcome: Outcome, group: Ints, counted: Bools, breaks: Floats) -> bool:
    start, stop = 0.0 if outcome.start is None else outcome.start, outcome.time
    for low, high in zip(breaks, [*breaks[1:], np.inf], strict=True):
        inside = np.maximum(np.minimum(stop, high) - np.maximum(start, low), 0) * (stop > low + overshoot(outcome))
        longest = np.zeros(group.max() + 1)
        np.maximum.at(longest, group, inside * counted)
        if ((longest > 0) & (longest < _THIN * abs(low))).any():
            return True
    return False
