"""Competing risks: a Cox model for each cause, and the cumulative incidence that they imply together."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError, listing
from tausurv.curves.curve import labels
from tausurv.curves.intervals import Interval
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.recipe import Rows
from tausurv.data.surv import Outcome, Surv
from tausurv.models.cox import Cox, fit_cox
from tausurv.models.formula_habits import rewritten
from tausurv.models.implied_incidence import implied_incidence
from tausurv.models.model import check_prediction_size, prediction_frame
from tausurv.models.newton import Point, Solution
from tausurv.models.regression import Regression
from tausurv.models.sandwich import sandwich


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CauseSpecificCox(Regression):
    """Coefficients have R's names: `age_1:2` is for the first cause, and `age_1:3` for the second."""

    ratio = "hazard_ratio"

    causes: tuple[str, ...]
    """Those that have an event."""
    fits: tuple[Cox, ...]
    """A Cox model for each of them, in which the other causes censor."""

    @property
    def table(self) -> pd.DataFrame:
        table, terms = super().table, self.fits[0].names
        table.insert(0, "cause", labels(np.arange(len(self.causes)).repeat(len(terms)), self.causes))
        return table.assign(term=pd.array(terms * len(self.causes), dtype=str))

    @property
    def loglik_null(self) -> float:
        return self.solution.start.loglik

    @property
    def n_events(self) -> int:
        return sum(fit.n_events for fit in self.fits)

    @property
    def term_columns(self) -> dict[str, Ints]:
        """Each term's coefficients in all the causes, so that `term_tests` asks whether it affects any of them."""
        found: dict[str, list[Ints]] = {}
        for k, fit in enumerate(self.fits):
            for label, columns in fit.term_columns.items():
                found.setdefault(label, []).append(columns + k * len(fit.names))
        order = [*self._term_labels, *self.fits[0].names]
        return {label: np.concatenate(found[label]) for label in sorted(found, key=order.index)}

    def model(self, cause: Any) -> Cox:
        """One cause's model, with its tests, residuals and cumulative hazard. Its survival curve is no incidence."""
        if str(cause) not in self.causes:
            raise InputError(f"cause must be one of {listing(self.causes)}, not {cause!r}.")
        return self.fits[self.causes.index(str(cause))]

    def predict_incidence(self, newdata: Any = None, times: Any = None, *, conf_type: str = "log") -> pd.DataFrame:
        """Each row's probability of failing from each cause by `times`, or else by every event time."""
        interval, rows, n_causes = Interval(conf_type, self.conf_level), self.rows(newdata), len(self.causes)
        baselines = [fit.baseline for fit in self.fits]
        event_times = np.unique(np.concatenate([each.time[each.increment > 0] for each in baselines]))
        grid = event_times if times is None else options.vector("times", times)
        check_prediction_size(rows, len(grid) * n_causes)
        estimate, std_err = implied_incidence(baselines, self.covariance, rows, grid)
        lower, upper = interval.limits(estimate, std_err)
        key = {"cause": np.arange(n_causes).repeat(len(grid)), "time": np.tile(grid, n_causes)}
        frame = prediction_frame(rows, key, estimate=estimate, std_err=std_err, lower=lower, upper=upper)
        return frame.assign(cause=labels(frame["cause"].to_numpy(), self.causes))

    def _own_rows(self) -> Rows:
        rows, sets = self.fits[0].rows(), self.fits[0].likelihood.sets
        status = sets.unsort(np.sum([k * fit.likelihood.sets.status for k, fit in enumerate(self.fits, 1)], axis=0))
        start = None if sets.start is None else sets.unsort(sets.start)
        time = sets.unsort(sets.time[sets.exit])
        return replace(rows, outcome=Outcome(start, time, status.astype(np.int8), self.causes, self.notes[0]))

    def _heading(self) -> str:
        first = self.fits[0]
        robust = ", robust variance" * (first.clusters is not None)
        return f"Cause-specific Cox models, {first.ties.capitalize()} ties{robust}"

    def _footer(self) -> tuple[str, ...]:
        events = ", ".join(f"{fit.n_events:,} of cause {k}" for k, fit in zip(self.causes, self.fits, strict=True))
        return (*super()._footer(), f"Log partial likelihood = {self.loglik:.7g}. Events: {events}.")


