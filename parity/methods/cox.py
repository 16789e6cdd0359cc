"""The Cox model against `coxph`, `cox.zph`, `residuals`, `basehaz`, `predict` and `survfit`."""

import contextlib
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._cox import (
    NOTHING_LOST,
    RUNNING_SUMS,
    chi_square,
    chosen_times,
    empty_tables,
    fit_tables,
    no_maximum,
    read_fit,
    with_running_sums,
)
from parity.methods._cox_known import LONG_SUMS, TEST_OF_NOISE, late_high_risk
from parity.methods._regression import DEGENERATE, chosen_rows
from parity.quantities import Columns, Quantity, Scale, Table, column, largest, one
from parity.tolerances import FIT
from tausurv.core import options
from tausurv.models.cox import Cox
from tausurv.models.proportionality import TRANSFORMS, PhTest

SMALL = 20_000
"""Above this many rows, two tables are left out: R's Schoenfeld residuals take quadratic time, and the sequential
tests a fit per term. `_cox_diagnostics.R` has the same limit."""

EXTRAS = {"ph_transform": "km", "diagnostics": True, "times": None, "conf_type": "log"}
"""`diagnostics = false` leaves out residuals, the baseline and predictions, which grow with the data."""

_UNITS = ("spread", "model_std_err")
# A likelihood ratio is the difference of two sums over the rows, whose size is then `cancelled`.
_TESTS_OF_MANY_ROWS = {
    "statistic": Quantity(FIT, lambda table: np.maximum(table["cancelled"], 1)),
    "df": Quantity(),
    "p_value": Quantity(FIT, lambda table: table["p_value"] * table["cancelled"], "derived", p_value=True),
    "cancelled": Quantity(FIT),
}


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    return with_running_sums(_tables(settings, len(next(iter(analysis.columns.values())).values)))


def _tables(settings: Settings, n_given: int) -> dict[str, Table]:
    tables = fit_tables() | {
        "tests": Table(("test",), chi_square("r", "derived"), show=True),
        "ph_test": Table(("term",), chi_square("r", "r"), show=True),
        "zph": Table((), {"from_noise": Quantity(basis="derived")}),
    }
    if n_given > SMALL:
        tables["tests"] = Table(("test",), _TESTS_OF_MANY_ROWS, show=True)
    if not settings["diagnostics"]:
        return tables

    def by_column(*names: str) -> Table:
        return Table(("column",), {name: Quantity(FIT, _largest_of_term(name)) for name in names}, per_subject=True)

    def predictions(keys: tuple[str, ...], scale: Scale | None, limit: Quantity) -> Table:
        values = {"estimate": Quantity(FIT, scale), "std_err": Quantity(FIT, scale), "lower": limit, "upper": limit}
        return Table(keys, values, per_subject=True)

    units = dict.fromkeys(_UNITS, Quantity(FIT, basis="derived"))
    kinds = {"score": 0, "dfbetas": 1, "dfbeta": 2}
    influence = {name: Quantity(FIT, _largest_or_typical(name, power)) for name, power in kinds.items()}
    tables |= {
        "means": Table(("term",), {"mean": Quantity(FIT, one)}),
        "residuals": Table(("row",), dict.fromkeys(("martingale", "deviance"), Quantity(FIT, one)), per_subject=True),
        "influence": Table(("column",), influence | units, per_subject=True),
        "ph_residuals": by_column("transformed", "residual"),
        "ph_variance": Table(("term",), {"variance": Quantity(FIT)}),
        "linear": predictions(("row",), one, Quantity(FIT, one, "derived")),
        "baseline": Table(
            ("stratum", "time"),
            {"estimate": Quantity(FIT), "at_zero": Quantity(FIT, _exponential)},
            curve="Baseline cumulative hazard",
        ),
        "survival": predictions(("row", "time"), one, Quantity(FIT, one)),
        "cumulative_hazard": predictions(("row", "time"), None, Quantity(FIT, column("estimate"), "derived")),
        "median": Table(("row",), {"estimate": Quantity(FIT)}, per_subject=True),
    }
    if n_given <= SMALL:
        gain = chi_square("derived", "derived") | {"statistic": Quantity(FIT, one, "derived")}
        tables["anova"] = Table(("term",), {"loglik": Quantity(FIT, one)} | gain)
        schoenfeld = {
            name: Quantity(FIT, _largest_or_typical(name, power)) for name, power in (("residual", 0), ("scaled", 2))
        }
        tables["schoenfeld"] = Table(("column", "row"), schoenfeld | units, per_subject=True)
    return tables


