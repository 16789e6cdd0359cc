"""The Fine-Gray model against `cmprsk::crr`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import tausurv as ts
from parity.analysis import Analysis
from parity.known import Known
from parity.method import Method, Settings
from parity.methods._first_rows import COUNT, first_rows
from parity.methods._regression import DEGENERATE, read_regression, regression_tables
from parity.quantities import Output, Quantity, Table, column, largest, one
from parity.tolerances import FIT
from reports.evidence import KnownDifference
from tausurv.core.arrays import Floats
from tausurv.models.fine_gray import FineGray


def _ranks_move_crr(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R disagrees with itself when the times give way to their ranks."""
    plain, ranked = (theirs.tables[name]["std_err"] for name in ("plain_call", "crr_variance"))
    return not np.allclose(plain, ranked, FIT / 100, 0, equal_nan=True)


def _omits_other_groups(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """Leaving out the same terms gives R's standard errors."""
    imitated, plain = ours.tables["crr_variance"]["std_err"], theirs.tables["plain_call"]["std_err"]
    return "cengroup" in analysis.options and np.allclose(imitated, plain, FIT, 0, equal_nan=True)


UNTIDY_TIMES = Known(
    KnownDifference(
        id="crr-untidy-times",
        title="crr misreads its censoring curve at time 0 and at near ties",
        condition="A competing event and a censoring both at time 0, or times that differ only by rounding error.",
        cause="crr reads G(t−) just below t, as t × (1 − 100ε), which at 0 is G(0). It also merges near ties in G but "
        "not in the risk sets, and can then divide by 0. tausurv uses G(0−) = 1, and merges near ties everywhere.",
        proof="The model depends only on the order of the times, yet crr's answer (plain_call) changes when they are "
        "replaced by their ranks (crr_variance). tausurv agrees with the answer on ranks.",
    ),
    ("plain_call.estimate", "plain_call.std_err"),
    _ranks_move_crr,
)
OTHER_GROUPS = Known(
    KnownDifference(
        id="crr-censoring-groups",
        title="With censoring groups, crr's variance leaves out some terms",
        condition='cengroup with two levels or more, unless variance = "crr".',
        cause="A group's censoring curve weights its subjects in the risk set of every event. When crr allows for that "
        "curve being estimated, it counts only the events of the same group. The coefficients are not affected.",
        proof="Stack two copies of a data set, with each copy as a group. Both curves then equal the pooled one, and "
        "each subject has the same influence as without groups, yet crr's standard errors change. tausurv's do not. "
        "They match Fine and Gray's sums, written out in the R script, and match crr without those terms.",
    ),
    ("plain_call.std_err",),
    _omits_other_groups,
)


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tables = regression_tables("hazard_ratio", FIT)
    basis: Any = "definition" if settings["cengroup"] and settings["variance"] == "full" else "derived"
    # The script adds crr's last Newton steps to its coefficients, and crr gives everything else at that point.
    bases: Any = dict.fromkeys(("estimate", "hazard_ratio"), "derived")
    bases |= dict.fromkeys(("std_err", "value") * (basis == "derived"), "r")
    for name in ("coefficients", "vcov"):
        labelled = {k: replace(q, basis=bases.get(k, basis)) for k, q in tables[name].quantities.items()}
        tables[name] = replace(tables[name], quantities=labelled)
    fit = dict.fromkeys(("loglik", "loglik_null"), Quantity(FIT, one)) | {"aic": Quantity(FIT, one, "derived")}
    fit |= dict.fromkeys(("df", "n_events", "n_competing"), Quantity(basis="derived"))
    brief = Table(("term",), {"estimate": Quantity(FIT, column("std_err"), "derived"), "std_err": Quantity(FIT)})
    spread = {"spread": Quantity(FIT, basis="derived")}
    baseline = {"increment": Quantity(FIT), "estimate": Quantity(FIT, basis="derived")}
    tables |= {
        "fit": Table((), fit),
        "baseline": Table(("time",), baseline, curve="Cumulative subdistribution hazard, with covariates at 0"),
        "score_residuals": Table(
            ("term", "time"), spread | {"value": Quantity(FIT, column("spread"))}, per_subject=True
        ),
        "crr_variance": brief,
        "plain_call": brief,
    }
    if settings["times"] is not None:
        errors = ("std_err", "lower", "upper")
        # predict.crr forms 1 − exp(−H), so its error is absolute.
        incidence = {"estimate": Quantity(FIT, largest("upper"))} | dict.fromkeys(
            errors, Quantity(FIT, largest("upper"), "definition")
        )
        linear = dict.fromkeys(("estimate", *errors), Quantity(FIT, column("std_err"), basis))
        dfbeta = {"spread": Quantity(FIT, basis=basis), "value": Quantity(FIT, column("spread"), "definition")}
        tables |= {
            "incidence": Table(("row", "time"), incidence, per_subject=True),
            "linear": Table(("row",), linear, per_subject=True),
            "dfbeta": Table(("term", "row"), dfbeta, per_subject=True),
        }
    return tables


def read(fit: FineGray, settings: Settings) -> dict[str, Any]:
    """With an infinite coefficient, whatever depends on where iteration stopped is missing on both sides."""
    tables, infinite = read_regression(fit), fit.solution.infinite

    def blank(table: pd.DataFrame) -> pd.DataFrame:
        values = table.columns.difference(["row", "time", "term", "spread"])
        return table.assign(**dict.fromkeys(values, np.nan)) if infinite.any() else table

    def brief(std_err: Any) -> dict[str, Any]:
        values = {"estimate": fit.coef.to_numpy(), "std_err": std_err}
        return {"term": fit.names} | {key: np.where(infinite, np.nan, each) for key, each in values.items()}

    def long(residuals: pd.DataFrame, spread: Floats) -> pd.DataFrame:
        """`spread` is the size that each term's values are judged against."""
        table = residuals.melt(ignore_index=False).reset_index()
        return blank(table.assign(spread=spread.repeat(len(residuals))))

    summary = ("loglik", "loglik_null", "aic", "df", "n_events", "n_competing")
    tables |= {
        "fit": {name: getattr(fit, name) for name in summary},
        "baseline": blank(fit.baseline_hazard()),
        "score_residuals": long(fit.residuals(), fit.rows().x.std(axis=0, ddof=1)),
        "crr_variance": brief(np.linalg.norm(replace(fit, variance="crr").residuals("dfbeta"), axis=0)),
        "plain_call": brief(fit.std_err.to_numpy(np.float64)),
    }
    if settings["times"] is not None:
        tables |= {
            "incidence": blank(first_rows(fit.predict_incidence(None, settings["times"]), fit.position)),
            "linear": blank(first_rows(fit.predict_linear(), fit.position)),
            "dfbeta": long(fit.residuals("dfbeta")[:COUNT], tables["coefficients"]["std_err"].to_numpy()),
        }
    return tables


METHOD = Method(
    ts.fine_gray, "Fine-Gray model", declare, read, {"times": None}, known=(OTHER_GROUPS, UNTIDY_TIMES, DEGENERATE)
)
