"""What the results of regression models share."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value, normal_p_value
from tausurv.data.frame import MATRIX
from tausurv.data.recipe import Rows
from tausurv.models.by_row import row_products, row_variances
from tausurv.models.chi_square import chi_square_table, wald
from tausurv.models.model import Model, prediction_frame
from tausurv.models.newton import Solution


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Regression(Model):
    """Coefficients with their covariance. An aliased column's coefficient and covariances are missing."""

    ratio: ClassVar[str]
    """The name of exp(coefficient)."""

    names: tuple[str, ...]
    solution: Solution
    covariance: Floats
    """The covariance that is reported, which is the robust one if that was chosen."""
    conf_level: float

    @property
    def coef(self) -> "pd.Series[float]":
        return pd.Series(self._estimate, self._index, name="coef")

    @property
    def std_err(self) -> "pd.Series[float]":
        return pd.Series(np.sqrt(self._vcov.diagonal()), self._index, name="std_err")

    @property
    def vcov(self) -> pd.DataFrame:
        return pd.DataFrame(self._vcov, self._index, self._index)

    @property
    def loglik(self) -> float:
        return self.solution.point.loglik

    @property
    def df(self) -> int:
        """The number of parameters estimated."""
        return int((~self.solution.aliased).sum())

    @property
    def aic(self) -> float:
        return 2 * self.df - 2 * self.loglik

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def table(self) -> pd.DataFrame:
        """Wald tests and intervals, on the scale of the coefficients and then as ratios."""
        estimate, std_err = self._estimate, np.sqrt(self._vcov.diagonal())
        width = critical_value(self.conf_level) * std_err
        limits = {"lower": estimate - width, "upper": estimate + width}
        with np.errstate(all="ignore"):
            statistic = estimate / std_err
            ratios = {self.ratio: np.exp(estimate)} | {f"{self.ratio}_{k}": np.exp(v) for k, v in limits.items()}
        test = {"statistic": statistic, "p_value": normal_p_value(statistic)}
        return pd.DataFrame({"term": self._index, "estimate": estimate, "std_err": std_err} | test | limits | ratios)

    @property
    def term_columns(self) -> dict[str, Ints]:
        """The coefficients of each term that are not aliased. A term that has none is left out."""
        design = self.recipe.design
        first, assign, labels = len(self.names) - len(design.names), np.array(design.assign), self._term_labels
        if labels == [MATRIX]:  # each column of a bare matrix is a term
            assign, labels = np.arange(len(assign)), list(design.names)
        estimated = ~self.solution.aliased[first : len(self.names)]
        found = {label: first + np.flatnonzero(estimated & (assign == k)) for k, label in enumerate(labels)}
        return {label: columns for label, columns in found.items() if len(columns)}

    @property
    def term_tests(self) -> pd.DataFrame:
        """A Wald test of each term given all the others, from the reported covariance."""
        terms = self.term_columns
        statistic = [wald(self.solution.estimate[k], self.covariance[np.ix_(k, k)]) for k in terms.values()]
        return chi_square_table({"term": list(terms)}, statistic, [len(k) for k in terms.values()])

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """A forest plot of the ratios. `look` goes to `plots.forest`, which also takes several models."""
        return plots.forest(self, ax, **look)

    def _linear_frame(self, rows: Rows, x: Floats, centre: Floats | None) -> pd.DataFrame:
        """(x − centre) β + offset for each row, with its interval."""
        estimate = row_products(x, self.solution.estimate, rows.offset, centre)
        std_err = np.sqrt(np.maximum(row_variances(x, self.covariance, centre), 0))
        width = critical_value(self.conf_level) * std_err
        return prediction_frame(
            rows, {}, estimate=estimate, std_err=std_err, lower=estimate - width, upper=estimate + width
        )

    @property
    def _term_labels(self) -> list[str]:
        return [":".join(term) for term in self.recipe.terms.covariates]

    @property
    def _index(self) -> "pd.Index[str]":
        return pd.Index(self.names, dtype=str, name="term")

    @property
    def _estimate(self) -> Floats:
        return np.where(self.solution.aliased, np.nan, self.solution.estimate)[: len(self.names)]

    @property
    def _vcov(self) -> Floats:
        aliased, p = self.solution.aliased, len(self.names)
        return np.where(aliased | aliased[:, None], np.nan, self.covariance)[:p, :p]

    def _summary(self) -> pd.DataFrame:
        short = {f"{self.ratio}_{side}": f"{side} {100 * self.conf_level:g}%" for side in ("lower", "upper")}
        return self.table.drop(columns=["lower", "upper"]).rename(columns=short)

    def _footer(self) -> tuple[str, ...]:
        solution, names = self.solution, np.array(self.names, dtype=str)
        flagged = {"Aliased, and so left out": solution.aliased, "May be infinite": solution.infinite}
        lines = [
            f"{what}: {', '.join(found)}." for what, mask in flagged.items() if len(found := names[mask[: len(names)]])
        ]
        return (*lines, *["The fit did not converge."] * (not self.converged))
