"""Events per unit of person-time, by group and interval of follow-up."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError, warn
from tausurv.core.kernels import kernel
from tausurv.core.result import Result
from tausurv.curves.curve import group_column
from tausurv.data.frame import model_frame
from tausurv.data.surv import Outcome, Surv

MAX_CELLS = 1_000_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EventRate(Result):
    """`size`, `n_event` and `person_time` have a row per group and a column per interval."""

    groups: tuple[str, ...] | None
    edges: Floats
    """Interval k is (edges[k], edges[k + 1]]."""
    size: Floats
    n_event: Floats
    person_time: Floats
    per: float
    conf_level: float

    @property
    def table(self) -> pd.DataFrame:
        """`n` counts the rows that spend time in an interval. Without person-time there is no rate."""
        from scipy.special import gammainccinv, gammaincinv

        events, time, tail = self.n_event.flatten(), self.person_time.flatten(), (1 - self.conf_level) / 2
        exposure, groups = np.where(time > 0, time / self.per, np.nan), len(self.size)
        columns = {
            "start": np.tile(self.edges[:-1], groups),
            "stop": np.tile(self.edges[1:], groups),
            "n": self.size.flatten(),
            "n_event": events,
            "person_time": time,
            "estimate": events / exposure,
            "std_err": np.sqrt(events) / exposure,
            "lower": np.where(events > 0, gammaincinv(events, tail), 0.0) / exposure,
            "upper": gammainccinv(events + 1, tail) / exposure,
        }
        return pd.DataFrame(group_column(self.groups, len(self.edges) - 1) | columns)

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """The rates as steps, by `plots.curves`, or those of a single interval by `plots.forest`. Each takes `look`."""
        table, name = self.table, f"Events per {'unit' if self.per == 1 else f'{self.per:,g} units'} of person-time"
        if len(self.edges) == 2:
            return plots.forest(table.assign(term=table.get("group", "All")), ax, **plots.defaults(look, xlabel=name))
        return plots.curves(table, ax, **plots.defaults(look, ylabel=name, reference=0))

    def _heading(self) -> str:
        unit = "unit" if self.per == 1 else f"{self.per:,g} units"
        return f"Events per {unit} of person-time, with exact {100 * self.conf_level:g}% intervals"


def event_rate(
    response: str | Surv,
    data: Any = None,
    *,
    breaks: Any = None,
    per: float = 1.0,
    weights: Any = None,
    conf_level: float = 0.95,
) -> EventRate:
    """The events divided by the time at risk, for each group and each interval (a, b] between `breaks`.

    Follow-up before the first break or after the last gets an interval of its own, so none is left out. Rates are per
    `per` units of time: with times in days, `per=36525` gives events per 100 person-years. `weights` are counts of
    identical rows. The limits are exact for a Poisson count d: the gamma quantiles with shapes d and d + 1.

    Garwood, Biometrika 28 (1936). R: `survival::pyears` and `survival::cipoisson`.
    """
    per, _ = options.number("per", per, 0), critical_value(conf_level)
    edges = np.empty(0) if breaks is None else options.vector("breaks", breaks)
    if (np.diff(edges) <= 0).any():
        raise InputError("breaks must increase. Sort them, and give each once.")
    frame = model_frame(response, data, specials=("strata",), weights=weights)
    if frame.fractional_weights:
        raise InputError("An exact interval needs a count of events, so the weights must be whole numbers.")
    outcome, groups = frame.outcome, frame.groups(with_strata=True)
    origin = 0.0 if outcome.start is None else float(outcome.start.min())
    if not len(edges) or origin < edges[0]:
        edges = np.append(min(origin, 0.0), edges)
    slack = overshoot(outcome)
    if len(edges) < 2 or outcome.time.max() - edges[-1] > slack:
        edges = np.append(edges, np.inf)
    shape = (len(groups.levels) if groups else 1, len(edges) - 1)
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(f"{shape[0]:,} groups by {shape[1]:,} intervals is over the limit of {MAX_CELLS:,} rates.")
    if outcome.start is None and (instant := int(np.count_nonzero(outcome.status[outcome.time == 0]))):
        warn(f"{instant} rows have an event at time 0. They count as events, but add no time at risk.")

    size, n_event, person_time = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    group = groups.values.astype(np.int64, copy=False) if groups else np.zeros(frame.n, np.int64)
    rows = (outcome.start, outcome.time, outcome.status, frame.weights, group)
    _tabulate(*rows, edges, slack, size, n_event, person_time)
    return EventRate(
        **frame.about(),
        assumptions=(
            assumptions.INDEPENDENT_CENSORING,
            *assumptions.sampling(delayed=outcome.start is not None, clustered=False),
            "The hazard is constant within a group and interval, and a subject's events are independent of each other.",
        ),
        groups=groups.levels if groups else None,
        edges=edges,
        size=size,
        n_event=n_event,
        person_time=person_time,
        per=per,
        conf_level=conf_level,
    )


def overshoot(outcome: Outcome) -> float:
    """A row that passes a break by no more than this ends at it. As in pyears, it is 1e-8 of the shortest follow-up."""
    length = outcome.time if outcome.start is None else outcome.time - outcome.start
    shortest = length.min() or length.min(where=length > 0, initial=length.max())
    return 1e-8 * float(shortest)


@kernel
def _interval(inner: Floats, time: float, slack: float) -> int:
    """How many of these increasing edges the time passes by more than `slack`. The search has no branch."""
    low, size = 0, len(inner) + 1
    while size > 1:
        half = size >> 1
        low += half * (time - inner[np.uint64(low + half - 1)] > slack)
        size -= half
    return low


@kernel
def _tabulate(
    start: Floats | None,
    stop: Floats,
    status: Ints,
    weight: Floats | None,
    group: Ints,
    edges: Floats,
    slack: float,
    size: Floats,
    n_event: Floats,
    person_time: Floats,
) -> None:
    # A row adds its own time to its first and last intervals. Those in between get it from a running count.
    rows, crossing = np.zeros_like(size), np.zeros_like(size)
    inner, at_or_past = edges[1:-1], -5e-324
    for i in range(len(stop)):
        g, w, begin = group[i], 1.0 if weight is None else weight[i], 0.0 if start is None else start[i]
        first = _interval(inner, begin, at_or_past)
        last = max(_interval(inner, stop[i], slack), first)
        end = min(stop[i], edges[last + 1])
        size[g, first] += stop[i] > begin
        rows[g, last] -= stop[i] > begin
        n_event[g, last] += w * status[i]
        if first == last:
            person_time[g, last] += w * (end - begin)
        else:
            person_time[g, first] += w * (edges[first + 1] - begin)
            person_time[g, last] += w * (end - edges[last])
            crossing[g, first + 1] += w
            crossing[g, last] -= w
    for g in range(len(size)):
        present = through = 0.0
        for k in range(size.shape[1]):
            size[g, k] += present
            present, through = size[g, k] + rows[g, k], through + crossing[g, k]
            if through > 0:
                person_time[g, k] += through * (edges[k + 1] - edges[k])
