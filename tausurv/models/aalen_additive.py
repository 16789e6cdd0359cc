"""Aalen's additive hazards model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import chi_square_p_value, critical_value, normal_p_value
from tausurv.core.errors import InputError, listing, warn
from tausurv.core.linalg import ALIASED, independent_columns, quadratic_form
from tausurv.data.frame import model_frame
from tausurv.data.recipe import Recipe, Rows
from tausurv.data.surv import Outcome, Surv
from tausurv.models.additive_sweep import least_squares
from tausurv.models.by_row import accumulate_rows, row_products
from tausurv.models.increments import Increments, first_crossing
from tausurv.models.model import Model, check_prediction_size, prediction_frame
from tausurv.risksets import RiskSets, risk_sets

MAX_COLUMNS = 200


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AalenAdditive(Model):
    names: tuple[str, ...]
    """The terms, led by "Intercept"."""
    time: Floats
    """The distinct event times, up to the last that can be estimated."""
    increments: Floats
    """dB, with a row per time and a column per term. Tied events are summed."""
    horizon: float
    """The first event time after those, or infinity. Nothing is estimated from there on."""
    n_events: int
    n_event_times: int
    """The distinct event times in the data, used or not."""
    test: str
    test_statistic: Floats
    """U = Σ K dB for each term, with the weights K that `test` names."""
    test_covariance: Floats
    slope: Floats
    conf_level: float
    steps: Increments
    sets: RiskSets
    x: Floats
    """The model matrix in the risk sets' order."""
    position: Ints

    @property
    def table(self) -> pd.DataFrame:
        """Each cumulative regression function B(t), with pointwise bands, at each event time."""
        steps, width = self.steps, len(self.names)
        counts = {"n_risk": np.tile(steps.n_risk, width), "n_event": np.tile(steps.n_event, width)}
        return self._functions(self.time, **counts, increment=self.increments.T.flatten())

    def at(self, times: Any) -> pd.DataFrame:
        """The functions at some times. They are missing from `horizon` on."""
        return self._functions(options.vector("times", times))

    @property
    def tests(self) -> pd.DataFrame:
        """For each term, the test of no effect at any time. `estimate` is the weighted mean increment per event."""
        ties = np.diff(self.steps.first)
        total = ties @ self.steps.precision if self.test == "aalen" else ties.sum()
        std_err = np.sqrt(self.test_covariance.diagonal())
        with np.errstate(invalid="ignore"):
            z = self.test_statistic / std_err
        effects = {"slope": self.slope, "estimate": self.test_statistic / total, "std_err": std_err / total}
        return pd.DataFrame({"term": self.names} | effects | {"statistic": z, "p_value": normal_p_value(z)})

    @property
    def statistic(self) -> float:
        """The chi-square statistic for no effect of any covariate."""
        return self._overall[0]

    @property
    def df(self) -> int:
        return self._overall[1]

    @property
    def p_value(self) -> float:
        return float(chi_square_p_value(*self._overall))

    def predict_cumulative_hazard(self, newdata: Any, times: Any) -> pd.DataFrame:
        """H(t | x) = (1, x) · B(t). The model does not keep it positive or rising. It is missing from `horizon` on."""
        rows, times, estimate, std_err = self._predict(newdata, times)
        return prediction_frame(rows, {"time": times}, **self._band(estimate, std_err))

    def predict_survival(self, newdata: Any, times: Any) -> pd.DataFrame:
        """exp(−H), with the limits of H mapped over. Values above 1, where H is negative, are cut to 1."""
        rows, times, hazard, std_err = self._predict(newdata, times)
        band = self._band(hazard, std_err)
        estimate, lower, upper = (np.exp(-np.maximum(band[key], 0)) for key in ("estimate", "upper", "lower"))
        columns = {"estimate": estimate, "std_err": estimate * std_err, "lower": lower, "upper": upper}
        return prediction_frame(rows, {"time": times}, **columns)

    def cumulative_hazard(self, rows: Rows, times: Floats) -> Floats:
        """H(t | x) with a line per row and a column per time. For scoring, its last value is carried forward."""
        functions = self._cumulative[np.searchsorted(self.time, times, "right")]
        return rows.x @ functions[:, 1:].T + functions[:, 0]

    def predicted_time(self, rows: Rows, prob: float = 0.5) -> Floats:
        """The first time at which 1 − exp(−H) reaches `prob`, or NaN if it never does."""
        level = -np.log1p(-options.number("prob", prob, 0, 1))
        return np.append(self.time, np.nan)[first_crossing(rows.x, self._cumulative[1:], float(level))]

    def risk_score(self, rows: Rows) -> Floats:
        """Σ (1, x) · dB(t) × n_risk(t) / n: the hazard that x would meet over the cohort's average follow-up.

        The model's ranking of subjects may change with time, so this is a summary. It does not depend on how the
        covariates are coded, and gives little weight to the noisy last increments.
        """
        total = self.n if self.sets.weight is None else self.sets.weight.sum()
        effects = self.steps.n_risk @ self.increments / total
        return row_products(rows.x, effects[1:], effects[:1])

    def plot(self, ax: plots.Panels = None, *, term: Any = None, **look: Any) -> plots.Panels:
        """A panel for each cumulative regression function, or for those chosen. `look` goes to `plots.curves`."""
        look = plots.defaults(look, ylabel="Cumulative effect B(t)", reference=0)
        return plots.terms(self.table, ax, term=term, initial=0.0, **look)

    @cached_property
    def _cumulative(self) -> Floats:
        return _running(self.increments)

    @property
    def _overall(self) -> tuple[float, int]:
        return quadratic_form(self.test_statistic[1:], self.test_covariance[1:, 1:])

    def _band(self, estimate: Floats, std_err: Floats) -> dict[str, Floats]:
        width = critical_value(self.conf_level) * std_err
        return {"estimate": estimate, "std_err": std_err, "lower": estimate - width, "upper": estimate + width}

    def _functions(self, times: Floats, **more: Floats) -> pd.DataFrame:
        step, known = np.searchsorted(self.time, times, "right"), np.where(times < self.horizon, 1.0, np.nan)
        variance = _running(self.steps.by_time(self.steps.by_event**2))
        estimate, variance = (
            np.multiply(each.take(step, 0).T, known, order="C").ravel() for each in (self._cumulative, variance)
        )
        band, term = self._band(estimate, np.sqrt(variance, out=variance)), pd.Index(self.names).repeat(len(times))
        return pd.DataFrame({"term": term, "time": np.tile(times, len(self.names))} | more | band, copy=False)

    def _predict(self, newdata: Any, times: Any) -> tuple[Rows, Floats, Floats, Floats]:
        rows, times = self.rows(newdata), options.vector("times", times)
        check_prediction_size(rows, len(times))
        events, back = np.unique(self.steps.first[np.searchsorted(self.time, times, "right")], return_inverse=True)
        std_err = self.steps.prediction_std_err(rows.x, events)[:, back]
        known = np.where(times < self.horizon, 1.0, np.nan)
        return rows, times, self.cumulative_hazard(rows, times) * known, std_err * known

    def _own_rows(self) -> Rows:
        sets = self.sets
        start, weights = (None if values is None else sets.unsort(values) for values in (sets.start, sets.weight))
        outcome = Outcome(start, sets.unsort(sets.time[sets.exit]), sets.unsort(sets.status), ("1",), self.notes[0])
        return Rows(sets.unsort(self.x), None, None, self.position, self.n + self.n_dropped, outcome, weights)

    def _heading(self) -> str:
        return f"Aalen's additive hazards model, {self.test} weights in the tests"

    def _summary(self) -> pd.DataFrame:
        return self.tests

    def _footer(self) -> tuple[str, ...]:
        return (
            f"Chi-square = {self.statistic:.5g} on {self.df} degrees of freedom, p = {self.p_value:.3g}.",
            f"{len(self.time):,} of {self.n_event_times:,} event times are used, up to {self.time[-1]:g}.",
        )


