"""Tests of an accelerated failure time model against simpler ones."""

from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.models import chi_square
from tausurv.models.aft_fit import AftFit
from tausurv.models.chi_square import chi_square_table

CONTAINED = {"gengamma": {"weibull": 1, "lognormal": 1, "exponential": 2}, "weibull": {"exponential": 1}}
"""The families inside each family, and how many parameters they fix."""


def global_tests(fit: AftFit) -> pd.DataFrame:
    _require_intercept(fit)
    slopes = 1 + np.flatnonzero(~fit.solution.aliased[1 : len(fit.names)])
    wald = chi_square.wald(fit.solution.estimate[slopes], fit.covariance[np.ix_(slopes, slopes)])
    statistics = [2 * (fit.loglik - fit.loglik_null), wald]
    return chi_square_table({"test": ["likelihood_ratio", "wald"]}, statistics, [len(slopes)] * 2)


def family_tests(fit: AftFit) -> pd.DataFrame:
    chi_square.require_independent_rows(fit.clusters)
    inner, columns = CONTAINED.get(fit.dist, {}), len(fit.recipe.design.names)
    loglik = np.array([fit.refitted(dist, columns, intercept=fit.intercept) for dist in inner])
    return chi_square_table({"dist": list(inner), "loglik": loglik}, 2 * (fit.loglik - loglik), list(inner.values()))


def sequential_tests(fit: AftFit) -> pd.DataFrame:
    _require_intercept(fit)
    chi_square.require_independent_rows(fit.clusters)
    terms = fit.term_columns
    between = [fit.refitted(fit.dist, int(columns[-1]), intercept=True) for columns in list(terms.values())[:-1]]
    loglik = np.array([fit.loglik_null, *between, fit.loglik][: len(terms) + 1])
    key = {"term": list(terms), "loglik": loglik[1:]}
    return chi_square_table(key, 2 * np.diff(loglik), [len(columns) for columns in terms.values()])


def nested_test(fit: AftFit, other: Any) -> pd.DataFrame:
    if not isinstance(other, AftFit):
        raise InputError(f"A fit of aft can be tested only against another, not against {type(other).__name__}.")
    small, large = sorted((fit, other), key=lambda each: each.df)
    chi_square.require_independent_rows(small.clusters, large.clusters)
    chi_square.require_same_rows(small.own.position, large.own.position)
    if not np.array_equal(_response(small), _response(large), equal_nan=True):
        raise InputError("The fits must share their response and their weights.")
    offsets = [np.zeros(fit.n) if each.own.offset is None else each.own.offset for each in (small, large)]
    inner, outer = _estimated_columns(small), _estimated_columns(large)
    same_family = small.dist == large.dist or small.dist in CONTAINED.get(large.dist, {})
    if small.df == large.df or not same_family or not chi_square.spans(outer, np.c_[inner, offsets[0] - offsets[1]]):
        raise InputError(chi_square.NOT_NESTED)
    if not (small.converged and large.converged):
        raise InputError("A likelihood-ratio test needs both maxima, but a fit did not converge.")
    key = {"loglik_reduced": [small.loglik], "loglik": [large.loglik]}
    return chi_square_table(key, [2 * (large.loglik - small.loglik)], [large.df - small.df])


def _estimated_columns(fit: AftFit) -> Floats:
    return fit.likelihood.matrix()[:, ~fit.centred.aliased[: len(fit.likelihood.centres)]]


def _response(fit: AftFit) -> Floats:
    outcome = fit.outcome
    parts = ((outcome.start, 0), (outcome.upper, np.nan), (fit.own.weights, 1))
    return np.array([outcome.time, outcome.status, *(np.full(fit.n, usual) if v is None else v for v, usual in parts)])


def _require_intercept(fit: AftFit) -> None:
    if not fit.intercept:
        raise InputError("These tests start from the model with only an intercept, and this fit has none.")
