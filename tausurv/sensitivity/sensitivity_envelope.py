"""How far a range of dependence between the event and censoring could move survival, its mean, and a comparison."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.curves.areas import Areas
from tausurv.curves.curve import group_column, labels
from tausurv.curves.life_table import life_table
from tausurv.curves.rmst import horizons_within
from tausurv.data.surv import Surv
from tausurv.sensitivity.censoring import right_censored
from tausurv.sensitivity.copula_graphic import Graphic
from tausurv.sensitivity.copulas import copula_of
from tausurv.sensitivity.peterson_bounds import NOT_CONFIDENCE_LIMITS, Bounds, extremes, independent_curve

GRID = 21
ESTIMANDS = ("rmst", "survival")
DEPENDENT_IN = ("both", "group", "reference")
# A difference this small a share of the values themselves is rounding error, and has no sign.
_ZERO = 1e-10


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Envelope(Bounds):
    copula: str
    kendall_tau: Floats
    """Evenly spaced values over the range."""
    tau: float
    """The horizon."""

    @property
    def profile(self) -> pd.DataFrame:
        """The restricted mean up to the horizon, and survival at it, for each group and value of Kendall's τ."""
        values = self._measures(self.kendall_tau)
        keys = group_column(self.curve.groups, GRID) | {"kendall_tau": np.tile(self.kendall_tau, len(values))}
        return pd.DataFrame(keys | {"tau": self.tau} | dict(zip(ESTIMANDS, np.hstack([*values]), strict=True)))

    @property
    def rmst(self) -> pd.DataFrame:
        """The restricted mean under each curve of the table."""
        counts, curves = self.curve.counts, {"estimate": self.curve.estimate} | self._curves()
        areas = Areas(counts, np.array([self.tau]))
        columns = {name: areas.area(curve).ravel() for name, curve in curves.items()}
        return pd.DataFrame(group_column(self.curve.groups, 1) | {"tau": self.tau} | columns)

    @property
    def tipping_points(self) -> pd.DataFrame:
        """The Kendall's τ at which each later group's difference from the first changes sign.

        `dependent_in` says whose censoring has that τ: both groups', or only the one's, with the other's independent.
        `difference` is under independence. `kendall_tau` is the change nearest to 0, or missing if the range has none.
        """
        values, groups = self._measures(np.append(self.kendall_tau, 0.0)), self.curve.groups or ()
        grid, independent = values[..., :-1], values[..., -1:]
        differences = np.stack([grid[1:] - grid[0], grid[1:] - independent[0], independent[1:] - grid[0]], axis=2)
        signs = np.sign(differences) * (np.abs(differences) > _ZERO * np.array([self.tau, 1.0])[:, None, None])
        kendall_tau, measure = np.full(signs.shape[:-1], np.nan), cache(lambda group: self._measure(group, group + 1))
        for group, k, whose in np.argwhere((signs > 0).any(axis=-1) & (signs < 0).any(axis=-1)).tolist():
            pair = measure(group + 1), measure(0)
            kendall_tau[group, k, whose] = self._tip(*pair, k, DEPENDENT_IN[whose], signs[group, k, whose])
        keys = np.indices(kendall_tau.shape).reshape(3, -1)
        difference, kendall_tau = (independent[1:] - independent[0]).repeat(len(DEPENDENT_IN)), kendall_tau.ravel()
        named = {"group": labels(keys[0] + 1, groups), "estimand": labels(keys[1], ESTIMANDS)}
        named |= {"dependent_in": labels(keys[2], DEPENDENT_IN), "difference": difference, "kendall_tau": kendall_tau}
        return pd.DataFrame(named).assign(tau=self.tau)

    def plot(self, ax: plots.Axes | None = None, *, profile: str | None = None, **look: Any) -> plots.Axes:
        """Kaplan-Meier's curves in their shaded envelopes. `look` goes to `plots.curves`.

        With `profile`, "rmst" or "survival", it draws that estimand at the horizon against Kendall's τ instead.
        """
        if profile is not None:
            name = ("Restricted mean to", "Survival at")[ESTIMANDS.index(options.choice("profile", profile, ESTIMANDS))]
            table = self.profile.rename(columns={"kendall_tau": "time", profile: "estimate"})
            return plots.curves(
                table, ax, steps=False, **plots.defaults(look, xlabel="Kendall's τ", ylabel=f"{name} {self.tau:g}")
            )
        low, high = self.kendall_tau[[0, -1]]
        title = f"{self.copula.capitalize()} copula, Kendall's τ from {low:g} to {high:g}"
        outline = {"Peterson's bounds": ("peterson_lower", "peterson_upper")}
        return super().plot(ax, **plots.defaults(look, title=title, outline=outline))

    def _measures(self, kendall_tau: Floats) -> Floats:
        """The estimands by group, estimand and value of Kendall's τ."""
        measure = self._measure(0, len(self.curve.counts.bounds) - 1)
        return np.stack([measure(each) for each in kendall_tau.tolist()], axis=-1)

    def _measure(self, begin: int, end: int) -> Callable[[float], Floats]:
        """The estimands of the groups from `begin` up to `end`, in a row per group, as a function of Kendall's τ."""
        counts, bounds = self.curve.counts, self.curve.counts.bounds[begin : end + 1]
        slots = slice(bounds[0], bounds[-1])
        needed = (counts.n_event[slots] > 0) & (counts.time[slots] <= self.tau)
        needed[bounds[:-1] - bounds[0]] = True  # a group's first slot gives its size
        own = replace(counts, bounds=bounds).take(bounds[0] + np.flatnonzero(needed))
        areas, graphic = Areas(own, np.array([self.tau])), Graphic(own)

        @cache
        def measure(kendall_tau: float) -> Floats:
            survival = graphic.survival(copula_of(self.copula, kendall_tau))
            return np.hstack([areas.area(survival), areas.at(survival, 1.0)])

        return measure

    def _tip(
        self, other: Callable[[float], Floats], first: Callable[[float], Floats], k: int, whose: str, signs: Floats
    ) -> float:
        from scipy.optimize import brentq

        def difference(x: float) -> float:
            return other(x * (whose != "reference"))[0, k] - first(x * (whose != "group"))[0, k]

        grid, changes = self.kendall_tau[signs != 0], np.flatnonzero(np.diff(signs[signs != 0]))
        return min((brentq(difference, grid[j], grid[j + 1], xtol=1e-13) for j in changes), key=abs)

    def _curves(self) -> dict[str, Floats]:
        lower, upper = extremes(self.curve.counts)
        return super()._curves() | {"peterson_lower": lower, "peterson_upper": upper}

    def _heading(self) -> str:
        low, high = self.kendall_tau[[0, -1]]
        return f"Restricted mean survival time, {self.copula.capitalize()} copula, Kendall's τ from {low:g} to {high:g}"

    def _summary(self) -> pd.DataFrame:
        return self.rmst

    def _footer(self) -> tuple[str, ...]:
        groups = self.curve.groups or ()
        if len(groups) != 2:
            return ()
        points = self.tipping_points.iloc[: len(DEPENDENT_IN)]
        found = [
            f"It changes sign at Kendall's τ = {point:.3g} in {whose}."
            for point, whose in zip(
                points["kendall_tau"], ("both groups", f"{groups[1]} alone", f"{groups[0]} alone"), strict=True
            )
            if not np.isnan(point)
        ]
        lead = f"{groups[1]} minus {groups[0]} is {points['difference'].iloc[0]:.5g} under independence."
        return (lead, *(found or ["It keeps its sign with any τ of this range, in both groups or in one alone."]))


