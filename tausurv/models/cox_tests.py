"""Tests of a Cox model's coefficients, and of nested models."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats
from tausurv.core.distributions import chi_square_p_value
from tausurv.core.errors import InputError
from tausurv.core.linalg import quadratic_form
from tausurv.models.cox_fit import CoxFit
from tausurv.models.sandwich import cluster_sums

_OUTSIDE = 1e-7  # the share of a column's length that may lie outside the larger model, for rounding


def chi_square_table(key: dict[str, Any], statistic: Any, df: Any) -> pd.DataFrame:
    """Tests as a tidy frame. One without degrees of freedom has no p-value."""
    statistic, df = np.maximum(np.asarray(statistic, float), 0), np.asarray(df, int)
    p_value = np.where(df > 0, chi_square_p_value(statistic, df), np.nan)
    return pd.DataFrame(key | {"statistic": statistic, "df": df, "p_value": p_value})


def global_tests(fit: CoxFit) -> pd.DataFrame:
    solution, free = fit.solution, ~fit.solution.aliased
    block = np.ix_(free, free)
    tests = {
        "likelihood_ratio": 2 * (fit.loglik - fit.loglik_null),
        "wald": _full_rank_form(solution.estimate[free], fit.covariance[block]),
        "score": quadratic_form(solution.start.score[free], solution.start.information[block])[0],
    }
    if fit.clusters is not None and fit.df:
        scores = cluster_sums(fit.likelihood.score_residuals(np.zeros(len(free))), fit.clusters)
        tests["robust_score"] = _full_rank_form(solution.start.score[free], (scores.T @ scores)[block])
    return chi_square_table({"test": list(tests)}, list(tests.values()), [fit.df] * len(tests))


def term_tests(fit: CoxFit) -> pd.DataFrame:
    terms = fit.term_columns
    statistic = [_full_rank_form(fit.solution.estimate[k], fit.covariance[np.ix_(k, k)]) for k in terms.values()]
    return chi_square_table({"term": list(terms)}, statistic, [len(k) for k in terms.values()])


def sequential_tests(fit: CoxFit) -> pd.DataFrame:
    _refuse_robust(fit)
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
    _refuse_robust(small, large)
    if not np.array_equal(small.position, large.position):
        raise InputError(
            f"The fits use different rows ({small.n:,} and {large.n:,}). Drop the rows with a missing value in any "
            "variable of the larger model, then fit both."
        )
    a, b = small.likelihood.sets, large.likelihood.sets
    parts = ("order", "status", "weight", "entry", "first", "bounds")
    if small.ties != large.ties or not all(np.array_equal(getattr(a, part), getattr(b, part)) for part in parts):
        raise InputError("The fits must share their response, strata, weights and method for ties.")
    offsets = [np.zeros(fit.n) if each.likelihood.offset is None else each.likelihood.offset for each in (small, large)]
    inner = _unit_columns(np.column_stack([small.likelihood.x, offsets[0] - offsets[1]]))
    basis = np.linalg.qr(_unit_columns(large.likelihood.x[:, ~large.solution.aliased]))[0]
    if small.df == large.df or (np.linalg.norm(inner - basis @ (basis.T @ inner), axis=0) > _OUTSIDE).any():
        raise InputError("The models are not nested: neither is a special case of the other. Compare their AICs.")
    key = {"loglik_reduced": [small.loglik], "loglik": [large.loglik]}
    return chi_square_table(key, [2 * (large.loglik - small.loglik)], [large.df - small.df])


def _full_rank_form(vector: Floats, variance: Floats) -> float:
    """vᵀV⁻¹v, or NaN where V is singular, as a robust variance from too few clusters is."""
    statistic, rank = quadratic_form(vector, variance)
    return statistic if rank == len(vector) else np.nan


def _unit_columns(matrix: Floats) -> Floats:
    length = np.linalg.norm(matrix, axis=0)
    return matrix[:, length > 0] / length[length > 0]


def _refuse_robust(*fits: CoxFit) -> None:
    if any(fit.clusters is not None for fit in fits):
        raise InputError(
            "A likelihood-ratio test assumes independent rows, but this fit has a robust variance. Use term_tests."
        )