def aalen_additive(
    response: str | Surv,
    data: Any = None,
    *,
    weights: Any = None,
    nmin: float | None = None,
    test: str = "aalen",
    conf_level: float = 0.95,
) -> AalenAdditive:
    """Fit the hazard λ(t | x) = β₀(t) + xβ(t), and estimate the cumulative regression functions B(t) = ∫ β.

    Each event adds dB = (XᵀWX)⁻¹ w x, where X has an intercept and the rows at risk; tied events share their risk set.
    The variance is Σ dB dBᵀ over the events. Estimation stops when fewer than `nmin` are at risk (by default three per
    covariate), or when X loses rank. `test` weights the increments by 1 / diag((XᵀWX)⁻¹) ("aalen") or by the number at
    risk ("nrisk").

    Aalen, Statistics in Medicine 8 (1989). R: `survival::aareg`.
    """
    test = options.choice("test", test, ("aalen", "nrisk"))
    critical_value(conf_level)
    frame = model_frame(response, data, weights=weights)
    if frame.weights is not None and frame.weights.min() == 0:
        raise InputError("The weights of an additive model must be positive. Drop the rows whose weight is 0.")
    if not (n_events := int(np.count_nonzero(frame.outcome.status))):
        raise InputError(f"There are no events, so an additive model cannot be fitted. {frame.outcome.note}")
    design = frame.design()
    if not (p := len(design.names)):
        raise InputError("An additive model needs a covariate. Without one, it is nelson_aalen.")
    if p > MAX_COLUMNS:
        raise InputError(f"The model has {p:,} columns, and the limit of an additive model is {MAX_COLUMNS}.")
    nmin = 3 * p if nmin is None else options.number("nmin", nmin, 0, closed=True)

    sets = risk_sets(frame.outcome, None, frame.weights, merge=False)  # aareg takes times as they are
    x = design.matrix(frame.variables, frame.n, sets.order)
    every = least_squares(sets, x)
    steps = every.take(used := _estimable(every, nmin, x, design.names))
    if len(skipped := np.flatnonzero(every.precision[: used[-1], 0] == 0)):
        warn(
            f"At {len(skipped):,} of the event times, first at {every.time[skipped[0]]:g}, those at risk are "
            "too few or too alike to tell the terms apart. The functions leave out the hazard at those times."
        )
    steps.clear_noise()
    weight = steps.precision if test == "aalen" else np.outer(steps.n_risk, np.ones(p + 1))
    statistic, covariance, moment = steps.weighted_sums(weight)
    if not np.isfinite(covariance).all():
        raise InputError("The sums of squares overflow. Rescale the covariates.")
    # Elimination can take the noise after a small pivot for a further rank. The eigenvalues do not.
    unit = np.sqrt(covariance.diagonal()[1:])
    if not unit.all() or np.linalg.eigvalsh(covariance[1:, 1:] / unit / unit[:, None])[0] <= ALIASED:
        raise InputError(
            f"The {len(steps.by_event):,} usable events are too few, or too alike, to test {p} covariates. Use fewer."
        )
    return AalenAdditive(
        **frame.about(*design.notes),
        assumptions=(
            "Each term adds to the hazard, linearly, by an amount that may change freely with time.",
            assumptions.CONDITIONAL_CENSORING,
            *assumptions.sampling(delayed=sets.start is not None, clustered=False),
        ),
        recipe=Recipe.of(frame, design),
        names=("Intercept", *design.names),
        time=steps.time,
        increments=steps.by_time(steps.by_event),
        horizon=float(every.time[used[-1] + 1]) if used[-1] + 1 < len(every.time) else np.inf,
        n_events=n_events,
        n_event_times=len(every.time),
        test=test,
        test_statistic=statistic,
        test_covariance=covariance,
        slope=moment / ((np.diff(steps.first) * steps.time**2) @ weight),
        conf_level=conf_level,
        steps=steps,
        sets=sets,
        x=x,
        position=frame.position,
    )


