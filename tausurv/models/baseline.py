"""The baseline hazard of a Cox model, and the curves that follow from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.recipe import Rows
from tausurv.models.by_row import accumulate_rows, row_products
from tausurv.models.partial_likelihood import PartialLikelihood
from tausurv.risksets.ordering import NEAR_TIE

_TOGETHER = 128


@dataclass(frozen=True, eq=False)
class Baseline:
    """The hazard of a row at its stratum's centre, where nothing overflows. Arrays run over the risk sets' slots.

    The increments are Breslow's, d / Σ w exp(η), with Efron's correction for ties after an Efron fit.
    """

    likelihood: PartialLikelihood
    beta: Floats
    centres: Floats
    offset_centres: Floats

    @property
    def time(self) -> Floats:
        return self.likelihood.sets.time

    @property
    def bounds(self) -> Ints:
        """Stratum s has the slots from bounds[s] up to bounds[s + 1]."""
        return self.likelihood.sets.bounds

    @cached_property
    def steps(self) -> Floats:
        """Two rows: the increments, and their variances for a known β."""
        return self.likelihood.hazard(self.beta)

    @property
    def increment(self) -> Floats:
        return self.steps[0]

    @cached_property
    def cumulative(self) -> Floats:
        return self._running(self.increment[:, None].copy())[:, 0]

    def stratum(self, rows: Rows) -> Ints:
        return np.zeros(rows.n, np.int64) if rows.strata is None else rows.strata.values.astype(np.int64)

    def centred(self, rows: Rows) -> Floats:
        return rows.x - (self.centres if rows.strata is None else self.centres[rows.strata.values])

    def relative_risk(self, rows: Rows) -> Floats:
        """What each row multiplies its stratum's increments by."""
        offset = None if rows.offset is None else rows.offset - self.offset_centres[self.stratum(rows)]
        x, centre = (rows.x, self.centres[0]) if rows.strata is None else (self.centred(rows), None)
        with np.errstate(over="ignore"):
            return np.minimum(np.exp(row_products(x, self.beta, offset, centre)), np.finfo(float).max)

    def cumulative_hazard(self, rows: Rows, times: Floats) -> Floats:
        slot, line = self._slots(rows, times)
        hazard = np.where(slot < 0, 0.0, self.cumulative[slot])
        with np.errstate(over="ignore"):
            return (hazard if len(hazard) == 1 else hazard[line]) * self.relative_risk(rows)[:, None]

    def std_err(self, rows: Rows, times: Floats, covariance: Floats) -> Floats:
        """That of the cumulative hazard: exp(η) √(Σ var dΛ₀ + qᵀVq), with q = Σ (x − x̄) dΛ₀ (Tsiatis, 1981)."""
        slot, line = self._slots(rows, times)
        used, place = np.unique(slot, return_inverse=True)
        sums, drift = (np.where(used[:, None] < 0, 0.0, each[used]) for each in self._running_errors)
        x, variance = self.centred(rows), np.empty((rows.n, len(times)))
        _variance(x, x @ covariance, sums, drift, drift @ covariance, place.reshape(slot.shape), line, variance)
        with np.errstate(over="ignore"):
            return np.sqrt(variance) * self.relative_risk(rows)[:, None]

    def quantile(self, rows: Rows, prob: float) -> Floats:
        """When 1 − exp(−Λ) reaches `prob`. As in R, a curve that rests on it gives the midpoint of that stretch."""
        stratum, risk = self.stratum(rows), self.relative_risk(rows)
        end = self.bounds[stratum + 1]
        with np.errstate(divide="ignore", over="ignore"):
            low, high = -np.log1p(-np.clip([[prob - NEAR_TIE], [prob + NEAR_TIE]], 0, 1)) / risk
        begins = _search(self.cumulative, self.bounds, stratum, low)
        ends, rests = begins.copy(), np.flatnonzero(self.cumulative[np.minimum(begins, end - 1)] <= high)
        ends[rests] = _search(self.cumulative, self.bounds, stratum[rests], high[rests])
        midpoint = (self.time[np.minimum(begins, end - 1)] + self.time[np.minimum(ends, end - 1)]) / 2
        return np.where(begins < end, midpoint, np.nan)

    @cached_property
    def _running_errors(self) -> tuple[Floats, Floats]:
        """Up to each slot: Λ₀ beside its variance for a known β, and Σ x̄ dΛ₀."""
        return self._running(self.steps.T.copy()), self._running(self.likelihood.drift(self.beta))

    def _running(self, steps: Floats) -> Floats:
        """In place."""
        accumulate_rows(steps, self.bounds)
        return steps

    def _slots(self, rows: Rows, times: Floats) -> tuple[Ints, Ints]:
        """The last slot up to each time, or −1, in a line per stratum that the rows have; and each row's line."""
        stratum = self.stratum(rows)
        present = np.bincount(stratum) > 0
        strata = np.flatnonzero(present)
        after = _search(
            self.time, self.bounds, strata.repeat(len(times)), np.tile(np.asarray(times, float), len(strata))
        )
        after = after.reshape(len(strata), len(times))
        return np.where(after > self.bounds[strata, None], after - 1, -1), (np.cumsum(present) - 1)[stratum]


@kernel
def _search(values: Floats, bounds: Ints, stratum: Ints, target: Floats) -> Ints:
    """The first slot of each stratum whose value is above its target, or that stratum's end.

    A batch of bisections takes each step together, so that their cache misses overlap.
    """
    found, sizes = np.empty(len(target), np.int64), np.empty(_TOGETHER, np.int64)
    for begin in range(0, len(target), _TOGETHER):
        low, level, most = found[begin : begin + _TOGETHER], target[begin : begin + _TOGETHER], 1
        for i in range(len(low)):
            low[i] = bounds[stratum[begin + i]]
            sizes[i] = bounds[stratum[begin + i] + 1] - low[i]
            most = max(most, sizes[i])
        while most > 1:
            most -= most // 2
            for i in range(len(low)):
                half = sizes[i] >> 1
                low[i] += half * (values[np.uint64(low[i] + max(half - 1, 0))] <= level[i])
                sizes[i] -= half
        for i in range(len(low)):
            low[i] += values[low[i]] <= level[i]
    return found


@kernel
def _variance(
    x: Floats, xv: Floats, sums: Floats, drift: Floats, drift_v: Floats, place: Ints, line: Ints, variance: Floats
) -> None:
    for i in range(len(x)):
        for t in range(variance.shape[1]):
            j = place[line[i], t]
            hazard, total = sums[j, 0], sums[j, 1]
            for k in range(x.shape[1]):
                total += (hazard * x[i, k] - drift[j, k]) * (hazard * xv[i, k] - drift_v[j, k])
            variance[i, t] = total
