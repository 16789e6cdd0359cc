"""What a Cox model predicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.curves.curve import labels
from tausurv.curves.intervals import Interval
from tausurv.data.recipe import Rows
from tausurv.models.by_row import add_rows, row_products
from tausurv.models.cox_fit import CoxFit
from tausurv.models.model import check_prediction_size, prediction_frame

_ROUNDING = 1e-15  # what centring a value of −1, 0 or 1 and adding the centre back can change it by


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CoxPredictions(CoxFit):
    @property
    def means(self) -> "pd.Series[float]":
        """The reference subject, as in R: each column's mean, but 0 for a column that holds only −1, 0 and 1."""
        return pd.Series(self._means, self._index, name="mean", copy=True)

    def risk_score(self, rows: Rows) -> Floats:
        return row_products(rows.x, self.solution.estimate, rows.offset, self._means)

    def cumulative_hazard(self, rows: Rows, times: Floats) -> Floats:
        return self.baseline.cumulative_hazard(rows, times)

    def predicted_time(self, rows: Rows, prob: float = 0.5) -> Floats:
        return self.baseline.quantile(rows, options.number("prob", prob, 0, 1))

    def baseline_hazard(self, *, centered: bool = True) -> pd.DataFrame:
        """The cumulative hazard of the reference subject `means`, or else of x = 0, at each follow-up time.

        As in R's `basehaz`, an offset is held at its mean in both.
        """
        baseline, likelihood, sets = self.baseline, self.likelihood, self.likelihood.sets
        shift = (options.flag("centered", centered) * self._means - self.centres) @ self.solution.estimate
        if likelihood.offset is not None:
            mean = np.average(likelihood.offset + self.offset_centres[sets.stratum], weights=sets.weight)
            shift += mean - self.offset_centres
        stratum = np.arange(len(shift)).repeat(np.diff(baseline.bounds))
        with np.errstate(all="ignore"):
            estimate = np.where(baseline.cumulative > 0, baseline.cumulative * np.exp(shift)[stratum], 0.0)
        key = {} if self.recipe.strata is None else {"stratum": labels(stratum, self.recipe.strata)}
        return pd.DataFrame(key | {"time": baseline.time, "estimate": estimate})

    def predict_linear(self, newdata: Any = None, *, center: str = "strata") -> pd.DataFrame:
        """The log hazard ratio against a reference subject, plus the offset.

        The reference is `means` for "sample", and x = 0 for "zero". For "strata" it is the mean of the row's own
        stratum, or `means` in a model without strata.
        """
        options.choice("center", center, ("strata", "sample", "zero"))
        rows = self.rows(newdata)
        if center == "strata" and rows.strata is not None:
            x, centre = self._stratum_means.take(rows.strata.values, 0), None
            np.subtract(rows.x, x, out=x)
        else:
            x, centre = rows.x, self._means * (center != "zero")
        return self._linear_frame(rows, x, centre)

    def predict_survival(self, newdata: Any = None, times: Any = None, *, conf_type: str = "log") -> pd.DataFrame:
        """exp(−Λ(t | x)) for each row, in its own stratum, at `times` or else at every event time."""
        interval = Interval(conf_type, self.conf_level)
        rows, key, hazard, std_err = self._curves(newdata, times)
        estimate = np.exp(-hazard)
        with np.errstate(invalid="ignore"):
            std_err *= estimate
        placed = (estimate > 0) | (conf_type == "plain")  # 0 has no place on the other scales
        lower, upper = interval.limits(estimate, np.where(placed, std_err, np.nan))
        return prediction_frame(rows, key, estimate=estimate, std_err=std_err, lower=lower, upper=upper)

    def predict_cumulative_hazard(
        self, newdata: Any = None, times: Any = None, *, conf_type: str = "log"
    ) -> pd.DataFrame:
        """Λ(t | x) for each row. Its limits are those of the survival curve, mapped back."""
        interval = Interval(conf_type, self.conf_level)
        rows, key, estimate, std_err = self._curves(newdata, times)
        lower, upper = interval.hazard_limits(estimate, std_err)
        return prediction_frame(rows, key, estimate=estimate, std_err=std_err, lower=lower, upper=upper)

    def _curves(self, newdata: Any, times: Any) -> tuple[Rows, dict[str, Floats], Floats, Floats]:
        rows, baseline = self.rows(newdata), self.baseline
        grid = np.unique(baseline.time[baseline.increment > 0]) if times is None else options.vector("times", times)
        check_prediction_size(rows, len(grid))
        return (
            rows,
            {"time": grid},
            baseline.cumulative_hazard(rows, grid),
            baseline.std_err(rows, grid, self.covariance),
        )

    @cached_property
    def _stratum_means(self) -> Floats:
        sets, x, sums = self.likelihood.sets, self.likelihood.x, np.zeros(self.centres.shape)
        add_rows(x if sets.weight is None else x * sets.weight[:, None], sets.stratum, sums)
        sums /= (np.diff(self._rows) if sets.weight is None else np.add.reduceat(sets.weight, self._rows[:-1]))[:, None]
        return np.add(sums, self.centres, out=sums)

    @cached_property
    def _means(self) -> Floats:
        sets = self.likelihood.sets
        # R weights the means of right-censored rows, but not those of (start, stop] rows.
        weight = sets.weight if sets.weight is not None and sets.start is None else np.ones(self.n)
        means = (weight @ self.likelihood.x + np.add.reduceat(weight, self._rows[:-1]) @ self.centres) / weight.sum()
        means[_indicators(self.likelihood.x, self._rows, np.array(self.centres))] = 0.0
        return means

    @property
    def _rows(self) -> Ints:
        """Where each stratum's rows start and end."""
        return self.likelihood.sets.first[self.likelihood.sets.bounds]


@kernel
def _indicators(x: Floats, rows: Ints, centres: Floats) -> Bools:
    """Which columns held only −1, 0 and 1 before they were centred. The first row settles it for most."""
    found = np.ones(x.shape[1], np.bool_)
    for k in range(x.shape[1]):
        for stratum in range(len(centres)):
            for i in range(rows[stratum], rows[stratum + 1]):
                size = abs(x[i, k] + centres[stratum, k])
                if min(size, abs(size - 1)) > _ROUNDING:
                    found[k] = False
                    break
            if not found[k]:
                break
    return found
