"""Standardized survival: a model's curve averaged over the cohort, with treatment set to each of its levels."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import FitWarning, InputError, warn
from tausurv.core.result import Result
from tausurv.curves.curve import labels
from tausurv.data.columns import Column, Table, as_column, as_factor
from tausurv.data.surv import Surv
from tausurv.data.syntax import names, parse_formula
from tausurv.models.aft import aft
from tausurv.models.averaging import average_area, average_survival
from tausurv.models.cox import cox
from tausurv.risksets import risk_sets
from tausurv.risksets.ordering import NEAR_TIE, partition

MAX_LEVELS = 20
MAX_REPLICATES = 100_000


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Standardized(Result):
    groups: tuple[str, ...]
    time: Floats
    tau: float
    values: Floats
    """A row per level: survival at each time, and then the restricted mean."""
    replicates: Floats
    """The same for each bootstrap sample."""
    conf_level: float

    @property
    def table(self) -> pd.DataFrame:
        """Survival, had everyone been given each level."""
        return self._frame(self.groups, {"time": self.time}, lambda v: v[..., :-1])

    @property
    def contrasts(self) -> pd.DataFrame:
        """The risk of the event by each time, minus that of the first level."""
        return self._frame(self.groups[1:], {"time": self.time}, lambda v: v[..., :1, :-1] - v[..., 1:, :-1])

    @property
    def rmst(self) -> pd.DataFrame:
        """The mean time free of the event up to tau."""
        return self._frame(self.groups, {"tau": np.array([self.tau])}, lambda v: v[..., -1:])

    @property
    def rmst_contrasts(self) -> pd.DataFrame:
        """The restricted mean, minus that of the first level."""
        return self._frame(self.groups[1:], {"tau": np.array([self.tau])}, lambda v: v[..., 1:, -1:] - v[..., :1, -1:])

    def plot(self, ax: plots.Axes | None = None, *, contrasts: bool = False, **look: Any) -> plots.Axes:
        """The curves, or their `contrasts`, joined between the estimated times. `look` goes to `plots.curves`."""
        if contrasts:
            look = plots.defaults(look, ylabel=f"Risk difference from {self.groups[0]}", reference=0)
            return plots.curves(self.contrasts, ax, steps=False, **look)
        return plots.curves(
            self.table, ax, steps=False, probability=True, **plots.defaults(look, ylabel="Standardized survival")
        )

    def _frame(self, groups: tuple[str, ...], key: dict[str, Floats], read: Callable[[Floats], Floats]) -> pd.DataFrame:
        estimate = read(self.values)
        spread = np.full((3, estimate.size), np.nan)
        if len(self.replicates) > 1:
            draws, tail = read(self.replicates).reshape(len(self.replicates), -1), (1 - self.conf_level) / 2
            spread = np.vstack([draws.std(axis=0, ddof=1), np.quantile(draws, [tail, 1 - tail], axis=0)])
        columns = {"group": labels(np.arange(len(groups)).repeat(estimate.shape[1]), groups)}
        columns |= {name: np.tile(values, len(groups)) for name, values in key.items()} | {"estimate": estimate.ravel()}
        return pd.DataFrame(columns | dict(zip(("std_err", "lower", "upper"), spread, strict=True)))

    def _heading(self) -> str:
        return f"Standardized survival, with percentile intervals from {len(self.replicates):,} bootstrap samples"

    def _footer(self) -> tuple[str, ...]:
        return tuple(
            f"Restricted mean to {self.tau:g}, {row['group']} minus {self.groups[0]}: {row['estimate']:.5g} "
            f"({row['lower']:.5g} to {row['upper']:.5g})."
            for row in self.rmst_contrasts.to_dict("records")
        )


def standardize(
    response: str | Surv,
    data: Any,
    *,
    treatment: str,
    times: Any = None,
    tau: float | None = None,
    model: str = "cox",
    ties: str = "efron",
    dist: str = "weibull",
    weights: Any = None,
    cluster: Any = None,
    n_boot: int = 200,
    seed: int = 0,
    conf_level: float = 0.95,
) -> Standardized:
    """S_a(t) = the mean over the cohort of the model's S(t | treatment = a, each subject's own covariates).

    `model` is "cox" (with `ties`) or "aft" (with `dist`). `times` are by default the quartiles of the event times, and
    `tau` the last of `times`. The model is fitted again to `n_boot` samples of the subjects, or of the clusters.

    Robins, Mathematical Modelling 7 (1986): the g-formula. R: the mean of `survfit(fit, newdata)`.
    """
    options.choice("model", model, ("cox", "aft"))
    n_boot, seed = options.whole("n_boot", n_boot, 0, MAX_REPLICATES), options.whole("seed", seed, 0)
    critical_value(conf_level)
    columns, keywords = _columns(response, data, {"weights": weights, "cluster": cluster})

    def fit(surv: str | Surv, table: dict[str, Column], **settings: Any) -> Any:
        settings["weights"] = keywords.get("weights")
        if not isinstance(surv, str) and "cluster" not in settings:
            table = {name: column for name, column in table.items() if name != keywords.get("cluster")}
        return cox(surv, table, ties=ties, **settings) if model == "cox" else aft(surv, table, dist=dist, **settings)

    # Only this fit sees the clusters, so that rows without one are dropped. No fit needs a robust variance.
    whole = fit(response, columns, **{"robust": False} if cluster is None else {"cluster": keywords["cluster"]})
    if model == "aft" and not whole.converged:
        raise InputError(f"The {dist} model did not converge, so its curves mean nothing. Use a simpler family.")
    rows, variables = whole.rows(response=True), whole.recipe.terms.variables.values()
    if not any(treatment in names(variable) for variable in variables):
        raise InputError(f"The treatment must name a covariate of the model, not {treatment!r}.")
    if whole.recipe.terms.special("cluster"):
        raise InputError("Give the clusters as cluster=, not in the formula.")
    if rows.outcome.start is not None:
        raise InputError("Standardizing needs one row per subject, followed from time 0, not (start, stop] rows.")
    sets = risk_sets(rows.outcome)
    events, last = sets.time[sets.exit[sets.status > 0]], sets.time[-1]
    times = (
        np.quantile(events, [0.25, 0.5, 0.75], method="lower") if times is None else options.vector("times", times, 0)
    )
    times = np.unique(times)
    tau = float(times[-1]) if tau is None else options.number("tau", tau, 0)
    if model == "cox" and max(tau, times[-1]) > last + NEAR_TIE * max(1, last):
        raise InputError(f"A Cox model says nothing past the last follow-up, {last:g}. Lower tau or times.")
    columns = {name: column.take(rows.position) for name, column in columns.items()}
    levels = as_factor(columns[treatment])
    if not 2 <= len(levels.levels) <= MAX_LEVELS:
        raise InputError(
            f"The treatment must have 2 to {MAX_LEVELS} values, but {treatment} has {len(levels.levels):,}."
        )
    examples = np.unique(levels.values, return_index=True)[1]

    def averages(fitted: Any, sample: Ints) -> Floats:
        table = {name: column.take(sample) for name, column in columns.items()}
        weight = np.ones(len(sample)) if rows.weights is None else rows.weights[sample]
        weight = weight / weight.sum()
        result = []
        for example in examples:
            treated = fitted.rows(table | {treatment: columns[treatment].take(np.full(len(sample), example))})
            result.append(
                [*average_survival(fitted, treated, weight, times), average_area(fitted, treated, weight, tau)]
            )
        return np.array(result)

    def replicate(sample: Ints) -> Floats:
        surv = response if isinstance(response, str) else Surv(rows.outcome.time[sample], rows.outcome.status[sample])
        return averages(
            fit(surv, {name: column.take(sample) for name, column in columns.items()}, robust=False), sample
        )

    values = averages(whole, np.arange(rows.n))
    units = np.arange(rows.n) if cluster is None else as_factor(columns[keywords["cluster"]]).values
    replicates = _bootstrap(replicate, units, n_boot, seed)
    return Standardized(
        n=whole.n,
        n_dropped=whole.n_dropped,
        notes=whole.notes[:1],
        assumptions=(
            f"The curves are counterfactual only if {treatment} was randomized, or the covariates hold all its "
            "confounders and were measured before it, and every kind of subject could have had each level. Otherwise "
            "they are adjusted associations.",
            *whole.assumptions,
        ),
        groups=levels.levels,
        time=times,
        tau=tau,
        values=values,
        replicates=np.array(replicates).reshape(-1, *values.shape),
        conf_level=conf_level,
    )


def _columns(response: str | Surv, data: Any, extras: dict[str, Any]) -> tuple[dict[str, Column], dict[str, str]]:
    """The columns to resample, and which of them hold the keyword arguments."""
    table = Table(data)
    used = (
        [name for side in vars(parse_formula(response)).values() for name in names(side)]
        if isinstance(response, str)
        else ["."]
    )
    keywords = {
        key: value if isinstance(value, str) else f"({key})" for key, value in extras.items() if value is not None
    }
    columns = {name: table[name] for name in table.names if name in used or "." in used}
    given = {
        name: table[name] if isinstance(extras[key], str) else as_column(extras[key], key)
        for key, name in keywords.items()
    }
    return columns | given, keywords


def _bootstrap(replicate: Callable[[Ints], Floats], units: Ints, count: int, seed: int) -> list[Floats]:
    draw, results = np.random.default_rng(seed), []
    order, bounds = partition(units, n_units := int(units.max()) + 1)
    for _ in range(count):
        chosen = draw.integers(n_units, size=n_units)
        sizes = np.diff(bounds)[chosen]
        sample = order[np.repeat(bounds[chosen] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # an infinite coefficient still gives a proper curve
            try:
                results.append(replicate(sample))
            except InputError:
                continue
    if len(results) < 0.99 * count:
        warn(f"{count - len(results)} of {count} bootstrap samples could not be fitted: intervals may be too narrow.")
    return results
