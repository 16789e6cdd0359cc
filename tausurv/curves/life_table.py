"""The steps that every estimator of a curve begins and ends with."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core import assumptions
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.data.frame import ModelFrame
from tausurv.risksets import Counts, RiskSets, count, risk_sets
from tausurv.risksets.ordering import earlier_alike, sort_with_order, unsorted


@dataclass(frozen=True, eq=False)
class LifeTable:
    frame: ModelFrame
    groups: tuple[str, ...] | None
    sets: RiskSets
    counts: Counts

    @property
    def assumptions(self) -> tuple[str, ...]:
        sampling = assumptions.sampling(delayed=self.sets.start is not None, clustered=self.frame.clustered)
        return (assumptions.INDEPENDENT_CENSORING, *sampling)

    def fields(self, estimate: Floats, std_err: Floats, *notes: str) -> dict[str, Any]:
        """A `Curve`'s fields, given its values in each slot.

        As in R, where a subject's next row takes over, a row that ends without an event is no censoring, and its time
        alone makes no row of the table.
        """
        sets, counts, delayed = self.sets, self.counts, self.sets.start is not None
        if delayed and (subject := self.frame.codes("id")) is not None:
            censored = (sets.status == 0) & ~continued(sets, subject)
            exits = counts.exits.copy()
            exits[0] = np.bincount(sets.exit, censored if sets.weight is None else censored * sets.weight)
            keep = np.flatnonzero(np.bincount(sets.exit, censored | (sets.status > 0)))
            counts = replace(counts, exits=exits).take(keep)
            estimate, std_err = estimate.take(keep, axis=-1), std_err.take(keep, axis=-1)
        return self.frame.about(*notes) | {
            "assumptions": self.assumptions,
            "groups": self.groups,
            "counts": counts,
            "estimate": estimate,
            "std_err": std_err,
            "delayed": sets if delayed else None,
        }


def life_table(frame: ModelFrame) -> LifeTable:
    """Count by group. As in R's `survfit`, a strata() term is one more way to name groups."""
    groups = frame.groups(with_strata=True)
    sets = risk_sets(frame.outcome, groups, frame.weights)
    return LifeTable(frame, groups.levels if groups else None, sets, count(sets, len(frame.outcome.causes)))


def continued(sets: RiskSets, subject: Ints) -> Bools:
    """Which (start, stop] rows are followed, without a gap and in the same stratum, by another of their subject's."""
    assert sets.start is not None
    previous = earlier_alike(subject.take(sets.order))
    following = np.flatnonzero(previous >= sets.first[sets.bounds[:-1]].repeat(np.diff(sets.first[sets.bounds])))
    row, result = previous.take(following), np.zeros(len(subject), np.bool_)
    result[row] = sets.start.take(following) == sets.stop.take(row)
    return result


def previous_rows(sets: RiskSets, subject: Ints) -> Ints:
    """For each sorted row: its subject's row that stops last before it, in any stratum, or −1."""
    if len(sets.bounds) == 2:
        return earlier_alike(subject.take(sets.order))
    by_time = sort_with_order(sets.stop)[1]
    previous = earlier_alike(subject.take(sets.order).take(by_time))
    return unsorted(np.append(by_time, -1).take(previous), by_time)


def overlapping(sets: RiskSets, subject: Ints) -> int:
    """How many rows start before the previous one of their subject has stopped, in any stratum."""
    if sets.start is None:
        return len(subject) - int(np.count_nonzero(np.bincount(subject)))
    previous = previous_rows(sets, subject)
    return int(np.count_nonzero((previous >= 0) & (sets.start < sets.stop.take(previous))))


def ratio(numerator: Any, denominator: Floats) -> Floats:
    """A quotient of counts, which is 0 where the denominator is."""
    with np.errstate(all="ignore"):
        quotient = numerator / denominator
    if not denominator.all():
        quotient[..., denominator == 0] = 0.0
    return quotient
