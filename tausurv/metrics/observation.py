"""G, the chance of being under observation just before an event time. R_E weights by its inverse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.curves.life_table import overlapping
from tausurv.data.recipe import Rows
from tausurv.data.surv import Surv
from tausurv.metrics.over_time import Sample, given_matrix
from tausurv.metrics.rank_sums import OverTime
from tausurv.models.averaging import some_rows
from tausurv.models.cox import cox
from tausurv.models.model import Model
from tausurv.risksets import Counts

_NAMED = {
    "kaplan_meier": ("the reverse Kaplan-Meier estimate", assumptions.INDEPENDENT_CENSORING),
    "recurrent": ("the share still under observation", "Observation ends independently of the events."),
    "cox": ("a Cox model of censoring on the same terms", assumptions.CONDITIONAL_CENSORING),
    "none": ("none", "Without weights, the measure depends on who is observed when."),
}


@dataclass(frozen=True, eq=False)
class Observation:
    chance: Floats | OverTime
    """Per slot, or per row and time."""
    source: str
    assumption: str


def observation(censoring: Any, sample: Sample, fit: Model | None, newdata: Any) -> Observation:
    """G as the option `censoring` asks for it."""
    if censoring is None:
        censoring = "none" if sample.transitions else "recurrent" if _recurrent(sample) else "kaplan_meier"
    if isinstance(censoring, Model):
        chance = _from_model(censoring, sample, newdata)
        return Observation(chance, "the given model of censoring", assumptions.CONDITIONAL_CENSORING)
    if not isinstance(censoring, str):
        return Observation(_given(censoring, sample), "as given", "The given chances of being observed are right.")
    about = _NAMED[options.choice("censoring", censoring, _NAMED)]
    if censoring == "kaplan_meier":
        return Observation(_reverse_kaplan_meier(sample.counts), *about)
    if censoring == "recurrent":
        return Observation(_share_observed(sample), *about)
    if censoring == "cox" and fit is None:
        raise InputError('censoring="cox" needs a fit, for its terms. Give censoring=cox(...) of the censoring times.')
    if censoring == "none" or sample.sets.status.all():
        return Observation(np.ones(len(sample.sets.time)), *about)
    rows, outcome = sample.rows, sample.outcome
    _refuse_intervals(sample)
    strata = None if rows.strata is None else rows.strata.values
    model = cox(Surv(outcome.time, outcome.status == 0), rows.x, strata=strata, weights=rows.weights, robust=False)
    return Observation(_Uncensored(model, model.rows(), np.arange(rows.n)), *about)


def _reverse_kaplan_meier(counts: Counts) -> Floats:
    """n(t) / (n S(t−)), a form that also serves delayed entry. Each stratum's largest value is 1."""
    # If all at risk fail before others enter, S would reach 0 and silence the rest. Such a step is left out.
    steps = np.divide(counts.n_left, counts.n_risk, out=np.ones(len(counts.time)), where=counts.n_left > 0)
    size = counts.n_risk / counts.previous(counts.accumulate(steps, product=True), 1.0)
    largest = np.repeat(np.maximum.reduceat(size, counts.bounds[:-1]), np.diff(counts.bounds))
    return size / np.where(largest > 0, largest, 1.0)


def _share_observed(sample: Sample) -> Floats:
    """Those at risk in any stratum, since a subject may move from one to the next with each event."""
    sets = sample.sets
    times, slot = np.unique(sets.time, return_inverse=True)
    enters = np.zeros_like(sets.exit) if sets.start is None else np.searchsorted(times, sets.start, "right")
    entered, left = (np.bincount(k, sets.weight, len(times) + 1).cumsum() for k in (enters, slot[sets.exit] + 1))
    return (entered - left)[slot] / (entered - left).max()


def _recurrent(sample: Sample) -> bool:
    """Whether a unit has several events, on rows that follow one another as one subject's do."""
    units = sample.rows.clusters
    return units is not None and sample.repeated_events and not overlapping(sample.sets, units)


def _given(values: Any, sample: Sample) -> Floats | OverTime:
    if np.ndim(values) == 2:
        return given_matrix("censoring", values, sample)
    chance, times = options.vector("censoring", values), sample.event_times
    if len(chance) != len(times) or chance.min() <= 0:
        raise InputError(
            f"censoring must hold a positive chance for each of the {len(times):,} distinct event times, but it has "
            f"{len(chance):,} values, of which the smallest is {chance.min():g}."
        )
    return chance[np.searchsorted(times, sample.sets.time).clip(max=len(times) - 1)]


def _from_model(model: Model, sample: Sample, newdata: Any) -> OverTime:
    _refuse_intervals(sample)
    rows, wanted = model.rows(newdata), sample.rows.position
    index = np.searchsorted(rows.position, wanted).clip(max=rows.n - 1)
    if rows.n_given != sample.rows.n_given or (rows.position[index] != wanted).any():
        raise InputError("The model of censoring must cover every row that is scored. Fit both to the same rows.")
    return _Uncensored(model, rows, index)


def _refuse_intervals(sample: Sample) -> None:
    if sample.outcome.start is not None:
        raise InputError("A model of censoring needs one row per subject. For (start, stop] rows, give a matrix.")


@dataclass(frozen=True, eq=False)
class _Uncensored:
    model: Model
    rows: Rows
    index: Ints

    def __call__(self, rows: Ints, times: Floats) -> Floats:
        before = np.nextafter(times, -np.inf)
        return np.exp(-self.model.cumulative_hazard(some_rows(self.rows, self.index[rows]), before))
