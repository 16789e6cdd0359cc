"""The residuals of a Cox model (Therneau and Grambsch, Modeling Survival Data, 2000, chapter 4)."""

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.models.cox_fit import CoxFit

TYPES = ("martingale", "deviance", "score", "schoenfeld", "scaled_schoenfeld", "dfbeta", "dfbetas")


def residuals(fit: CoxFit, kind: str, weighted: bool | None) -> "pd.Series[float] | pd.DataFrame":
    kind = options.choice("type", "scaled_schoenfeld" if kind == "scaledsch" else kind, TYPES)
    weighted = kind.startswith("dfbeta") if weighted is None else options.flag("weighted", weighted)
    likelihood, sets, solution = fit.likelihood, fit.likelihood.sets, fit.solution
    weight = sets.weight if weighted and sets.weight is not None else np.ones(fit.n)
    index = pd.Index(fit.position, name="row")
    if kind in ("martingale", "deviance"):
        expected = likelihood.expected(solution.estimate)
        values = sets.status - expected
        if kind == "deviance":
            logs = np.log(expected, out=np.zeros(fit.n), where=sets.status > 0)
            values = np.sign(values) * np.sqrt(np.maximum(-2 * (values + logs), 0) * weight)
        else:
            values *= weight
        return pd.Series(sets.unsort(values), index, name=kind)
    if fit.ties == "exact":
        raise InputError(f'Exact ties have no {kind} residuals. Fit with ties="efron".')

    variance, columns = np.where(solution.aliased, np.nan, solution.variance), fit.coef.index
    if kind.endswith("schoenfeld"):
        events, values = schoenfeld(fit)
        if weighted:
            values *= weight[events, None]
        if kind == "scaled_schoenfeld":
            values = solution.estimate + fit.n_events * values @ variance
        values[:, solution.aliased] = np.nan
        keys = [sets.time[sets.exit[events]], fit.position[sets.order[events]]]
        return pd.DataFrame(values, pd.MultiIndex.from_arrays(keys, names=["time", "row"]), columns, copy=False)
    values = likelihood.score_residuals(solution.estimate)
    if sets.weight is not None and not weighted:
        values /= sets.weight[:, None]
    if kind != "score":
        values = values @ (variance / np.sqrt(variance.diagonal()) if kind == "dfbetas" else variance)
    values[:, solution.aliased] = np.nan
    return pd.DataFrame(sets.unsort(values), index, columns, copy=False)


def schoenfeld(fit: CoxFit) -> tuple[Ints, Floats]:
    """The sorted rows that have an event, by stratum, time and row; and x − x̄(t) for each."""
    likelihood, sets = fit.likelihood, fit.likelihood.sets
    events = np.flatnonzero(sets.status)
    events = events[np.argsort(sets.exit[events] * fit.n + sets.order[events], kind="stable")]
    return events, likelihood.deviations(fit.solution.estimate, events)
