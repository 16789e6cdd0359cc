"""A step function of time with its life table: the result of the estimators of curves."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.result import Result
from tausurv.curves.intervals import Interval
from tausurv.curves.quantiles import step_quantiles
from tausurv.risksets import Counts, RiskSets

QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Curve(Result):
    """One curve per group, or one per group and cause. `estimate` and `std_err` then have a row per cause."""

    title: ClassVar[str]
    initial: ClassVar[float] = 0.0

    groups: tuple[str, ...] | None
    causes: tuple[str, ...] | None = None
    counts: Counts
    estimate: Floats
    std_err: Floats
    interval: Interval
    delayed: RiskSets | None = None
    """With delayed entry the number at risk changes between the table's times, so `at` needs the rows."""

    @property
    def table(self) -> pd.DataFrame:
        """A row for each time at which an event or a censoring happened."""
        counts = self.counts
        values = (self.estimate, self.std_err, *self._limits(self.estimate, self.std_err))
        return self._frame(counts.bounds, counts.time, counts.n_risk, counts.exits, *values)

    def at(self, times: Any) -> pd.DataFrame:
        """The curves at the given times. Past the last follow-up they keep their last value, with nobody at risk.

        `n_event` and `n_censor` count since the previous of these times, as in R's `summary(fit, times)`.
        """
        asked = options.vector("times", times)
        grid, place = np.unique(asked, return_inverse=True)
        counts, bounds = self.counts, self.counts.bounds
        upto = counts.upto(grid)
        if self.delayed is None:
            following = counts.upto(np.nextafter(grid, -np.inf))
            n_risk = np.where(following < bounds[1:, None], counts.n_risk.take(following, mode="clip"), 0.0)
        else:
            n_risk = self.delayed.at_risk(grid)
        edges = np.column_stack([bounds[:-1], upto])
        sums = np.add.reduceat(np.pad(counts.exits, ((0, 0), (0, 1))), edges.ravel(), axis=1).reshape(-1, *edges.shape)
        exits = np.where(np.diff(edges) > 0, sums[..., :-1], 0.0)[..., place].reshape(len(sums), -1)

        last, begun = (upto - 1)[:, place].ravel(), (upto > bounds[:-1, None])[:, place].ravel()
        estimate = np.where(begun, self.estimate[..., last], self.initial)
        std_err = np.where(begun, self.std_err[..., last], 0.0)
        before = np.nan if self.interval.conf_type == "none" else self.initial
        limits = (np.where(begun, limit, before) for limit in self._limits(estimate, std_err))
        rows, time = np.arange(len(bounds)) * len(asked), np.tile(asked, len(upto))
        return self._frame(rows, time, n_risk[:, place].ravel(), exits, estimate, std_err, *limits)

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Panels:
        """The curves with their bands, censoring marks and numbers at risk. `look` goes to `plots.curves`."""
        return plots.curves(
            self.table, ax, **plots.defaults(look, initial=self.initial, ylabel=self.title, at=self._at_risk)
        )

    def _at_risk(self, times: Floats) -> pd.DataFrame:
        """A row that starts at 0 is at risk only after it, but a figure's reader expects it in the first count."""
        return self.at(times if self.delayed is None else np.where(times == 0, np.nextafter(0, 1), times))

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        return self.interval.limits(estimate, std_err)

    def _group_column(self, rows: Any) -> dict[str, Any]:
        return group_column(self.groups, rows)

    def _frame(self, bounds: Ints, time: Floats, n_risk: Floats, exits: Floats, *values: Floats) -> pd.DataFrame:
        """Rows by group, then cause, then time."""
        shared = {"time": time, "n_risk": n_risk, "n_event": exits[1:], "n_censor": exits[0]}
        columns = shared | dict(zip(("estimate", "std_err", "lower", "upper"), values, strict=True))
        sizes = np.diff(bounds)
        if self.causes is None:
            return pd.DataFrame(self._group_column(sizes) | {k: v.flatten() for k, v in columns.items()}, copy=False)
        keys, runs = self._group_column(sizes * len(self.causes)), sizes.repeat(len(self.causes))
        cause = np.tile(np.arange(len(self.causes)), len(sizes)).repeat(runs)
        slot = np.arange(len(cause)) + (bounds[1:].repeat(len(self.causes)) - runs.cumsum()).repeat(runs)
        keys["cause"], cell = labels(cause, self.causes), cause * len(time) + slot
        keys |= {name: column.take(slot if column.ndim == 1 else cell) for name, column in columns.items()}
        return pd.DataFrame(keys, copy=False)

    def _heading(self) -> str:
        return f"{self.title}, with {self.interval}"

    def _summary(self) -> pd.DataFrame:
        return self.at(np.unique(np.quantile(self.counts.time, [*QUARTILES, 1], method="lower")))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SurvivalCurve(Curve):
    """A curve from which a survival function, and so quantiles of the time, can be read."""

    quantile_rule: str = "r"

    def quantile(self, probs: Any = QUARTILES) -> pd.DataFrame:
        """The times by which these shares have had the event. The limits are where the curve's limits get there."""
        probs = options.vector("probs", probs, 0, 1)
        columns = self._group_column(len(probs)) | {"prob": np.tile(probs, len(self.counts.bounds) - 1)}
        survival, std_err = self._survival()
        curves = (survival, *self.interval.limits(survival, std_err))
        for name, curve in zip(("estimate", "lower", "upper"), curves, strict=True):
            columns[name] = step_quantiles(self.counts, curve, probs, self.quantile_rule).ravel()
        if self.interval.conf_type == "none":
            columns["lower"] = columns["upper"] = np.nan
        return pd.DataFrame(columns)

    def plot(self, ax: plots.Axes | None = None, *, kind: str | None = None, **look: Any) -> plots.Axes:
        """The curves as estimated, or as this `kind`: "survival", "incidence", "cumulative_hazard" or "log-log".

        `overlay=` adds fitted models. It and the rest of `look` go to `plots.curves`.
        """
        hazard = self.initial == 0
        kind = ("cumulative_hazard" if hazard else "survival") if kind is None else kind
        return plots.survival(self.table, ax, kind=kind, hazard=hazard, at=self._at_risk, **look)

    def _survival(self) -> tuple[Floats, Floats]:
        return self.estimate, self.std_err

    def _summary(self) -> pd.DataFrame:
        median = self.quantile(0.5).rename(columns={"estimate": "median"})
        median["prob"] = np.add.reduceat(self.counts.n_event, self.counts.bounds[:-1])
        return median.rename(columns={"prob": "events"})


def spans(bounds: Ints) -> list[tuple[int, int]]:
    """Where each group's slots begin and end."""
    return list(pairwise(bounds.tolist()))


def group_column(groups: tuple[str, ...] | None, rows: Any) -> dict[str, Any]:
    """The `group` column of a table with so many rows for each group, if there are groups."""
    return {} if groups is None else {"group": labels(np.repeat(np.arange(len(groups)), rows), groups)}


def labels(codes: Ints, names: tuple[str, ...]) -> Any:
    """A column of labels that keeps their order."""
    return pd.Categorical.from_codes(codes, dtype=pd.CategoricalDtype(pd.Index(names)), validate=False)
