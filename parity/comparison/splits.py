"""Which rows are fitted and which are scored. A subject's rows always go the same way."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from parity.comparison.spec import FOLDS, CompareSpec
from tausurv import InputError
from tausurv.core.arrays import Bools, Ints
from tausurv.data.surv import Outcome

FEWEST_EVENTS = 5
"""Subjects with an event, in each part that is scored."""


@dataclass(frozen=True)
class Split:
    scheme: Literal["hold-out", "cross-validation", "in sample"]
    words: str
    held_out: list[Bools | None]
    """For each fold, the rows that are scored. None scores the rows that were fitted."""


def split(outcome: Outcome, subjects: Ints | None, spec: CompareSpec) -> Split:
    """`subjects` numbers each row's subject from 0. Those with an event, and those without, are dealt out evenly."""
    asked = spec.holdout is not None or spec.folds is not None
    if spec.folds == 1:
        return _in_sample("The plan asks for it.")
    if subjects is None and outcome.start is not None:
        reason = 'These are (start, stop] rows, and no subject is named. Add subject = "COLUMN" to [compare].'
        if asked:
            raise InputError(f"A subject's rows must stay together when the rows are split. {reason}")
        return _in_sample(reason)
    units = np.arange(len(outcome.time)) if subjects is None else subjects
    failed = np.bincount(units, outcome.status > 0) > 0
    shuffled = np.random.default_rng(spec.seed).permutation(len(failed))
    place = np.empty(len(failed), np.intp)
    place[shuffled[np.argsort(failed[shuffled], kind="stable")]] = np.arange(len(failed))
    how = f"seed {spec.seed}" + (", with each subject’s rows kept together" if subjects is not None else "")
    if spec.holdout is not None:
        parts = [np.floor((place + 1) * spec.holdout) > np.floor(place * spec.holdout)]
        size = int(parts[0][units].sum())
        words = f"Fitted to {len(units) - size:,} rows, and scored on the {size:,} that were held out ({how})."
    else:
        parts = [place % (spec.folds or FOLDS) == k for k in range(spec.folds or FOLDS)]
        words = f"Scored by {len(parts)}-fold cross-validation ({how}). Each score is the mean over the folds."
    if (fewest := min(int(failed[side].sum()) for part in parts for side in (part, ~part))) < FEWEST_EVENTS:
        reason = f"A part of the split would have {fewest} subjects with an event, and {FEWEST_EVENTS} are needed."
        if asked:
            raise InputError(f"{reason} In [compare], ask for larger parts, or for folds = 1, which scores in sample.")
        return _in_sample(reason)
    return Split("cross-validation" if len(parts) > 1 else "hold-out", words, [part[units] for part in parts])


def _in_sample(reason: str) -> Split:
    return Split("in sample", f"Scored in sample, which flatters the larger models. {reason}", [None])
