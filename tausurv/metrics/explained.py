"""The result of `explained_variation`, and the tables that it gives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.metrics.rank_sums import Moments, OverTime, Ranking, expected_moments
from tausurv.metrics.scoring import Score

_PRINTED_CELLS = 10**7


@dataclass(frozen=True, eq=False)
class Deferred:
    """The moments behind the bands, which cost more than the measure itself and may never be asked for."""

    ranking: Ranking
    intensity: Floats | OverTime
    factor: Floats | float = 1.0
    """What the intensities are multiplied by, at each event time."""
    shared: bool = False
    """Whether they are first scaled to sum to 1 in each risk set."""

    @property
    def quadratic(self) -> bool:
        return callable(self.intensity)

    def compute(self) -> Moments:
        return self.scaled(expected_moments(self.ranking, self.intensity))

    def scaled(self, moments: Moments) -> Moments:
        moments = moments.compress(self.ranking.counts.n_event > 0, axis=1)
        return moments[:5] * (self.factor / moments[5] if self.shared else self.factor)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExplainedVariation(Score):
    """The arrays have an entry for each event time of each stratum."""

    is_share = True

    convention: str
    variance: str
    """"model", "jackknife", or "none" where neither applies."""
    transitions: bool
    strata: tuple[str, ...]
    stratum: Ints
    time: Floats
    n_risk: Floats
    n_event: Floats
    happened: Floats
    expected: Moments | Deferred
    """The moments behind the bands."""
    stratum_jackknife: Floats
    re_fix: float
    """For a Cox fit with one row per subject: the measure that the model expects under complete follow-up."""
    re_imp: float
    """For a Cox fit: the measure, with follow-up completed by the model for those who outlast the last event."""
    n_imputed: int
    """How many those are."""

    @property
    def std_err(self) -> float:
        """From the model's intensities, or else the infinitesimal jackknife's."""
        return self.influence.std_err() if self.variance == "jackknife" else self._overall()

    @property
    def std_err_observed(self) -> float:
        """The model-based standard error with the observed sums in place of their expectations: the authors' `sen0`."""
        return self._overall(self.happened.sum(axis=1)) if self.variance == "model" else np.nan

    @property
    def generalized_c(self) -> float:
        return (self.estimate + 1) / 2

    @property
    def conf_int(self) -> tuple[float, float]:
        """The normal interval of `estimate`, cut to its range."""
        columns = self._interval(np.array(self.estimate), np.array(self.std_err))
        return float(columns["lower"]), float(columns["upper"])

    @property
    def table(self) -> pd.DataFrame:
        """One row, or one for each transition."""
        if self.transitions:
            return self.by_stratum()
        columns = self._interval(np.array([self.estimate]), np.array([self.std_err]))
        return pd.DataFrame(columns | {"generalized_c": self.generalized_c})

    def by_stratum(self) -> pd.DataFrame:
        """The measure within each stratum, or for each transition."""
        sums = np.array([np.bincount(self.stratum, line, len(self.strata)) for line in self._lines_to_sum], float)
        columns = self._measure(sums, self.stratum_jackknife if self.variance == "jackknife" else None)
        names = {"transition" if self.transitions else "stratum": self.strata}
        return pd.DataFrame(names | columns | {"generalized_c": (columns["estimate"] + 1) / 2})

    def cumulative(self) -> pd.DataFrame:
        """The measure over the events up to each event time, with a pointwise band."""
        return self._over_time(lambda time, sums: ({"time": time}, sums.cumsum(axis=1)))

    def local(self, window: int | None = None, *, interval: Any = None) -> pd.DataFrame:
        """The measure over part of the follow-up, with a pointwise band. It falls where an effect fades.

        At each event time it covers the last `window` event times (5 by default), and is missing until there are as
        many. With `interval`, two or more increasing times, it covers each (start, stop] between them instead.
        """
        if interval is None:
            if (width := options.number("window", 5 if window is None else window, 1, closed=True)) % 1:
                raise InputError(f"window counts event times, so it must be a whole number, not {window}.")
            return self._over_time(lambda time, sums: ({"time": time}, _moving_sums(sums, int(width))))
        breaks = options.vector("interval", interval)
        if window is not None or len(breaks) < 2 or (np.diff(breaks) <= 0).any():
            raise InputError("interval must be two or more increasing times, such as [0, 365], without a window.")

        def between(time: Floats, sums: Floats) -> tuple[dict[str, Floats], Floats]:
            part = np.searchsorted(breaks, time)
            totals = np.array([np.bincount(part, line, len(breaks) + 1)[1:-1] for line in sums], np.float64)
            return {"start": breaks[:-1], "stop": breaks[1:]}, totals

        return self._over_time(between)

    def plot(
        self,
        ax: plots.Panels = None,
        *,
        kind: str = "both",
        window: int | None = None,
        interval: Any = None,
        **look: Any,
    ) -> plots.Panels:
        """The "cumulative" measure, the "local" one, or "both" in two panels. `look` goes to `plots.curves`.

        `window` and `interval` are those of `local`, but the default window is a fifth of the event times, and at
        least 5: a narrow one shows only noise.
        """
        tables = {}
        if options.choice("kind", kind, ("both", "cumulative", "local")) != "local":
            tables["Cumulative"] = self.cumulative()
        if kind != "cumulative" and interval is not None:
            tables["Local, by interval"] = self.local(window, interval=interval)
        elif kind != "cumulative":
            fewest = np.bincount(self.stratum).min() if self.transitions else len(np.unique(self.time))
            width = max(5, int(fewest) // 5) if window is None else window
            tables[f"Local, over the last {width} event times"] = self.local(width)
        look = plots.defaults(look, ylabel="Explained variation R_E", reference=0)
        return plots.side_by_side(tables, ax, **look)

    @cached_property
    def _expected(self) -> Moments:
        return self.expected.compute() if isinstance(self.expected, Deferred) else self.expected

    @property
    def _lines_to_sum(self) -> Floats:
        return np.vstack([self.n_event, self.happened, self._expected])

    def _overall(self, totals: Floats | None = None) -> float:
        moments = self._expected.sum(axis=1, keepdims=True)
        moments[:2, 0] = moments[:2, 0] if totals is None else totals
        return float(_std_err(moments)[0])

    def _over_time(self, gather: Callable[[Floats, Floats], tuple[dict[str, Floats], Floats]]) -> pd.DataFrame:
        """Strata are pooled at each time, and transitions kept apart."""
        time, sums = self.time, self._lines_to_sum
        if self.transitions:
            bounds = np.searchsorted(self.stratum, np.arange(len(self.strata) + 1)).tolist()
            parts, totals = zip(*(gather(time[a:b], sums[:, a:b]) for a, b in pairwise(bounds)), strict=True)
            columns = {"transition": np.array(self.strata, object).repeat([each.shape[1] for each in totals])}
            columns |= {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
            return pd.DataFrame(columns | self._measure(np.hstack(totals)))
        if len(self.strata) > 1:
            time, slot = np.unique(time, return_inverse=True)
            sums = np.array([np.bincount(slot, line) for line in sums])
        keys, total = gather(time, sums)
        return pd.DataFrame(keys | self._measure(total))

    def _measure(self, sums: Floats, std_err: Floats | None = None) -> dict[str, Floats]:
        estimate = quotient(sums[1], sums[2])
        std_err = np.where(np.isnan(estimate), np.nan, _std_err(sums[3:]) if std_err is None else std_err)
        return {"n_event": sums[0]} | self._interval(estimate, std_err)

    def _interval(self, estimate: Floats, std_err: Floats) -> dict[str, Floats]:
        width = critical_value(self.conf_level) * std_err
        lower, upper = np.clip([estimate - width, estimate + width], np.fmin(estimate, -1), np.fmax(estimate, 1))
        return {"estimate": estimate, "std_err": std_err, "lower": lower, "upper": upper}

    @property
    def _slow(self) -> bool:
        if "_expected" in self.__dict__ or not isinstance(self.expected, Deferred):
            return False
        return self.expected.quadratic and self.expected.ranking.cells > _PRINTED_CELLS

    def _heading(self) -> str:
        return "Explained variation R_E" + ", by the authors' conventions" * (self.convention == "authors")

    def _summary(self) -> pd.DataFrame:
        brief = {"estimate": self.estimate, "generalized_c": self.generalized_c}
        return pd.DataFrame([brief]) if self._slow else self.table

    def _footer(self) -> tuple[str, ...]:
        source = {"model": "from the model's intensities", "jackknife": "the infinitesimal jackknife's", "none": "none"}
        wait = ' It takes quadratic time: ask for .std_err, or give variance="jackknife".' * self._slow
        named = {"Re.fix": self.re_fix, "Re.imp": self.re_imp}
        summaries = [f"{name} = {value:.5g}." for name, value in named.items() if not np.isnan(value)]
        return (*[" ".join(summaries)] * bool(summaries), f"Standard error: {source[self.variance]}.{wait}")


def quotient(top: Floats, bottom: Floats) -> Floats:
    """Missing where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom != 0)


def _std_err(moments: Moments) -> Floats:
    """The delta method for Σa / Σb."""
    a, b, aa, ab, bb = moments
    ratio = quotient(a, b)
    return quotient(np.sqrt(np.maximum(aa - 2 * ratio * ab + ratio**2 * bb, 0)), np.abs(b))


def _moving_sums(lines: Floats, width: int) -> Floats:
    """Each sum of `width` neighbours joins the tail of one block to the head of the next, so nothing is subtracted."""
    count, sums = lines.shape[1], np.full(lines.shape, np.nan)
    if width <= count:
        blocks = np.pad(lines, ((0, 0), (0, -count % width))).reshape(len(lines), -1, width)
        heads, tails = blocks.cumsum(axis=2), blocks[:, :, ::-1].cumsum(axis=2)[:, :, ::-1]
        heads[:, 1:, :-1] += tails[:, :-1, 1:]
        sums[:, width - 1 :] = heads.reshape(len(lines), -1)[:, width - 1 : count]
    return sums