def sensitivity_envelope(
    response: str | Surv,
    data: Any = None,
    *,
    kendall_tau: Any = None,
    copula: str = "clayton",
    tau: float | None = None,
) -> Envelope:
    """The copula-graphic curves over a range of Kendall's τ, and what they do to the restricted mean up to `tau`.

    `kendall_tau` is the pair (lowest, highest): by default (−0.5, 0.5), or (0, 0.5) for Gumbel's copula. The horizon
    `tau` is as in `rmst`. In these families the curve falls as τ rises, so the ends of the range give the envelope.

    Zheng and Klein, Biometrika 82 (1995); Rivest and Wells, Journal of Multivariate Analysis 79 (2001).
    """
    ends = options.vector(
        "kendall_tau", (0 if copula == "gumbel" else -0.5, 0.5) if kendall_tau is None else kendall_tau
    )
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(
            f"kendall_tau must be a range such as (0, 0.5), with its lower end first, not {kendall_tau!r}."
        )
    weakest, strongest = (copula_of(copula, end) for end in ends.tolist())
    table = life_table(right_censored(response, data))
    curve, counts = independent_curve(table), table.counts
    (horizon,) = horizons_within(
        None if tau is None else options.number("tau", tau), counts, table.groups, curve.estimate
    )
    graphic = Graphic(counts)
    return Envelope(
        **table.frame.about(NOT_CONFIDENCE_LIMITS),
        assumptions=(
            f"The event and censoring times have a {copula.capitalize()} copula, "
            f"with Kendall's τ from {ends[0]:g} to {ends[1]:g}.",
            assumptions.INDEPENDENT_ROWS,
        ),
        curve=curve,
        lower=graphic.survival(strongest),
        upper=graphic.survival(weakest),
        copula=copula,
        kendall_tau=np.linspace(ends[0], ends[1], GRID),
        tau=float(horizon),
    )