def read(fit: Cox, settings: Settings) -> dict[str, Any]:
    transform = options.choice("ph_transform", settings["ph_transform"], TRANSFORMS)
    declared = _tables(settings, fit.n + fit.n_dropped)
    tables = empty_tables(declared) | read_fit(fit) | NOTHING_LOST
    tables |= {"tests": fit.tests, "zph": {"from_noise": False}}
    if "cancelled" in declared["tests"].quantities:
        tables["tests"]["cancelled"] = abs(fit.loglik_null) * (tables["tests"]["test"] == "likelihood_ratio")
    if options.flag("diagnostics", settings["diagnostics"]):
        tables["means"] = {"term": fit.means.index, "mean": fit.means}
    if fit.solution.infinite.any():  # the rest depends on where iteration stopped
        tables["tests"].loc[1, ["statistic", "p_value"]] = np.nan
        return tables
    with contextlib.suppress(ts.InputError):  # R must then refuse the test too, or the tables differ in length
        test = fit.ph_test(transform)
        tables["ph_test"] = test.table
        if settings["diagnostics"]:
            tables |= _ph_residuals(test)
    if settings["diagnostics"]:
        tables |= _residuals(fit, with_schoenfeld="schoenfeld" in declared) | _predictions(fit, settings)
    if "anova" in declared and fit.clusters is None:
        tables["anova"] = fit.anova()
    return tables


def _ph_residuals(test: PhTest) -> dict[str, Any]:
    frame, variance = test.residuals, test.residual_variance
    return {
        "ph_residuals": frame[["transformed", "residual"]].assign(column=frame["term"].cat.codes + 1),
        "ph_variance": {"term": variance.index, "variance": variance},
    }


def _residuals(fit: Cox, *, with_schoenfeld: bool) -> dict[str, Any]:
    def stacked(n: int, **kinds: str) -> dict[str, Any]:
        values = {name: fit.residuals(kind).to_numpy().ravel("F") for name, kind in kinds.items()}
        sizes = np.where(
            fit.solution.aliased, np.nan, [fit.rows().x.std(axis=0), fit.solution.variance.diagonal() ** 0.5]
        )
        values |= dict(zip(_UNITS, sizes.repeat(n, axis=1), strict=True))
        return {"column": np.arange(1.0, len(fit.names) + 1).repeat(n)} | values

    martingale = fit.residuals()
    tables: dict[str, Any] = {
        "residuals": {"row": martingale.index, "martingale": martingale, "deviance": fit.residuals("deviance")}
    }
    if fit.ties != "exact":
        tables["influence"] = stacked(fit.n, score="score", dfbeta="dfbeta", dfbetas="dfbetas")
        if with_schoenfeld:
            row = np.tile(fit.residuals("schoenfeld").index.get_level_values("row"), len(fit.names))
            tables["schoenfeld"] = stacked(fit.n_events, residual="schoenfeld", scaled="scaled_schoenfeld") | {
                "row": row
            }
    return tables


def _predictions(fit: Cox, settings: Settings) -> dict[str, Any]:
    (rows, position), times = chosen_rows(fit), chosen_times(fit.baseline.time[fit.baseline.increment > 0], settings)
    baseline = fit.baseline_hazard().assign(at_zero=fit.baseline_hazard(centered=False)["estimate"])
    baseline["stratum"] = baseline["stratum"].cat.codes.astype(int) + 1 if "stratum" in baseline else 1
    curves = {"survival": fit.predict_survival, "cumulative_hazard": fit.predict_cumulative_hazard}
    return {
        "linear": fit.predict_linear().iloc[fit.position],
        "baseline": baseline,
        "median": {"row": position, "estimate": fit.predicted_time(rows)},
    } | {
        name: predict(rows, times, conf_type=settings["conf_type"]).assign(row=position.repeat(len(times)))
        for name, predict in curves.items()
    }


def _largest_of_term(name: str) -> Scale:
    """A residual is judged against the largest one of its term."""

    def scale(table: Columns) -> Any:
        if not len(table[name]):
            return 0.0
        terms = table[name].reshape(int(table["column"][-1]), -1)
        return np.repeat([largest(name)({name: values}) for values in terms], terms.shape[1])

    return scale


def _largest_or_typical(name: str, power: int) -> Scale:
    """All of a term's residuals can cancel to 0. Their parts have the size of the covariate's spread."""
    most = _largest_of_term(name)
    return lambda table: np.fmax(most(table), table["spread"] * table["model_std_err"] ** power)


def _exponential(table: Columns) -> Any:
    """The hazard at 0 is the centred one times exp(−x̄β), which turns an absolute error in x̄β into a relative one."""
    return table["at_zero"] * np.abs(np.log(table["at_zero"] / table["estimate"]))


_ALL = _tables(EXTRAS, 0)
KNOWN = (no_maximum(_ALL), RUNNING_SUMS, late_high_risk(_ALL), LONG_SUMS, TEST_OF_NOISE, DEGENERATE)
METHOD = Method(ts.cox, "Cox model", declare, read, EXTRAS, known=KNOWN)
