"""Accelerated failure time models against `survreg`, and against flexsurv for Q and for delayed entry."""

from dataclasses import replace
from math import isqrt
from typing import Any

import numpy as np
import pandas as pd

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._aft_known import KNOWN
from parity.methods._common import ROWS, matrix_table, rows
from parity.methods._regression import chosen_rows, read_regression, regression_tables
from parity.quantities import Columns, Quantity, Scale, Table, column, largest, one
from parity.tolerances import FIT, GENERALIZED_GAMMA
from reports.evidence import Basis
from tausurv.data.syntax import Call, Constant, walk
from tausurv.models.aft import Aft

_BAND = ("estimate", "std_err", "lower", "upper")
_CURVES = ("cumulative_hazard", "survival", "incidence", "hazard")
_BY_ROW = ("linear", "quantile", "residuals", "dfbeta")
_DERIVATIVES = ("g", "dg", "ddg", "ds", "dds", "dsg")


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    shaped, kind = settings["dist"] == "gengamma", _censoring(analysis)
    tolerance, by_survreg = GENERALIZED_GAMMA if shaped else FIT, not shaped and kind != "counting"
    basis: Basis = "r" if by_survreg else "derived"
    # survreg's residuals, and so its robust variance, are wrong for intervals.
    by_row: Basis = "derived" if kind.startswith("interval") else basis
    spread = by_row if _robust(analysis, settings) else basis

    tables = regression_tables("time_ratio", tolerance)
    for name in ("coefficients", "vcov"):
        quantities = tables[name].quantities.items()
        tables[name] = replace(
            tables[name], quantities={k: replace(q, basis=basis if k == "estimate" else spread) for k, q in quantities}
        )
    near_zero, count = Quantity(tolerance, column("std_err"), "derived"), Quantity(basis="derived")
    loglik, p_value = Quantity(tolerance, one, "derived"), Quantity(tolerance, _near_one, "derived", p_value=True)
    test = {"statistic": loglik, "df": count, "p_value": p_value}
    positive = {name: Quantity(tolerance, _logarithmic(name), "derived") for name in _BAND}
    tables |= {
        "ancillary": Table(
            ("term",), dict.fromkeys(_BAND, near_zero) | {"upper": replace(near_zero, scale=_upper_scale)}, show=True
        ),
        "fit": Table(
            (),
            {"loglik": replace(loglik, basis=basis), "loglik_null": loglik, "aic": loglik}
            | dict.fromkeys(("df", "n_events"), count),
        ),
        "tests": Table(("test",), test, show=True),
        "term_tests": Table(("term",), test),
        "family_tests": Table(("dist",), {"loglik": loglik} | test, show=True),
        "linear": Table(("row",), dict.fromkeys(_BAND, near_zero), per_subject=True),
        "mean": Table(("row",), positive, per_subject=True),
        "quantile": Table(("row", "prob"), positive, per_subject=True),
    }
    tables |= dict.fromkeys(_CURVES, Table(("row", "time"), positive, per_subject=True))
    if settings["anova"]:
        tables["anova"] = Table(("term",), {"loglik": loglik} | test)
    if settings["residuals"]:
        names = (*_residual_types(kind), *_DERIVATIVES, *("dq", "ddq", "dqg", "dsq") * shaped)
        derived = ("cox_snell", "martingale")
        judged = {name: Quantity(tolerance, largest(name), "derived" if name in derived else by_row) for name in names}
        judged |= {name: replace(judged[name], scale=scale) for name, scale in _MAGNIFIED.items() if name in judged}
        tables["residuals"] = Table(("row",), judged, per_subject=True)
        scales = {"dfbeta": column("model_std_err"), "dfbetas": one, "model_std_err": None}
        changes = {name: Quantity(tolerance, scale, by_row) for name, scale in scales.items()}
        tables["dfbeta"] = Table(("row", "term"), changes, per_subject=True)
    if by_survreg:
        tables = {name: replace(table, recomputed=_survreg_failed) for name, table in tables.items()}
        tables |= {name: replace(tables[name], recomputed=_unsteady) for name in _BY_ROW if name in tables}
        tables["rows"] = ROWS
        tables["survreg"] = Table((), {"at_maximum": count, "df": Quantity()})
        if _robust(analysis, settings):
            errors = {"std_err": Quantity(FIT), "sign_corrected": Quantity(FIT, basis="derived")}
            tables["survreg_robust"] = Table(("term",), errors)
    return tables | {"search": Table((), {"converged": Quantity(basis="definition")})}


