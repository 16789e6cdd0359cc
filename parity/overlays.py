"""The curves that a report draws, thinned so that its size does not grow with the data."""

import itertools

import numpy as np

from parity.comparator import describe_row
from parity.quantities import Columns, Table
from reports.evidence import Overlay, Series

_MOST_SERIES = 8
_MOST_POINTS = 400  # in one drawing


def overlay(table: Table, ours: Columns, theirs: Columns) -> Overlay:
    """Both sides' `estimate` against `time`. Their keys must already match."""
    time = theirs["time"]
    new = np.zeros(len(time) - 1, np.bool_)
    for key in set(table.keys) - {"time"}:
        new |= theirs[key][1:] != theirs[key][:-1]
    spans = list(itertools.pairwise([0, *(np.flatnonzero(new) + 1), len(time)]))
    drawn, series = spans[:_MOST_SERIES], []
    for begin, end in drawn:
        a, b = ours["estimate"][begin:end], theirs["estimate"][begin:end]
        with np.errstate(invalid="ignore"):
            worst = np.argmax(np.nan_to_num(np.abs(a - b)))
        moves = np.flatnonzero(b[1:] != b[:-1]) + 1
        spread = np.linspace(0, len(moves) - 1, min(len(moves), _MOST_POINTS // len(drawn))).astype(int)
        keep = np.unique([0, worst, len(b) - 1, *moves[spread]])
        points = {"time": time[begin:end][keep].tolist(), "ours": a[keep].tolist(), "reference": b[keep].tolist()}
        series.append(Series(label=describe_row(table, theirs, begin, without="time"), **points))
    return Overlay(title=table.curve, steps=table.steps, series=series, omitted=len(spans) - len(drawn))
