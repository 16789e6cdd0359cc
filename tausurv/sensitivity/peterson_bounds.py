"""The range of survival curves that the data allow when nothing is assumed about censoring."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions
from tausurv.core.arrays import Floats
from tausurv.core.result import Result
from tausurv.curves.curve import QUARTILES
from tausurv.curves.intervals import Interval
from tausurv.curves.kaplan_meier import KaplanMeier, product_limit, survival_curve
from tausurv.curves.life_table import LifeTable, life_table
from tausurv.data.surv import Surv
from tausurv.risksets import Counts
from tausurv.sensitivity.censoring import right_censored

NOT_CONFIDENCE_LIMITS = "estimate is Kaplan-Meier's. lower and upper are bounds on the curve, not confidence limits."


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Bounds(Result):
    """Kaplan-Meier's curve between two others."""

    curve: KaplanMeier
    lower: Floats
    upper: Floats

    @property
    def table(self) -> pd.DataFrame:
        """A row for each time at which an event or a censoring happened."""
        return self.curve.table.loc[:, :"estimate"].assign(**self._curves())

    def at(self, times: Any) -> pd.DataFrame:
        """The curves at the given times."""
        curves = {name: replace(self.curve, estimate=p).at(times)["estimate"] for name, p in self._curves().items()}
        return self.curve.at(times).loc[:, :"estimate"].assign(**curves)

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """Kaplan-Meier's curves, with the range between the bounds shaded. `look` goes to `plots.curves`."""
        look = plots.defaults(look, title="Kaplan-Meier within Peterson's bounds", bands=True, marks=False)
        return plots.survival(self.table, ax, kind="survival", at=self.curve.at, **look)

    def _curves(self) -> dict[str, Floats]:
        return {"lower": self.lower.copy(), "upper": self.upper.copy()}

    def _heading(self) -> str:
        return "Peterson's bounds on survival"

    def _summary(self) -> pd.DataFrame:
        return self.at(np.unique(np.quantile(self.curve.counts.time, QUARTILES, method="lower")))


def peterson_bounds(response: str | Surv, data: Any = None) -> Bounds:
    """The lowest and the highest survival that any dependence between the event and censoring could give.

    The lower bound has each censored subject fail at once, so it is the share still followed after t. The upper bound
    has none of them fail, so it is 1 minus the share seen to fail by t.

    Peterson, Proceedings of the National Academy of Sciences 73 (1976).
    """
    table = life_table(right_censored(response, data))
    lower, upper = extremes(table.counts)
    about: dict[str, Any] = table.frame.about(NOT_CONFIDENCE_LIMITS) | {"assumptions": (assumptions.INDEPENDENT_ROWS,)}
    return Bounds(**about, curve=independent_curve(table), lower=lower, upper=upper)


def extremes(counts: Counts) -> tuple[Floats, Floats]:
    """Peterson's lower and upper bounds in each slot."""
    size = counts.n_risk[counts.bounds[:-1]].repeat(np.diff(counts.bounds))
    return (counts.n_left - counts.n_censor) / size, (size - counts.accumulate(counts.n_event)) / size


def independent_curve(table: LifeTable) -> KaplanMeier:
    return survival_curve(table, *product_limit(table.counts), None, Interval("log", 0.95))