def _survreg_failed(theirs: dict[str, Columns]) -> bool:
    """Where survreg is short of the maximum, or there is none, the script's own Newton's method gives the values."""
    if "survreg" not in theirs:
        return True
    return bool(theirs["survreg"]["at_maximum"][0] == 0 or np.isinf(theirs["coefficients"]["estimate"]).any())


def _unsteady(theirs: dict[str, Columns]) -> bool:
    """The script also gives the values by row itself where the estimates' correlation is nearly singular."""
    if _survreg_failed(theirs):
        return True
    known = theirs["vcov"]["value"][~np.isnan(theirs["vcov"]["value"])]
    vcov = known.reshape(isqrt(len(known)), -1)
    unit = np.sqrt(vcov.diagonal())
    return not (unit.all() and np.linalg.eigvalsh(vcov / unit / unit[:, None])[0] > 1e-5)


def read(fit: Aft, settings: Settings) -> dict[str, Any]:
    """Whatever rests on an infinite coefficient only says where iteration stopped, and neither side reports it."""
    always: dict[str, Any] = {"search": {"converged": fit.converged}, "rows": rows(fit)}
    if not fit.converged:
        return always
    infinite, robust = fit.solution.infinite, fit.clusters is not None
    vcov = np.where(infinite | infinite[:, None], np.nan, fit.full_vcov)
    tables = always | read_regression(fit) | _tests(fit, settings)
    tables["vcov"] = matrix_table(vcov, fit.parameters)
    tables["ancillary"] = fit.ancillary
    tables["coefficients"].loc[infinite[: len(fit.names)], "estimate"] = np.inf
    tables["fit"] = {name: getattr(fit, name) for name in ("loglik", "loglik_null", "aic", "df", "n_events")}
    by_row = _predictions(fit, settings) | (_residuals(fit) if settings["residuals"] else {})
    tables |= {name: table[:0] if infinite.any() else table for name, table in by_row.items()}
    if fit.dist != "gengamma" and fit.outcome.start is None:
        tables["survreg"] = {"at_maximum": fit.converged, "df": fit.df}
        if robust:
            std_err = np.sqrt(vcov.diagonal())
            errors = pd.DataFrame({"term": fit.parameters, "std_err": std_err, "sign_corrected": std_err})
            tables["survreg_robust"] = errors[~(fit.solution.aliased | infinite.any())]
    return tables


def _tests(fit: Aft, settings: Settings) -> dict[str, Any]:
    """A table is empty where the fit refuses that test."""
    independent, infinite = fit.clusters is None, fit.solution.infinite

    def empty(*keys: str) -> dict[str, Any]:
        return {name: [] for name in (*keys, "statistic", "df", "p_value")}

    def masked(table: pd.DataFrame, lines: list[Any]) -> pd.DataFrame:
        table.loc[np.array(lines, bool), ["statistic", "p_value"]] = np.nan
        return table

    tables: dict[str, Any] = {
        "tests": masked(fit.tests, [False, infinite[1 : len(fit.names)].any()]) if fit.intercept else empty("test"),
        "term_tests": masked(fit.term_tests, [infinite[columns].any() for columns in fit.term_columns.values()]),
        "family_tests": fit.family_tests if independent else empty("dist", "loglik"),
    }
    if settings["anova"]:
        tables["anova"] = fit.anova() if independent and fit.intercept else empty("term", "loglik")
    return tables


