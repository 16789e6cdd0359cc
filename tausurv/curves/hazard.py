"""The hazard rate, by kernel smoothing of the Nelson-Aalen estimate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError, warn
from tausurv.core.kernels import kernel
from tausurv.core.result import Result
from tausurv.curves.curve import group_column
from tausurv.curves.life_table import life_table
from tausurv.curves.nelson_aalen import TIES, hazard_steps
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets.counts import Counts, search
from tausurv.risksets.ordering import NEAR_TIE

MAX_POINTS = 10_000
FEWEST_AT_RISK = 10
"""By default the estimate ends where the number at risk falls to this, since beyond that it is mostly noise."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hazard(Result):
    """`bandwidth`, `min_time` and `max_time` have a value per group."""

    groups: tuple[str, ...] | None
    bandwidth: Floats
    min_time: Floats
    max_time: Floats
    boundary: str
    points: int
    conf_level: float
    time: Floats
    """The times at which the cumulative hazard may step. Group g's are those from bounds[g] up to bounds[g + 1]."""
    bounds: Ints
    step: Floats
    step_variance: Floats

    @property
    def table(self) -> pd.DataFrame:
        """Each group's hazard at evenly spaced times."""
        return self._frame(self._grid(self.points))

    def at(self, times: Any) -> pd.DataFrame:
        """The hazard at the given times. It is missing outside a group's range."""
        return self._frame(np.tile(options.vector("times", times), (len(self.bandwidth), 1)))

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """The hazards with their bands. `look`, such as fitted models to `overlay`, goes to `plots.curves`."""
        return plots.curves(
            self.table, ax, **plots.defaults(look, ylabel="Hazard", reference=0), steps=False, quantity="hazard"
        )

    def _grid(self, points: int) -> Floats:
        return np.ascontiguousarray(np.linspace(self.min_time, self.max_time, points, axis=1))

    def _frame(self, grid: Floats) -> pd.DataFrame:
        estimate, variance = np.full_like(grid, np.nan), np.full_like(grid, np.nan)
        sides = (self.boundary != "none", self.boundary == "both")
        steps, ranges = (self.time, self.step, self.step_variance), (self.bandwidth, self.min_time, self.max_time)
        _smooth(*steps, self.bounds, *ranges, *sides, grid, estimate, variance)
        estimate, std_err, z = (
            np.maximum(estimate.ravel(), 0),
            np.sqrt(variance.ravel()),
            critical_value(self.conf_level),
        )
        with np.errstate(all="ignore"):
            # A boundary kernel's negative part can cancel the estimate, and the upper limit would then have no bound.
            centre, width = np.maximum(estimate, std_err), np.where(std_err > 0, z * std_err, np.nan)
            lower, upper = estimate * np.exp(-width / estimate), centre * np.exp(width / centre)
        values = {"time": grid.ravel(), "estimate": estimate, "std_err": std_err, "lower": lower, "upper": upper}
        return pd.DataFrame(group_column(self.groups, grid.shape[1]) | values)

    def _heading(self) -> str:
        return f"Kernel-smoothed hazard, with {100 * self.conf_level:g}% log intervals"

    def _summary(self) -> pd.DataFrame:
        return self._frame(self._grid(5)).assign(bandwidth=self.bandwidth.repeat(5))


def hazard(
    response: str | Surv,
    data: Any = None,
    *,
    bandwidth: float | None = None,
    min_time: float | None = None,
    max_time: float | None = None,
    boundary: str = "both",
    points: int = 101,
    ties: str = "efron",
    conf_level: float = 0.95,
) -> Hazard:
    """The rate of events among those at risk, h(t) = Σ K((t − tⱼ)/b) ΔHⱼ / b, for each group.

    K is Epanechnikov's kernel, b the `bandwidth` (the kernel's half-width) and ΔH the steps of `nelson_aalen` under
    `ties`. The variance is Σ K² var(ΔHⱼ) / b². The estimate runs from `min_time` (0, or the first entry) to `max_time`
    (where 10 remain at risk). Within b of those ends, K is a boundary kernel, which keeps the estimate from sagging;
    `boundary` is "both", "left" or "none". The default b follows the normal reference rule on each group's event times.

    Ramlau-Hansen, Annals of Statistics 11 (1983); Müller and Wang, Biometrics 50 (1994). R: `muhaz::muhaz`.
    """
    given = {"bandwidth": (bandwidth, 0.0), "min_time": (min_time, -np.inf), "max_time": (max_time, -np.inf)}
    bandwidth, min_time, max_time = (v if v is None else options.number(k, v, low) for k, (v, low) in given.items())
    options.choice("boundary", boundary, ("both", "left", "none"))
    points, ties = options.whole("points", points, 2, MAX_POINTS), options.choice("ties", ties, TIES)
    critical_value(conf_level)
    table = life_table(model_frame(response, data, specials=("strata",)))
    sets, counts = table.sets, table.counts

    begin, last = np.full(len(counts.bounds) - 1, min_time or 0.0), counts.time[counts.bounds[1:] - 1]
    if min_time is None and sets.start is not None:
        begin = np.minimum.reduceat(sets.start, sets.first[counts.bounds[:-1]])
    end = _last_reliable(counts) if max_time is None else np.minimum(max_time, last)
    if (end <= begin).any():
        g = int(np.argmax(end <= begin))
        whose = f" of group {table.groups[g]!r}" if table.groups else ""
        raise InputError(
            f"The hazard{whose} would run from {begin[g]:g} to {end[g]:g}, which is no range. "
            f"Give a min_time below max_time, within the follow-up, which ends at {last[g]:g}."
        )
    if max_time is not None and max_time > last.min():
        warn(f"max_time = {max_time:g} is past a follow-up that ends at {last.min():g}. That hazard stops there.")
    width = _reference_bandwidth(counts, begin, end) if bandwidth is None else np.full(len(end), bandwidth)
    step, step_variance, _ = hazard_steps(table, ties)
    return Hazard(
        **table.frame.about(),
        assumptions=(*table.assumptions, "The hazard changes little within a bandwidth; the limits ignore that bias."),
        groups=table.groups,
        bandwidth=width,
        min_time=begin,
        max_time=end,
        boundary=boundary,
        points=points,
        conf_level=conf_level,
        time=counts.time,
        bounds=counts.bounds,
        step=step,
        step_variance=step_variance,
    )