def _estimable(every: Increments, nmin: float, x: Floats, names: tuple[str, ...]) -> Ints:
    """The event times to use: from the first on, as many as have `nmin` at risk, less the singular ones."""
    enough, regular = every.n_risk >= nmin, every.precision[:, 0] > 0
    usable = np.flatnonzero(regular[: np.count_nonzero(enough & regular if len(names) == 1 else enough)])
    if len(usable) > 1:
        return usable
    if np.count_nonzero(enough) < 2:
        raise InputError(
            f"An additive model needs two event times with at least nmin = {nmin:g} at risk, but the data has "
            f"{np.count_nonzero(enough)}. Use fewer covariates, or lower nmin."
        )
    shifted = np.column_stack([np.ones(len(x)), x - x[-1]])
    with np.errstate(all="ignore"):
        moments = shifted.T @ shifted
    if not np.isfinite(moments).all():
        raise InputError("The sums of squares overflow. Rescale the covariates.")
    if aliased := np.array(names)[~independent_columns(moments)[1:]].tolist():
        raise InputError(f"{listing(aliased)} is constant, or is determined by the terms before it. Drop it.")
    raise InputError(
        "The terms can be told apart at fewer than two event times, as when everyone with some level of a factor "
        "leaves early. Merge rare levels, or use fewer covariates."
    )


def _running(steps: Floats) -> Floats:
    """Cumulative sums of rows, led by a row of zeros."""
    sums = np.zeros((len(steps) + 1, steps.shape[1]))
    sums[1:] = steps
    accumulate_rows(sums, np.array([0, len(sums)]))
    return sums