def cause_specific_cox(
    response: str | Surv,
    data: Any = None,
    *,
    ties: str = "breslow",
    weights: Any = None,
    strata: Any = None,
    offset: Any = None,
    cluster: Any = None,
    id: Any = None,
    robust: bool | None = None,
    conf_level: float = 0.95,
    reference: str = "first",
) -> CauseSpecificCox:
    """Fit λₖ(t | x) = λₖ₀(t) exp(xβₖ + offset) for each cause k. Status 0 is censored, and any other value a cause.

    The options are those of `cox`. As in R's multi-state models, ties are Breslow's by default, and an `id` makes the
    variance robust.

    Prentice et al., Biometrics 34 (1978). R: `survival::coxph` with a factor as the status.
    """
    options.choice("ties", ties, ("breslow", "efron"))
    extras = {"weights": weights, "strata": strata, "offset": offset, "cluster": cluster, "id": id}
    frame = rewritten(model_frame(response, data, specials=("strata", "cluster", "offset"), competing=True, **extras))
    outcome = frame.outcome
    codes = (np.flatnonzero(np.bincount(outcome.status)[1:]) + 1).tolist()
    if len(codes) < 2:
        found = "Only one cause has events, so use cox." if len(codes) else "There are no events."
        raise InputError(f"Competing risks need events of two causes or more. {found} {outcome.note}")
    if not frame.terms.covariates:
        raise InputError("The model has no covariates. For the incidence without them, use aalen_johansen.")
    if (subjects := frame.codes("id")) is not None:
        _check_histories(outcome, subjects)
    clusters = frame.robust_clusters(True if robust is None and subjects is not None else robust)
    fits = tuple(fit_cox(_one_cause(frame, code), ties, clusters, conf_level, reference, "full") for code in codes)

    first, solution = fits[0], _joined([fit.solution for fit in fits])
    names = tuple(f"{name}_1:{k + 2}" for k in range(len(fits)) for name in first.names)
    frame.warn_of_response_among_terms()
    solution.warn_if_unsafe(names)
    covariance = solution.variance
    if first.clusters is not None:  # the fits share their order of rows
        scores = np.hstack([fit.likelihood.score_residuals(fit.solution.estimate) for fit in fits])
        covariance = sandwich(covariance, scores, first.clusters)
    return CauseSpecificCox(
        **frame.about(*first.notes[1:]),
        assumptions=(
            *first.assumptions,
            "Each hazard ratio is among those still free of every cause. It is not the effect on that cause's "
            "incidence, which depends on all the hazards.",
        ),
        names=names,
        solution=solution,
        covariance=covariance,
        conf_level=conf_level,
        recipe=replace(first.recipe, competing=True),
        causes=tuple(outcome.causes[code - 1] for code in codes),
        fits=fits,
    )


def _one_cause(frame: ModelFrame, code: int) -> ModelFrame:
    outcome, cause = frame.outcome, frame.outcome.causes[code - 1]
    note = f"The event is cause {cause}, and the other causes censor."
    return replace(frame, outcome=replace(outcome, status=(outcome.status == code).view(np.int8), note=note))


def _check_histories(outcome: Outcome, subjects: Ints) -> None:
    order = np.lexsort((outcome.time, subjects))
    same = subjects[order[1:]] == subjects[order[:-1]]
    before, after = order[:-1][same], order[1:][same]
    if count := np.count_nonzero(outcome.status[before]):
        raise InputError(f"In {count} rows, follow-up goes on after a subject's event. Keep first events only.")
    if len(after) and (outcome.start is None or (outcome.start[after] < outcome.time[before]).any()):
        raise InputError("Rows with the same id overlap in time. For related subjects, use cluster instead of id.")


def _joined(parts: list[Solution]) -> Solution:
    """The causes share no parameter, so the joint likelihood is the product of theirs."""

    def blocks(matrices: list[Floats]) -> Floats:
        return np.block([[a if a is b else np.zeros_like(a) for b in matrices] for a in matrices])

    def point(points: list[Point]) -> Point:
        score = np.concatenate([each.score for each in points])
        return Point(sum(each.loglik for each in points), score, blocks([each.information for each in points]))

    names = ("estimate", "aliased", "step", "noticeable")
    vectors: dict[str, Any] = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
    return Solution(
        **vectors,
        variance=blocks([part.variance for part in parts]),
        start=point([part.start for part in parts]),
        point=point([part.point for part in parts]),
        iterations=max(part.iterations for part in parts),
        converged=all(part.converged for part in parts),
    )
