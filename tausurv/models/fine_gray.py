"""Fine and Gray's regression for the cumulative incidence of one of several competing causes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError, listing
from tausurv.core.kernels import kernel
from tausurv.core.linalg import tall_qr
from tausurv.data.collation import number_label
from tausurv.data.frame import model_frame
from tausurv.data.recipe import Recipe, Rows
from tausurv.data.surv import Outcome, Surv
from tausurv.models.by_row import row_products
from tausurv.models.model import check_prediction_size, prediction_frame
from tausurv.models.newton import Solution, maximize
from tausurv.models.partial_likelihood import centre, uncentred
from tausurv.models.regression import Regression
from tausurv.models.subdistribution import EVENT, Censoring, Moments, PseudoLikelihood
from tausurv.risksets import RiskSets, risk_sets

MAX_CENSORING_GROUPS = 1_000
MAX_INFLUENCES = 10**9
_BLOCK_CELLS = 2**21


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FineGray(Regression):
    ratio = "hazard_ratio"

    cause: str
    causes: tuple[str, ...]
    variance: str
    n_events: int
    n_competing: int
    time: Floats
    """The distinct times of the cause's events."""
    likelihood: PseudoLikelihood
    moments: Moments
    centres: Floats
    """What was subtracted from the covariates."""
    sets: RiskSets
    status: Ints
    """Every cause's events, in the data's order."""
    position: Ints

    @property
    def loglik_null(self) -> float:
        """The log pseudo-likelihood with every coefficient at 0. Twice the gain over it is not chi-square."""
        return self.solution.start.loglik

    def baseline_hazard(self) -> pd.DataFrame:
        """The cumulative subdistribution hazard with every covariate at 0, at each event time."""
        with np.errstate(over="ignore"):
            increment = self.moments.hazard * np.exp(-self.centres @ self.solution.estimate)
        return pd.DataFrame({"time": self.time, "increment": increment, "estimate": np.cumsum(increment)})

    def residuals(self, type: str = "score") -> pd.DataFrame:
        """The type "score" is `crr`'s: each event time's share of the score, which should show no trend in time.

        "dfbeta" is each subject's influence on the coefficients. Its cross-product is their covariance.
        """
        at, likelihood, kind = self.moments, self.likelihood, self.likelihood.censoring.kind
        if options.choice("type", type, ("score", "dfbeta")) == "dfbeta":
            return pd.DataFrame(self.sets.unsort(self._dfbeta()), pd.Index(self.position, name="row"), self._index)
        ties = np.rint(at.hazard * at.total).astype(np.int64)
        observed = np.add.reduceat(likelihood.x[kind == EVENT], np.cumsum(ties) - ties)
        return pd.DataFrame(observed - ties[:, None] * at.mean, pd.Index(self.time, name="time"), self._index)

    def predict_linear(self, newdata: Any = None) -> pd.DataFrame:
        """xβ, the log hazard ratio against every covariate at 0."""
        rows = self.rows(newdata)
        return self._linear_frame(rows, rows.x, None)

    def predict_incidence(self, newdata: Any, times: Any, *, intervals: bool = True) -> pd.DataFrame:
        """F(t | x) = 1 − exp(−H), with H = Λ₀(t) exp(xβ).

        The standard error is from the influence functions of β, Λ₀ and the censoring curve together, and the limits
        are normal for log H. That takes a pass over the fit's rows for each time, which `intervals=False` saves.
        """
        rows, times = self.rows(newdata), options.vector("times", times)
        check_prediction_size(rows, len(times))
        steps, back = np.unique(np.searchsorted(self.time, times, "right"), return_inverse=True)
        x, baseline = rows.x - self.centres, np.append(0, np.cumsum(self.moments.hazard))[steps]
        with np.errstate(all="ignore"):
            log_hazard = (x @ self.solution.estimate)[:, None] + np.log(baseline)
            columns = {"estimate": _incidence(log_hazard)}
            if options.flag("intervals", intervals):
                spread = np.where(steps > 0, np.sqrt(self._variance(x, steps, baseline)) / baseline, 0.0)
                width = critical_value(self.conf_level) * spread
                columns["std_err"] = np.exp(log_hazard - np.exp(log_hazard)) * spread
                columns |= {"lower": _incidence(log_hazard - width), "upper": _incidence(log_hazard + width)}
        return prediction_frame(rows, {"time": times}, **{name: each.take(back, 1) for name, each in columns.items()})

    def risk_score(self, rows: Rows) -> Floats:
        """xβ. A higher score means a higher incidence at every time."""
        return row_products(rows.x, self.solution.estimate)

    def _dfbeta(self) -> Floats:
        return _dfbeta(self.likelihood, self.moments, self.solution, self.variance)

    def _variance(self, x: Floats, steps: Ints, baseline: Floats) -> Floats:
        """The variance of H / exp(xβ) after so many event times: Σᵢ (aᵢ(t) + Λ₀(t) x · dfbetaᵢ)².

        aᵢ is the influence on Λ₀ = Σ dN / S₀, which moves with β by −Σ x̄ dΛ₀.
        """
        if self.n * len(steps) > MAX_INFLUENCES:
            raise InputError(
                f"Intervals at {len(steps):,} times from a fit of {self.n:,} rows pass the limit of "
                f"{MAX_INFLUENCES:,} for their product. Ask for fewer times, or set intervals=False."
            )
        at, dfbeta, size = self.moments, self._dfbeta(), max(_BLOCK_CELLS // self.n, 1)
        drift = np.cumsum(at.mean * at.hazard[:, None], axis=0)[steps - 1] * (steps > 0)[:, None]
        basis, root = tall_qr(dfbeta)  # splitting aᵢ along this basis leaves only squares to add
        own, shared = np.empty(len(steps)), np.empty((x.shape[1], len(steps)))
        for begin in range(0, len(steps), size):
            part = slice(begin, begin + size)
            integrand = (np.arange(len(self.time))[:, None] < steps[part]) / -at.total[:, None]
            influence = self.likelihood.influence(
                at, np.zeros((self.n, integrand.shape[1])), integrand, own_group=self.variance == "crr"
            )
            influence -= dfbeta @ drift[part].T
            shared[:, part] = basis.T @ influence
            influence -= basis @ shared[:, part]
            own[part] = np.einsum("ij,ij->j", influence, influence)
        variance = np.tile(own, (len(x), 1))
        _add_squares(x @ root.T, baseline, shared, variance)
        return variance

    def _own_rows(self) -> Rows:
        sets = self.sets
        outcome = Outcome(None, sets.unsort(sets.time[sets.exit]), self.status.copy(), self.causes, self.notes[0])
        x = uncentred(sets, self.likelihood.x, self.centres.reshape(1, -1))
        return Rows(x, None, None, self.position, self.n + self.n_dropped, outcome)

    def _heading(self) -> str:
        return f"Fine-Gray model for cause {self.cause}, with subdistribution hazard ratios"

    def _footer(self) -> tuple[str, ...]:
        counts = f"{self.n_events:,} events and {self.n_competing:,} competing events"
        return (*super()._footer(), f"Log pseudo-likelihood = {self.loglik:.7g}, with {counts}.")


def fine_gray(
    response: str | Surv,
    data: Any = None,
    *,
    cause: Any = 1,
    cengroup: Any = None,
    variance: str = "full",
    conf_level: float = 0.95,
) -> FineGray:
    """Fit the cumulative incidence of one cause, F(t | x) = 1 − exp(−Λ₀(t) exp(xβ)).

    Status 0 is censored, and `cause` is one of the other values. Those who had a competing event stay in the risk sets,
    weighted by their chance of being still uncensored. That chance is estimated within each level of `cengroup`. Ties
    are Breslow's. The variance is the sandwich that allows for the weights being estimated. Without `cengroup`
    it is `crr`'s. With it, `crr` leaves out part of that allowance, and `variance="crr"` does the same.

    Fine and Gray, JASA 94 (1999). R: `cmprsk::crr`.
    """
    variance = options.choice("variance", variance, ("full", "crr"))
    critical_value(conf_level)
    frame = model_frame(response, data, competing=True, cengroup=cengroup)
    outcome, design = frame.outcome, frame.design()
    if outcome.start is not None:
        raise InputError("A Fine-Gray model takes Surv(time, status), without delayed entry or (start, stop] rows.")
    if not design.names:
        raise InputError("A Fine-Gray model needs a covariate. Without one, use aalen_johansen.")
    label, code = _find_cause(cause, outcome)
    groups = frame.codes("cengroup")
    if groups is not None and groups.max() >= MAX_CENSORING_GROUPS:
        raise InputError(
            f"cengroup has {groups.max() + 1:,} levels, and the limit is {MAX_CENSORING_GROUPS:,}. "
            "Each level gets a censoring curve of its own, so use a few large groups."
        )

    event = outcome.status == code
    sets, competing = risk_sets(replace(outcome, status=event.view(np.int8))), (outcome.status > 0) & ~event
    groups = np.zeros(frame.n, np.int16) if groups is None else groups.astype(np.int16)[sets.order]
    x, n_events = design.matrix(frame.variables, frame.n, sets.order), int(np.count_nonzero(event))
    centres = centre(sets, x)[0]
    likelihood = PseudoLikelihood(Censoring.of(sets, competing[sets.order], groups), x)
    solution = maximize(likelihood, np.zeros(x.shape[1]), n_events)
    if aliased := np.array(design.names)[solution.aliased].tolist():
        raise InputError(
            f"Among those at risk, {listing(aliased)} is constant or is determined by the terms before it. Drop it."
        )
    solution.warn_if_unsafe(design.names)

    at = likelihood.moments(solution.estimate)
    dfbeta = _dfbeta(likelihood, at, solution, variance)
    return FineGray(
        **frame.about(*design.notes),
        assumptions=(
            "Subdistribution hazards are proportional: each ratio is the same at all times.",
            "The log subdistribution hazard is linear in each numeric term.",
            "A ratio says how a term shifts the cumulative incidence, not the rate among those still free of events.",
            "Censoring is independent of the events and of the covariates"
            + ("." if cengroup is None else ", within each censoring group."),
            assumptions.INDEPENDENT_ROWS,
        ),
        recipe=replace(Recipe.of(frame, design, competing=True), keywords={}),  # predictions need no cengroup
        names=design.names,
        solution=solution,
        covariance=dfbeta.T @ dfbeta,
        variance=variance,
        conf_level=conf_level,
        cause=label,
        causes=outcome.causes,
        n_events=n_events,
        n_competing=int(np.count_nonzero(competing)),
        time=sets.time[likelihood.censoring.events > 0],
        likelihood=likelihood,
        moments=at,
        centres=centres,
        sets=sets,
        status=outcome.status.copy(),
        position=frame.position,
    )


def _find_cause(cause: Any, outcome: Outcome) -> tuple[str, int]:
    """The cause's label and code. A logical status has the one cause TRUE, which 1 also names."""
    label = cause if isinstance(cause, str) else number_label(options.number("cause", cause))
    label = "TRUE" if label == "1" and outcome.causes == ("TRUE",) else label
    counts = np.bincount(outcome.status, minlength=len(outcome.causes) + 1)[1:]
    if label not in (seen := [each for each, count in zip(outcome.causes, counts, strict=True) if count]):
        found = f"Set cause to one of {listing(seen)}." if seen else "Every row is censored."
        raise InputError(f"There are no events of cause {label!r}. {found} {outcome.note}")
    return label, outcome.causes.index(label) + 1


def _dfbeta(likelihood: PseudoLikelihood, at: Moments, solution: Solution, variance: str) -> Floats:
    return likelihood.influence(at, likelihood.x, at.mean, own_group=variance == "crr") @ solution.variance


def _incidence(log_hazard: Floats) -> Floats:
    return -np.expm1(-np.exp(log_hazard))


@kernel
def _add_squares(loading: Floats, baseline: Floats, shared: Floats, variance: Floats) -> None:
    for i in range(len(loading)):
        for t in range(len(baseline)):
            total = 0.0
            for k in range(len(shared)):
                total += (loading[i, k] * baseline[t] + shared[k, t]) ** 2
            variance[i, t] += total
