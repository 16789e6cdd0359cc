"""The Python side of `_survfit.R`, which Kaplan-Meier, Nelson-Aalen and the mean cumulative count share."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from parity.analysis import Analysis
from parity.known import Known
from parity.method import Settings
from parity.methods._curves import curve_tables, read_curve
from parity.methods._refusals import NO_INFORMATION
from parity.quantities import Columns, Output, Quantity, Table, one
from parity.tolerances import CLOSED_FORM
from reports.evidence import KnownDifference
from tausurv.core.arrays import Bools, Ints
from tausurv.curves.curve import QUARTILES, Curve
from tausurv.curves.life_table import LifeTable, continued, life_table
from tausurv.data.frame import model_frame

EXTRAS = {"times": None, "probs": QUARTILES}


def _counts_later_entrants(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's value is that of its table's next row, and ours is the count that R's script made from the rows."""
    if "at_risk" not in theirs.tables:
        return False
    curve, at = theirs.tables["curve"], theirs.tables["at"]
    following = [
        curve["n_risk"][(curve["group"] == g) & (curve["time"] >= t)]
        for g, t in zip(at["group"], at["time"], strict=True)
    ]
    as_described = np.allclose(at["n_risk"], [later[0] if len(later) else 0 for later in following], CLOSED_FORM, 0)
    return as_described and np.allclose(ours.tables["at"]["n_risk"], theirs.tables["at_risk"]["n_risk"], CLOSED_FORM, 0)


LATER_ENTRANTS = Known(
    KnownDifference(
        id="at-risk-between-exits",
        title="R counts subjects as at risk before they enter",
        condition="(start, stop] rows, at a requested time at which no row ends, if a row starts before the next ends.",
        cause="summary.survfit reports the number at risk at the next time in its table, so it includes those who "
        "enter in between. tausurv counts the rows with start < t ≤ stop. The curve is not affected.",
        proof="The R script counts those rows itself, as at_risk.n_risk, and tausurv matches that count. For the rows "
        "(0, 2] and (1, 3] at time 0.5, R reports 2 at risk, although the second has not entered.",
    ),
    ("at.n_risk",),
    _counts_later_entrants,
)


def _subjects(analysis: Analysis) -> tuple[LifeTable, Ints]:
    columns: dict[str, Any] = {key: analysis.options.get(key) for key in ("weights", "cluster", "id")}
    with warnings.catch_warnings(action="ignore"):
        frame = model_frame(analysis.formula, analysis.data, specials=("strata", "cluster"), competing=False, **columns)
    subject = frame.codes("id")
    assert subject is not None
    return life_table(frame), subject