def _last_reliable(counts: Counts) -> Floats:
    """Where the number at risk last falls to 10, interpolated as in muhaz. A small group keeps all its follow-up."""
    time, n_risk, last = counts.time, counts.n_risk, counts.bounds[1:] - 1
    falls = (np.maximum.reduceat(n_risk, counts.bounds[:-1]) >= 2 * FEWEST_AT_RISK) & (n_risk[last] < FEWEST_AT_RISK)
    enough, end = np.flatnonzero(n_risk >= FEWEST_AT_RISK), time[last]
    j = enough[np.searchsorted(enough, last[falls]) - 1]
    end[falls] = time[j] + (time[j + 1] - time[j]) * (n_risk[j] - FEWEST_AT_RISK) / (n_risk[j] - n_risk[j + 1])
    return end


def _reference_bandwidth(counts: Counts, begin: Floats, end: Floats) -> Floats:
    """2.34 σ d^(−1/5) for the d events in the range, whose times have the standard deviation σ.

    It is at least twice the mean gap between event times, or rounded times would show as ripples; and at most half the
    range, so that the two boundary corrections do not meet.
    """
    low, high, width = begin.repeat(np.diff(counts.bounds)), end.repeat(np.diff(counts.bounds)), (end - begin) / 2
    inside = np.flatnonzero((counts.n_event > 0) & (counts.time >= low) & (counts.time <= high))
    time, n_event, sizes = counts.time[inside], counts.n_event[inside], np.diff(np.searchsorted(inside, counts.bounds))
    some = sizes > 0
    first, sizes = (sizes.cumsum() - sizes)[some], sizes[some]
    events = np.add.reduceat(n_event, first)
    mean = np.add.reduceat(n_event * time, first) / events
    with np.errstate(all="ignore"):  # a group with one time gets no gap, and so half its range
        spread = np.sqrt(np.add.reduceat(n_event * (time - mean.repeat(sizes)) ** 2, first) / (events - 1))
        gap = (time[first + sizes - 1] - time[first]) / (sizes - 1)
    width[some] = np.fmin(np.maximum(2.34 * spread * events**-0.2, 2 * gap), width[some])
    return width


@kernel
def _smooth(
    time: Floats,
    step: Floats,
    step_variance: Floats,
    bounds: Ints,
    bandwidths: Floats,
    begins: Floats,
    ends: Floats,
    left: bool,
    right: bool,
    grid: Floats,
    estimate: Floats,
    variance: Floats,
) -> None:
    for cell in range(grid.size):
        g, k = divmod(cell, grid.shape[1])
        at, bandwidth, begin, end = grid[g, k], bandwidths[g], begins[g], ends[g]
        if not begin <= at <= end:
            continue
        # The kernel lives on [−1, q], where q is the distance to the nearer end in bandwidths. It has mass 1 and mean 0
        # for every q, and q = 1 gives Epanechnikov's. At the right end it is mirrored.
        low, high, q, side = at - bandwidth, at + bandwidth, 1.0, 1.0
        if left and at < begin + bandwidth:  # not low < begin: where both ends are in reach, R rounds this way
            low, q = begin, (at - begin) / bandwidth
        elif right and at > end - bandwidth:
            high, q, side = end, (end - at) / bandwidth, -1.0
        slope, level = 1 - 2 * q, (3 * q * q - 2 * q + 1) / 2
        total = squares = heaviest = 0.0
        first = search(time, bounds[g], bounds[g + 1], np.nextafter(low, -np.inf))
        for j in range(first, search(time, first, bounds[g + 1], high)):
            x = side * (at - time[j]) / bandwidth
            weight = (1 + x) * (slope * x + level)
            total += weight * step[j]
            squares += weight * weight * step_variance[j]
            heaviest = max(heaviest, abs(weight) * (step[j] > 0))
        scale = 12 / ((1 + q) ** 4 * bandwidth)
        # Events that only rounding puts inside the kernel's edge give no variance, and so no limits.
        estimate[g, k], variance[g, k] = scale * total, scale * scale * squares * (heaviest > NEAR_TIE)
