"""Tests of a Cox model's coefficients, and of nested models."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tausurv.core.errors import InputError
from tausurv.core.linalg import quadratic_form
from tausurv.models.chi_square import (
    NOT_NESTED,
    chi_square_table,
    require_independent_rows,
    require_same_rows,
    spans,
    wald,
)
from tausurv.models.cox_fit import CoxFit
from tausurv.models.sandwich import cluster_sums


def global_tests(fit: CoxFit) -> pd.DataFrame:
    solution, free = fit.solution, ~fit.solution.aliased
    block = np.ix_(free, free)
    tests = {
        "likelihood_ratio": 2 * (fit.loglik - fit.loglik_null),
        "wald": wald(solution.estimate[free], fit.covariance[block]),
        "score": quadratic_form(solution.start.score[free], solution.start.information[block])[0],
    }
    if fit.clusters is not None and fit.df:
        scores = cluster_sums(fit.likelihood.score_residuals(np.zeros(len(free))), fit.clusters)
        tests["robust_score"] = wald(solution.start.score[free], (scores.T @ scores)[block])
    return chi_square_table({"test": list(tests)}, list(tests.values()), [fit.df] * len(tests))


def sequential_tests(fit: CoxFit) -> pd.DataFrame:
    require_independent_rows(fit.clusters)
    terms, likelihood, logliks = fit.term_columns, fit.likelihood, [fit.loglik_null]
    for columns in list(terms.values())[:-1]:
        logliks.append(replace(likelihood, x=likelihood.x[:, : columns[-1] + 1].copy()).solve().point.loglik)
    loglik = np.array(logliks + [fit.loglik] * bool(terms))
    key = {"term": list(terms), "loglik": loglik[1:]}
    return chi_square_table(key, 2 * np.diff(loglik), [len(k) for k in terms.values()])


def nested_test(fit: CoxFit, other: CoxFit) -> pd.DataFrame:
    if not isinstance(other, CoxFit):
        raise InputError(f"A Cox model can be tested only against another Cox model, not {type(other).__name__}.")
    small, large = sorted((fit, other), key=lambda each: each.df)
    require_independent_rows(small.clusters, large.clusters)
    require_same_rows(small.position, large.position)
    a, b = small.likelihood.sets, large.likelihood.sets
    parts = ("order", "status", "weight", "entry", "first", "bounds")
    if small.ties != large.ties or not all(np.array_equal(getattr(a, part), getattr(b, part)) for part in parts):
        raise InputError("The fits must share their response, strata, weights and method for ties.")
    offsets = [np.zeros(fit.n) if each.likelihood.offset is None else each.likelihood.offset for each in (small, large)]
    inner = np.column_stack([small.likelihood.x, offsets[0] - offsets[1]])
    if small.df == large.df or not spans(large.likelihood.x[:, ~large.solution.aliased], inner):
        raise InputError(NOT_NESTED)
    key = {"loglik_reduced": [small.loglik], "loglik": [large.loglik]}
    return chi_square_table(key, [2 * (large.loglik - small.loglik)], [large.df - small.df])
