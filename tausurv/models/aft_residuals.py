"""Residuals of an accelerated failure time model.

The three `ld` types are the likelihood displacements of Escobar and Meeker, Biometrics 48 (1992): uᵀVu, where u is the
change in the score when a row's weight, log time or log scale is perturbed.
"""

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.data.surv import EXACT, INTERVAL
from tausurv.models.aft_fit import AftFit
from tausurv.models.derivative_table import MM, MQ, MS, QQ, SQ, SS, VALUE, M, Q, S, interval_table

TYPES = (
    *("response", "deviance", "working", "martingale", "cox_snell"),
    *("dfbeta", "dfbetas", "ldcase", "ldresp", "ldshape", "matrix"),
)
_COLUMNS = {"g": VALUE, "dg": M, "ddg": MM, "ds": S, "dds": SS, "dsg": MS, "dq": Q, "ddq": QQ, "dqg": MQ, "dsq": SQ}
_PERTURBED = {"ldcase": [M, S, Q], "ldresp": [MM, MS, MQ], "ldshape": [MS, SS, SQ]}


def residuals(fit: AftFit, kind: str, weighted: bool) -> "pd.Series[float] | pd.DataFrame":
    options.choice("type", kind, TYPES)
    weight = fit.own.weights if options.flag("weighted", weighted) and fit.own.weights is not None else 1
    index = pd.Index(fit.own.position, name="row")
    with np.errstate(all="ignore"):
        if kind == "matrix":
            table = _derivatives(fit) * weight
            columns = list(_COLUMNS.items())[: len(table)]
            return pd.DataFrame({name: table[line] for name, line in columns}, index)
        if kind in ("dfbeta", "dfbetas"):
            change = fit.uncentre @ fit.centred.variance @ fit.likelihood.scores(fit.centred.estimate, weighted=False).T
            if kind == "dfbetas":
                change /= np.sqrt(fit.solution.variance.diagonal())[:, None]
            change *= weight
            return pd.DataFrame(change.T, index, pd.Index(fit.parameters, dtype=str, name="term"), copy=False)
        return pd.Series(_single(fit, kind) * weight, index, name=kind)


def _single(fit: AftFit, kind: str) -> Floats:
    if kind in ("martingale", "cox_snell"):
        exposure = _exposure(fit, kind)
        return exposure if kind == "cox_snell" else fit.outcome.status - exposure
    if kind in ("response", "deviance") and fit.outcome.start is not None:
        raise InputError(f'With delayed entry a row has no best fit, and so no {kind} residual. Use "martingale".')
    if kind == "response":
        return _best_fit(fit)[0] - np.exp(fit.predictor.linear(fit.rows()))
    table = _derivatives(fit)
    if kind == "working":
        return -table[M] / table[MM]
    if kind == "deviance":
        return np.sign(table[M]) * np.sqrt(2 * np.maximum(_best_fit(fit)[1] - table[VALUE], 0))
    first, *others = _PERTURBED[kind][: 2 + fit.likelihood.family.has_shape]
    change = np.c_[fit.likelihood.matrix() * table[first][:, None], table[others].T]
    return (change @ fit.centred.variance * change).sum(axis=1) * (fit.scale**2 if kind == "ldresp" else 1)


def _derivatives(fit: AftFit) -> Floats:
    """Each row's log-likelihood as a log time, with its derivatives in η, log σ and Q."""
    table = fit.likelihood.by_row(fit.centred.estimate)
    table[[line for line in (M, MS, MQ) if line < len(table)]] /= fit.scale
    table[MM] /= fit.scale**2
    return table


def _best_fit(fit: AftFit) -> tuple[Floats, Floats]:
    """The exp(η) that suits each row best at the fitted σ, and its log-likelihood. One-sided rows give their time."""
    outcome, family = fit.outcome, fit.predictor.family
    time = outcome.time.copy()
    loglik = np.where(outcome.status == EXACT, family.density(np.zeros(1)).value - np.log(fit.scale), 0)
    if outcome.upper is not None:
        rows = outcome.status == INTERVAL
        width = np.log(outcome.upper[rows] / time[rows]) / fit.scale
        start = family.likeliest_start(width)
        time[rows] *= np.exp(-fit.scale * start)
        loglik[rows] = interval_table(family, start, start + width)[VALUE]
    return time, loglik


def _exposure(fit: AftFit, kind: str) -> Floats:
    """The cumulative hazard over each row's follow-up."""
    outcome = fit.outcome
    if outcome.upper is not None:
        raise InputError(f'The {kind} residual needs right-censored times. Use "deviance".')
    linear = fit.predictor.linear(fit.rows())
    exposure = -fit.predictor.log_survival((np.log(outcome.time) - linear) / fit.scale).value
    if outcome.start is not None:
        late = outcome.start > 0
        exposure[late] += fit.predictor.log_survival((np.log(outcome.start[late]) - linear[late]) / fit.scale).value
    return exposure
