"""The steps that every estimator of a curve begins and ends with."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import assumptions
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.data.frame import ModelFrame
from tausurv.risksets import Counts, RiskSets, count, risk_sets
from tausurv.risksets.ordering import partition, sort_with_order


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
            bounds = np.searchsorted(keep, counts.bounds)
            counts = Counts(counts.time[keep], bounds, counts.n_risk[keep], counts.n_left[keep], exits[:, keep])
            estimate, std_err = estimate[..., keep], std_err[..., keep]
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
    subject = subject[sets.order]
    by_subject, _ = partition(subject, int(subject.max()) + 1)
    row, following = by_subject[:-1], by_subject[1:]
    result = np.zeros(len(subject), np.bool_)
    same = (subject[row] == subject[following]) & (sets.stratum[row] == sets.stratum[following])
    result[row] = same & (sets.start[following] == sets.time[sets.exit[row]])
    return result


def overlapping(sets: RiskSets, subject: Ints) -> int:
    """How many rows start before the previous one of their subject has stopped, in any stratum."""
    subjects = int(subject.max()) + 1
    if sets.start is None:
        return len(subject) - int(np.count_nonzero(np.bincount(subject)))
    stop, rows = sort_with_order(sets.time[sets.exit])
    subject = subject[sets.order][rows]
    by_subject, _ = partition(subject, subjects)
    subject, start, stop = subject[by_subject], sets.start[rows][by_subject], stop[by_subject]
    return int(np.count_nonzero((subject[1:] == subject[:-1]) & (start[1:] < stop[:-1])))


def ratio(numerator: Any, denominator: Floats) -> Floats:
    """A quotient of counts, which is 0 where the denominator is."""
    with np.errstate(all="ignore"):
        quotient = numerator / denominator
    if not denominator.all():
        quotient[..., denominator == 0] = 0.0
    return quotient