def _loses_events(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """We have every event in the rows, and R has exactly the times and the events that the description leaves it."""
    table, subject = _subjects(analysis)
    sets = table.sets
    ends, events = ~continued(sets, subject), sets.status * (1.0 if sets.weight is None else sets.weight)

    def has(side: Output, listed: Bools) -> bool:
        """Whether a side's table has the times of these rows, and the events from the first of them on."""
        first = np.minimum.reduceat(np.where(listed, sets.exit, np.inf), sets.first[sets.bounds[:-1]])
        n_event = np.bincount(sets.stratum, events * (sets.exit >= first[sets.stratum]))
        n_times = np.diff(np.searchsorted(np.unique(sets.exit[listed]), sets.bounds))
        table = side.tables["one_call"]
        return np.array_equal(table["n_times"], n_times) and np.allclose(table["n_event"], n_event, CLOSED_FORM, 0)

    return len(sets.bounds) > 2 and has(theirs, ends) and has(ours, ends | (sets.status > 0))


LOST_EVENTS = Known(
    KnownDifference(
        id="lost-events",
        title="survfit loses events when it has both id and groups",
        condition="(start, stop] rows with id and two groups or more, where follow-up goes on after an event.",
        cause="In one call for several groups, survfit's table has only the times at which someone's follow-up ends. "
        "Events before the first of those are lost, and later ones are moved back to the one before them. Called for "
        "one group at a time, it keeps every event at its own time.",
        proof="The curves here are compared with R's calls for one group at a time, and agree. The times and "
        "events that the one call lacks are counted from the rows, and are as described. On the cgd data, "
        "survfit(Surv(tstart, tstop, status) ~ treat, cgd, id = id) counts 56 events, and the data has 76.",
    ),
    ("one_call.n_event", "one_call.n_times"),
    _loses_events,
)


def agrees_but_for(ours: Output, theirs: Output, excused: Callable[[Columns, Columns], Bools]) -> bool:
    """Whether every row that differs is excused. Quantiles may differ only in a group whose curve does."""
    groups: set[str] = set()
    for name in (name for name in ("curve", "at", "quantile") if name in ours.tables):
        a, b = ours.tables[name], theirs.tables[name]
        if len(a["group"]) != len(b["group"]):
            return False
        floor = {key: CLOSED_FORM * np.nan_to_num(b["estimate"]) * (key in ("lower", "upper")) for key in VALUES}
        differs = ~np.all([np.isclose(a[k], b[k], CLOSED_FORM, floor[k], True) for k in VALUES if k in a], axis=0)
        if not (np.isin(a["group"], list(groups)) if name == "quantile" else excused(a, b))[differs].all():
            return False
        groups |= set(a["group"][differs])
    return True


def is_residue(ours: Columns, theirs: Columns) -> Bools:
    """Rows where we have no spread, and R has the same estimate with none beyond rounding error."""
    noise = 1e-14 * np.maximum(ours["estimate"], 1)
    same = np.isclose(ours["estimate"], theirs["estimate"], 0, noise)
    # Greenwood's variance is undefined at 0. R's is then of the size of the residue, and its root is far larger.
    spread = np.where(np.isnan(ours["std_err"]), np.sqrt(noise), noise)
    return same & ~(ours["std_err"] > 0) & ~(np.abs(theirs["std_err"]) > spread)


def _is_logit_rounding(analysis: Analysis, ours: Columns, theirs: Columns) -> Bools:
    """Rows that agree but for their logit limits, which as probabilities are within two roundings of 1."""
    same = [np.isclose(ours[key], theirs[key], CLOSED_FORM, 0) for key in ("estimate", "std_err")]
    for key in ("lower", "upper"):
        a, b = (np.exp(-side[key]) if analysis.method == "nelson_aalen" else side[key] for side in (ours, theirs))
        same.append(np.isclose(a, b, CLOSED_FORM, 2 * np.finfo(float).eps))
    return np.all(same, axis=0) & (analysis.options.get("conf_type") == "logit")


def _only_rounding(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    return agrees_but_for(ours, theirs, lambda a, b: is_residue(a, b) | _is_logit_rounding(analysis, a, b))


def _has_small_logit_limits(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    a, b = ours.tables["curve"], theirs.tables["curve"]
    if not _only_rounding(analysis, ours, theirs):
        return False
    alike = np.all([np.isclose(a[key], b[key], CLOSED_FORM, 0) for key in ("lower", "upper")], axis=0)
    return bool((_is_logit_rounding(analysis, a, b) & ~alike).any())


SMALL_LOGIT_LIMITS = Known(
    KnownDifference(
        id="small-logit-limits",
        title="survfit's logit limits lose digits near 0",
        condition='conf_type = "logit" and a limit of survival below about 1e-5, where the two differ by under 5e-16.',
        cause="survfit maps a limit back from the logit scale by subtracting from 1 a number that is close to 1. That "
        "leaves an error of about 1e-16, however small the limit is. tausurv divides instead.",
        proof="The estimates and standard errors agree. If each of 20 subjects in turn fails beside one other, the "
        "curve ends at 2⁻²⁰. Against 50 digits, tausurv's last lower limit has 13 right, and survfit's fewer than 10.",
    ),
    tuple(f"{table}.{key}" for table in ("curve", "at") for key in ("lower", "upper")),
    _has_small_logit_limits,
)

VALUES = ("estimate", "std_err", "lower", "upper")
CURVE_VALUES = tuple(f"{table}.{key}" for table in ("curve", "at", "quantile") for key in VALUES)
RESIDUE = Known(
    KnownDifference(
        id="rounding-residue",
        title="R leaves rounding error where the value is exactly 0",
        condition="Weights or a robust variance, where survival reaches 0, a risk set empties or influences cancel.",
        cause="R's sums leave about 1e-16, of either sign, in the estimate, its standard error or the weight at "
        "risk. Whether its limits are then missing depends on that residue, and so do quantiles read from them. "
        "tausurv gives 0.",
        proof="In each row that differs, the estimates are within 1e-14, and neither side has a standard error above "
        "that; where Greenwood's is undefined, R has no variance above that. Every other row agrees.",
    ),
    CURVE_VALUES,
    _only_rounding,
)


def _leaves_weight_behind(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    a, b = (side.tables["curve"]["n_risk"] for side in (ours, theirs))
    return bool(np.isclose(a, b, CLOSED_FORM, 1e-14 * a.max() * (a == 0)).all())


def _follows_an_omitted_time(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R's two calls differ only after a row that goes on without an event, in a cluster of unequal subjects."""
    table, subject = _subjects(analysis)
    sets, with_id, curve = table.sets, theirs.tables["with_id"], theirs.tables["curve"]
    rows = pd.DataFrame({"unit": table.frame.units, "weight": table.frame.weights, "subject": subject})
    varies = (rows.groupby("unit").transform("nunique") > 1).all(axis=1).to_numpy()[sets.order]
    changes = np.where(continued(sets, subject) & (sets.status == 0) & varies, sets.time[sets.exit], np.inf)
    since = np.minimum.reduceat(changes, sets.first[sets.bounds[:-1]])[pd.factorize(curve["group"])[0]]
    alike = np.isclose(with_id["std_err"], curve["std_err"], CLOSED_FORM, 1e-14, True)
    return not alike.all() and bool((alike | (curve["time"] > since)).all())


WEIGHTED_CLUSTERS = Known(
    KnownDifference(
        id="weighted-clusters",
        title="survfit's robust variance can be wrong with id, clusters and weights together",
        condition="(start, stop] rows with id, a cluster of several subjects with unequal weights, and in it a row "
        "that goes on into the subject's next without an event.",
        cause="With id, survfit leaves the end of such a row out of its table. From then on its robust variance can "
        "differ from that of the same call without id.",
        proof="tausurv matches survfit called with cluster and without id. So does the call with id, once subjects of "
        "weight 0 put the missing times back in its table: times_restored.gap is what then remains of the difference, "
        "and is 0 in each such case. A single cluster's influence is 0, but for "
        "the rows (0, 46], (46, 48+], (48, 64+] of one subject and (44, 56], (56, 63] of another, with weights 1, 2, 1 "
        "and 1, 3, survfit with id gives std.chaz = 0.4375.",
    ),
    ("with_id.std_err",),
    _follows_an_omitted_time,
)


def _has_residue_with_id(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    a, b = (side.tables["with_id"]["std_err"] for side in (ours, theirs))
    residue = is_residue(ours.tables["curve"], theirs.tables["curve"] | {"std_err": b})
    return bool((np.isclose(a, b, CLOSED_FORM, 0, True) | residue).all())


def _stops_short(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """R lacks only quantiles at which its own curve ends, short of every probability by no more than rounding."""
    a, b, curve = ours.tables["quantile"], theirs.tables["quantile"], theirs.tables["curve"]
    differs = ~np.isclose(a["estimate"], b["estimate"], CLOSED_FORM, 0, True)
    survival = np.exp(-curve["estimate"]) if analysis.method == "nelson_aalen" else curve["estimate"]
    short = b["prob"].min() - np.array([1 - survival[curve["group"] == group].min() for group in b["group"]])
    as_described = np.isnan(b["estimate"]) & (b["prob"] == b["prob"].min()) & (short > 0) & (short < 1e-14)
    return bool(as_described[differs].all())


STOPS_SHORT = Known(
    KnownDifference(
        id="quantile-at-the-end",
        title="Whether R finds a quantile can depend on which others are asked for",
        condition="A curve that ends exactly at the smallest of the probabilities, as at 0.5 for the median alone.",
        cause="quantile.survfit allows for rounding error, except in a first test of whether the curve reaches any of "
        "the probabilities. Where the product ends 1e-16 short, it returns a missing value.",
        proof="R's own curve ends within 1e-14 of the probability. With a smaller probability beside it, R gives "
        "tausurv's quantile.",
    ),
    ("quantile.estimate",),
    _stops_short,
)

KNOWN = (
    NO_INFORMATION,
    STOPS_SHORT,
    LATER_ENTRANTS,
    LOST_EVENTS,
    WEIGHTED_CLUSTERS,
    Known(RESIDUE.description, ("with_id.std_err",), _has_residue_with_id),
    SMALL_LOGIT_LIMITS,
    RESIDUE,
    Known(RESIDUE.description, ("curve.n_risk",), _leaves_weight_behind),
)


def survival_tables(
    title: str, analysis: Analysis, settings: Settings, values: Mapping[str, Quantity]
) -> dict[str, Table]:
    """The tables of `_survfit.R`."""
    tables = curve_tables(title, settings, values)
    if "at" in tables and analysis.delayed:
        count = Quantity(tables["at"].quantities["n_risk"].tolerance, basis="definition")
        tables["at_risk"] = Table(("group", "time"), {"n_risk": count})
    if settings["id"] and analysis.delayed:
        totals = {"n_event": tables["curve"].quantities["n_event"], "n_times": Quantity()}
        tables["one_call"] = Table(("group",), totals, show=True)
        if settings["weights"]:
            tables["with_id"] = Table(("group", "time"), {"std_err": values["std_err"]})
            tables["times_restored"] = Table(("group",), {"gap": Quantity(CLOSED_FORM, one, "derived")})
    return tables


def read_survival(fit: Curve, settings: Settings) -> dict[str, Any]:
    tables = read_curve(fit, settings)
    if "at" in tables and fit.delayed:
        tables["at_risk"] = tables["at"][["group", "time", "n_risk"]]
    if settings["id"] and fit.delayed:
        events = tables["curve"].groupby("group", observed=True, as_index=False)["n_event"]
        tables["one_call"] = events.agg(n_event="sum", n_times="size")
        if settings["weights"]:
            tables["with_id"] = tables["curve"][["group", "time", "std_err"]]
            tables["times_restored"] = tables["one_call"][["group"]].assign(gap=0.0)
    return tables
