"""Aalen's additive hazards model against `aareg`."""

from typing import Any

import numpy as np
import pandas as pd

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._first_rows import COUNT, first_rows
from parity.methods._regression import DEGENERATE
from parity.quantities import Output, Quantity, Scale, Table, column, largest, one
from parity.tolerances import CLOSED_FORM, EXACT, FIT
from reports.evidence import KnownDifference
from tausurv.core.arrays import Floats
from tausurv.models.aalen_additive import AalenAdditive

_BAND = ("estimate", "std_err", "lower", "upper")
_PLAIN = ("plain_call.n_times", "plain_call.n_singular", "plain_call.statistic")


def _uses_singular_times(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    return bool(theirs.tables["plain_call"]["n_singular"][0] > 0)


def _gives_up_early(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    plain = theirs.tables["plain_call"]
    times = ours.tables["plain_call"]["n_times"][0]
    at_odds = not np.isclose(plain["statistic"][0], theirs.tables["overall"]["statistic"][0], FIT / 10, FIT / 10)
    failed = np.isnan(plain["statistic"][0]) or plain["n_times"][0] < times
    return bool(failed or (at_odds and plain["n_times"][0] == times and plain["n_singular"][0] == 0))


SINGULAR_TIMES = Known(
    KnownDifference(
        id="aareg-singular-times",
        title="aareg uses event times at which the model cannot be estimated",
        condition="A covariate is constant among those at risk, or determined by the others, at an event time.",
        cause="aareg checks the rank only at its last time, and can take rounding noise there for variation. It then "
        "divides by that noise, or by zero. tausurv leaves such times out.",
        proof="The R script finds the rank of the rows at risk by QR, and counts the singular times that the plain "
        "call used as plain_call.n_singular. All other tables hold aareg's increments without them, and agree.",
    ),
    _PLAIN,
    _uses_singular_times,
)
UNITS = Known(
    KnownDifference(
        id="aareg-units",
        title="aareg stops early, fails or loses digits when covariates differ greatly in scale",
        condition="Covariates whose spreads differ by several orders of magnitude, or that are nearly collinear.",
        cause="aareg's test of rank, and the solve() in its summary, depend on the covariates' units. They take a "
        "risk set of full rank for a singular one, or give a test that differs from aareg's own on scaled "
        "columns. The model itself does not depend on units.",
        proof="All other tables come from aareg on columns scaled by powers of two, with a finer qrtol, and agree.",
    ),
    _PLAIN,
    _gives_up_early,
)


def _within(key: str, name: str) -> Scale:
    """The largest size of a column among the rows that share a key."""
    return lambda table: pd.Series(np.abs(table[name])).groupby(table[key]).transform("max").to_numpy()


def _band(scale: Scale) -> dict[str, Quantity]:
    return dict.fromkeys(_BAND, Quantity(CLOSED_FORM, scale, "derived"))


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    """A function can cross zero, so it is judged against the largest standard error of its term."""
    count, by_term = Quantity(CLOSED_FORM if settings["weights"] else EXACT), _within("term", "std_err")
    counts = {"n_risk": count, "n_event": Quantity(count.tolerance, basis="derived")}
    functions = _band(by_term) | counts | {"increment": Quantity(CLOSED_FORM, by_term)}
    spread = Quantity(CLOSED_FORM, basis="derived")
    tests = dict.fromkeys(("estimate", "std_err"), Quantity(CLOSED_FORM, column("std_err")))
    tests |= {"slope": Quantity(CLOSED_FORM, column("slope_std_err")), "slope_std_err": spread}
    tests |= {"statistic": Quantity(CLOSED_FORM, one), "p_value": Quantity(CLOSED_FORM, p_value=True)}
    overall = {"statistic": Quantity(CLOSED_FORM, one), "df": Quantity(), "p_value": tests["p_value"]}
    plain = {"n_times": Quantity(), "n_singular": Quantity(basis="definition"), "statistic": Quantity(FIT, one)}
    tables = {
        "tests": Table(("term",), tests, show=True),
        "overall": Table((), overall, show=True),
        "functions": Table(("term", "time"), functions, curve="Cumulative regression functions"),
        "fit": Table((), {"n_events": Quantity(), "n_event_times": Quantity(), "horizon": Quantity(basis="derived")}),
        "plain_call": Table((), plain, show=True),
        "rows": ROWS,
    }
    if settings["times"] is not None:
        scores = {"risk_score": Quantity(CLOSED_FORM, largest("risk_score"), "derived")}
        # A row's hazard is a sum over the terms, which can cancel to 0. `parts` is the size of their errors.
        hazard = _band(column("parts")) | {"parts": Quantity(CLOSED_FORM, basis="derived")}
        tables |= {
            "at": Table(("term", "time"), _band(column("last_std_err")) | {"last_std_err": functions["std_err"]}),
            "cumulative_hazard": Table(("row", "time"), hazard, per_subject=True),
            "survival": Table(("row", "time"), _band(one), per_subject=True),
            "scores": Table((), scores | {"median": Quantity(basis="derived")}, per_subject=True),
        }
    return tables


def _slope_std_err(fit: AalenAdditive) -> Floats:
    """A slope is Σ K dB × (the sum of the times from that event on) / Σ K t², over the events."""
    steps, ties = fit.steps, np.diff(fit.steps.first)
    weight = (steps.precision if fit.test == "aalen" else steps.n_risk[:, None]).repeat(ties, axis=0)
    time = steps.time.repeat(ties)
    terms = weight * steps.by_event * np.cumsum(time[::-1])[::-1, None] / (time**2 @ weight)
    return np.sqrt((terms**2).sum(axis=0))


def read(fit: AalenAdditive, settings: Settings) -> dict[str, Any]:
    tables = {
        "tests": fit.tests.assign(slope_std_err=_slope_std_err(fit)),
        "overall": {"statistic": fit.statistic, "df": fit.df, "p_value": fit.p_value},
        "functions": fit.table,
        "fit": {"n_events": fit.n_events, "n_event_times": fit.n_event_times, "horizon": fit.horizon},
        "plain_call": {"n_times": len(fit.time), "n_singular": 0, "statistic": fit.statistic},
        "rows": rows(fit),
    }
    if (times := settings["times"]) is not None:
        own, at = fit.rows(), fit.at(times)
        last = fit.at(fit.time[-1])["std_err"].to_numpy()
        hazard = first_rows(fit.predict_cumulative_hazard(None, times), fit.position)
        parts = last[0] + np.abs(own.x[:COUNT]) @ last[1:]
        tables |= {
            "at": at.assign(last_std_err=last.repeat(len(at) // len(last))),
            "cumulative_hazard": hazard.assign(parts=parts.repeat(len(hazard) // len(parts))),
            "survival": first_rows(fit.predict_survival(None, times), fit.position),
            "scores": {"risk_score": fit.risk_score(own)[:COUNT], "median": fit.predicted_time(own)[:COUNT]},
        }
    return tables


METHOD = Method(
    ts.aalen_additive,
    "Aalen's additive hazards",
    declare,
    read,
    {"times": None},
    known=(SINGULAR_TIMES, UNITS, DEGENERATE),
)
