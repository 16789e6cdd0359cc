"""The swimmer plot."""

from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.data.columns import Factor, Table, as_factor
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.surv import Surv
from tausurv.plots import canvas
from tausurv.plots.canvas import COLOURS, Axes, colour, plain
from tausurv.plots.traces import named_level

_MAX_LABELS = 60
_FILLS = ("black", "#F0E442", "#999999")
_EVENTS, _MILESTONES = ("X", "s", "P", "v", "*", "p", "h"), ("o", "D", "^", "s", "v", "*", "p")


def swimmer(
    response: str | Surv,
    data: Any = None,
    *,
    id: Any = None,
    milestones: Any = (),
    max_subjects: int = 200,
    ax: Axes | None = None,
    xlabel: str = "Time",
) -> Axes:
    """A bar for each subject's follow-up, longest at the top, with its events, and an arrow if it ends censored.

    The right side of the formula colours the bars. With `id`, a subject's (start, stop] rows share a lane, which is
    labelled with it. A status that is not one event and censoring is read as causes, with 0 for censored. `milestones`
    names columns of other times to mark, which may be missing. Of more than `max_subjects`, that many are drawn, evenly
    spaced in the order of their follow-up.
    """
    limit = options.whole("max_subjects", max_subjects, 1, 10_000)
    try:
        frame = model_frame(response, data, id=id)
    except InputError:
        frame = model_frame(response, data, competing=True, id=id)
    outcome, groups, subject = frame.outcome, frame.groups(), frame.codes("id")
    subject = np.arange(frame.n) if subject is None else subject
    times = {
        name: _milestone(frame, data, name) for name in ([milestones] if isinstance(milestones, str) else milestones)
    }
    if max(len(outcome.causes), len(times)) > len(_EVENTS):
        raise InputError(f"A swimmer plot can tell {len(_EVENTS)} causes and as many milestones apart. Merge some.")
    end = np.full(subject.max() + 1, -np.inf)
    np.maximum.at(end, subject, outcome.time)
    lanes = min(limit, len(end))
    chosen = np.argsort(end, kind="stable")[np.linspace(len(end) - 1, 0, lanes).round().astype(int)]
    lane = np.full(len(end), -1)
    lane[chosen] = np.arange(lanes)
    drawn = lane[subject] >= 0
    y, shown = lane[subject[drawn]], outcome.take(drawn)
    start = np.zeros(len(y)) if shown.start is None else shown.start

    ax = canvas.one_axes(ax, min(1.6 + 0.17 * lanes, 10.0), 7.5)
    size = float(np.clip(72 * ax.bbox.height / ax.figure.dpi / lanes * 0.6, 1.5, 6))
    levels = groups.levels if groups and len(groups.levels) <= len(COLOURS) else ("",)
    code = groups.values[drawn] if groups and len(levels) > 1 else np.zeros(len(y), int)
    for k in np.unique(code):
        own, name = code == k, plain(levels[k])
        ax.hlines(y[own], start[own], shown.time[own], color=colour(k), linewidth=size, alpha=0.75, label=name)

    def mark(x: Floats, marker: str, name: str, face: str) -> None:
        if (known := ~np.isnan(x)).any():
            look: dict[str, Any] = {"markersize": max(size, 4), "color": "black", "mfc": face, "mew": 0.5}
            ax.plot(x[known], y[known], linestyle="", marker=marker, label=plain(name), **look)

    for (name, time), marker in zip(times.items(), _MILESTONES, strict=False):
        mark(time[drawn], marker, name, "white")
    for k, (cause, marker) in enumerate(zip(shown.causes, _EVENTS, strict=False), 1):
        name = "event" if len(shown.causes) == 1 else named_level("cause", cause)
        mark(np.where(shown.status == k, shown.time, np.nan), marker, name, _FILLS[(k - 1) % len(_FILLS)])
    mark(
        np.where((shown.status == 0) & (shown.time == end[subject[drawn]]), shown.time, np.nan),
        ">",
        "censored",
        "white",
    )

    ax.set_ylim(lanes - 0.3, -0.7)
    ax.set_yticks([])
    if id is not None and lanes <= _MAX_LABELS:
        ids = as_factor(frame.extras["id"].take(drawn))
        names = [plain(ids.levels[k], 24) for k in ids.values[np.unique(y, return_index=True)[1]]]
        with canvas.room(ax):
            ax.set_yticks(range(lanes), names, fontsize="x-small")
    canvas.legend(ax, outside=True)
    canvas.finish(ax, xlabel, "Subjects" if lanes == len(end) else f"{lanes:,} of {len(end):,} subjects")
    return ax


def _milestone(frame: ModelFrame, data: Any, name: str) -> Floats:
    column = Table(data)[name]
    if isinstance(column, Factor):
        raise InputError(f"The milestone {name} must be a column of times, with missing values where it was not met.")
    return column.values[frame.position]