def _predictions(fit: Aft, settings: Settings) -> dict[str, pd.DataFrame]:
    """For the first, middle and last rows, by default at the quartiles of the recorded times."""
    times = settings["times"]
    if times is None:
        times = np.unique(np.quantile(fit.outcome.time, [0.25, 0.5, 0.75], method="inverted_cdf"))
    chosen, position = chosen_rows(fit)
    tables = {name: getattr(fit, f"predict_{name}")(chosen, times) for name in _CURVES}
    tables |= {"linear": fit.predict_linear(chosen), "mean": fit.predict_mean(chosen)}
    tables["quantile"] = fit.predict_quantile(chosen, settings["probs"])
    return {name: table.assign(row=position[table["row"]]) for name, table in tables.items()}


def _residuals(fit: Aft) -> dict[str, pd.DataFrame]:
    outcome = fit.outcome
    kind = "counting" if outcome.start is not None else "right" if outcome.upper is None else "interval"
    single = pd.concat([fit.residuals(name) for name in (*_residual_types(kind), "matrix")], axis=1)
    if fit.dist == "gengamma" or kind == "counting":  # see _aft_residuals.R
        single["working"] = single["working"].mask(single["ddg"].abs() < FIT * single["ddg"].abs().max())
    changes = {name: fit.residuals(name).to_numpy().ravel("F") for name in ("dfbeta", "dfbetas")}
    changes["model_std_err"] = np.sqrt(fit.solution.variance.diagonal()).repeat(fit.n)
    keys = {"row": np.tile(fit.own.position, len(fit.parameters)), "term": np.repeat(fit.parameters, fit.n)}
    return {"residuals": single.reset_index(), "dfbeta": pd.DataFrame(keys | changes)}


def _residual_types(censoring: str) -> tuple[str, ...]:
    at_best, of_hazard = ("response", "deviance"), ("cox_snell", "martingale")
    special = {"right": at_best + of_hazard, "counting": of_hazard}.get(censoring, at_best)
    return ("working", "ldcase", "ldresp", "ldshape", *special)


def _censoring(analysis: Analysis) -> str:
    """The type of the response."""
    words = [node.value for node in getattr(analysis.tree.response, "arguments", ()) if isinstance(node, Constant)]
    return next((word for word in words if isinstance(word, str)), "counting" if analysis.delayed else "right")


def _robust(analysis: Analysis, settings: Settings) -> bool:
    in_formula = any(isinstance(node, Call) and node.function == "cluster" for node in walk(analysis.tree.predictors))
    return bool(settings["cluster"] or in_formula) if settings["robust"] is None else settings["robust"]


def _near_one(table: Columns) -> Any:
    """With one degree of freedom, a tail area has infinite slope where its statistic is 0."""
    return table["p_value"] / np.sqrt(np.clip(table["statistic"], 1e-12, 1))


def _upper_scale(table: Columns) -> Any:
    """The scale's upper limit is an exponential, like a prediction's."""
    return np.fmax(table["std_err"], np.where(table["term"] == "scale", _logarithmic("upper")(table), 0))


def _logarithmic(name: str) -> Scale:
    """A prediction is an exponential, which turns an absolute error in its exponent into a relative one.

    A limit's exponent is the estimate's less a width, and those can cancel.
    """

    def scale(table: Columns) -> Any:
        parts = np.abs(np.log([table[name], table[name if name == "std_err" else "estimate"]]))
        return table[name] * np.where(np.isfinite(parts), parts, 0).max(axis=0, initial=1)

    return scale


# A working residual divides by a curvature that can cancel to 0, and a deviance residual is a difference's square root.
# The last two are differences from 1.
_MAGNIFIED: dict[str, Scale] = {
    "working": lambda table: (1 + np.abs(table["working"])) * largest("ddg")(table) / np.abs(table["ddg"]),
    "deviance": lambda table: 1 / np.maximum(np.abs(table["deviance"]), 1e-4),
    "ds": one,
    "martingale": one,
}
EXTRAS = {"times": None, "probs": (0.1, 0.5, 0.9), "residuals": True, "anova": True}
METHOD = Method(ts.aft, "Accelerated failure time model", declare, read, EXTRAS, known=KNOWN)
