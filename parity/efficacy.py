"""The efficacy table and Kaplan-Meier figure of a plan, gathered from values that were compared with R's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from parity.adam import variables
from parity.analysis import Analysis, is_call, terms_of
from parity.method import method_named
from parity.quantities import Output
from reports.charts import round_values
from reports.evidence import ArmCurve, Case, Efficacy, EfficacyRow, Shown
from tausurv.data.syntax import Call, Node, deparse, names

METHODS = ("kaplan_meier", "logrank", "cox", "rmst")

_MOST_END_POINTS = 12
_MOST_ARMS = 8
_MOST_LANDMARKS = 12
_MOST_POINTS = 300  # of one curve
_INTERVAL = ("estimate", "lower", "upper")
_QUANTILES = {0.25: "25th percentile", 0.5: "Median", 0.75: "75th percentile"}


@dataclass(frozen=True)
class Checked:
    analysis: Analysis
    ours: Output
    theirs: Output
    case: Case

    @property
    def population(self) -> tuple[str, str, str]:
        return self.analysis.source.name, self.analysis.where, deparse(self.analysis.tree.response)

    @property
    def grouping(self) -> list[Node]:
        return [
            _bare(term) for term in terms_of(self.analysis.tree.predictors) if not is_call(term, "strata", "cluster")
        ]

    @property
    def level(self) -> str:
        return f"{100 * method_named(self.analysis.method).settings(self.analysis)['conf_level']:g}% CI"

    def has(self, table: str) -> bool:
        """Whether the table's rows were compared: its keys are the same on both sides."""
        return any(quantity.name.startswith(f"{table}.") for quantity in self.case.quantities)

    def cell(self, table: str, columns: Sequence[str], **keys: Any) -> list[Shown]:
        """The first row with these keys, or nothing."""
        same = [self.ours.tables[table][key] == value for key, value in keys.items()]
        rows = np.flatnonzero(np.logical_and.reduce(same))[:1] if same else [0]
        return [self.shown(table, column, row) for row in rows for column in columns]

    def shown(self, table: str, column: str, rows: Any) -> Shown:
        """One row's value, or the sum of several."""
        ours, reference = (side.tables[table][column][rows].sum() for side in (self.ours, self.theirs))
        verdict = next(q.verdict for q in self.case.quantities if q.name == f"{table}.{column}")
        return Shown(quantity=f"{table}.{column}", verdict=verdict, ours=ours, reference=reference)

    def row(self, section: str, label: str, form: Any, cells: list[list[Shown]]) -> EfficacyRow:
        return EfficacyRow(section=section, label=label, case=self.case.id, form=form, cells=cells)


def _bare(term: Node) -> Node:
    """The term without the calls that only make it a factor, or order its levels."""
    if isinstance(term, Call) and term.function in ("factor", "as.factor", "relevel") and not term.keywords[0]:
        relabelled = "labels" in term.keywords or len(term.arguments) > 2
        return term if relabelled else _bare(term.arguments[0])
    return term


def efficacy(checked: Sequence[Checked]) -> list[Efficacy]:
    """One for each Kaplan-Meier analysis of plain right-censored data, with the others on the same rows and arms."""
    usable = [each for each in checked if not each.analysis.names_subjects and "weights" not in each.analysis.options]
    found: dict[Any, Efficacy] = {}
    for km in usable:
        key = (km.population, tuple(km.grouping))
        if km.analysis.method == "kaplan_meier" and km.has("curve") and not km.analysis.delayed and key not in found:
            arms = list(dict.fromkeys(km.ours.tables["curve"]["group"]))
            if len(arms) <= _MOST_ARMS and len(found) < _MOST_END_POINTS:
                found[key] = _end_point(km, arms, [each for each in usable if each.population == km.population])
    return list(found.values())


def _end_point(km: Checked, arms: list[str], others: Sequence[Checked]) -> Efficacy:
    rows = list(_curve_rows(km, arms))
    for method, gather in (("logrank", _logrank_rows), ("cox", _cox_rows), ("rmst", _rmst_rows)):
        rows += [row for each in others if each.analysis.method == method for row in gather(each, km, arms)]
    curve, response = km.ours.tables["curve"], km.analysis.tree.response
    ticks = round_values(0, curve["time"].max() or 1, 8)
    return Efficacy(
        title=_title(km.analysis),
        case=km.case.id,
        time_label=deparse(response.arguments[0] if isinstance(response, Call) else response),
        arms=[arm or "All" for arm in arms],
        rows=rows,
        ticks=ticks,
        curves=[_curve({key: v[curve["group"] == arm] for key, v in curve.items()}, ticks) for arm in arms],
    )


def _title(analysis: Analysis) -> str:
    column = variables(analysis.data).get("PARAM")
    labels = list(analysis.data[column].dropna().unique()) if column else []
    return str(labels[0]) if len(labels) == 1 else deparse(analysis.tree.response)


def _curve_rows(km: Checked, arms: list[str]) -> Iterator[EfficacyRow]:
    groups = km.ours.tables["curve"]["group"]
    yield km.row("", "Subjects", "count", [km.cell("curve", ["n_risk"], group=arm) for arm in arms])
    for label, column in (("With an event", "n_event"), ("Censored", "n_censor")):
        yield km.row("", label, "count", [[km.shown("curve", column, groups == arm)] for arm in arms])
    for prob in dict.fromkeys(km.ours.tables["quantile"]["prob"]) if km.has("quantile") else ():
        cells = [km.cell("quantile", _INTERVAL, group=arm, prob=prob) for arm in arms]
        yield km.row(f"Time to event ({km.level})", _QUANTILES.get(prob, f"Quantile {prob:g}"), "time", cells)
    for time in list(dict.fromkeys(km.ours.tables["at"]["time"]))[:_MOST_LANDMARKS] if km.has("at") else ():
        cells = [km.cell("at", _INTERVAL, group=arm, time=time) for arm in arms]
        yield km.row(f"Event-free probability ({km.level})", f"At time {time:g}", "ratio", cells)


def _logrank_rows(test: Checked, km: Checked, arms: list[str]) -> Iterator[EfficacyRow]:
    if test.grouping == km.grouping and test.has("test"):
        options = ", ".join(f"{key} = {value}" for key, value in test.analysis.options.items())
        section = f"Log-rank test: ~ {deparse(test.analysis.tree.predictors)}{f' ({options})' * bool(options)}"
        df = test.ours.tables["test"]["df"][0]
        yield test.row(section, f"χ² on {df:g} df", "ratio", [test.cell("test", ["statistic"])])
        yield test.row(section, "p-value", "p-value", [test.cell("test", ["p_value"])])


def _cox_rows(cox: Checked, km: Checked, arms: list[str]) -> Iterator[EfficacyRow]:
    terms = terms_of(cox.analysis.tree.predictors)
    own = [term for term in terms if set(names(term)) & {name for each in km.grouping for name in names(each)}]
    # In an interaction, an arm's own coefficient is not its hazard ratio.
    if len(own) != 1 or [_bare(own[0])] != km.grouping or not cox.has("coefficients"):
        return
    ratio = ("hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper")
    labels = [deparse(own[0]) + arm for arm in arms]
    cells = [cox.cell("coefficients", ratio, term=label) for label in labels]
    if cells.count([]) != 1:
        return
    ties = method_named("cox").settings(cox.analysis)["ties"].title()
    section = f"Cox model: ~ {deparse(cox.analysis.tree.predictors)} ({ties} ties)"
    yield cox.row(section, f"Hazard ratio ({cox.level})", "ratio", cells)
    yield cox.row(section, "Wald p-value", "p-value", [cox.cell("coefficients", ["p_value"], term=t) for t in labels])
    if cox.has("ph_test") and (cell := cox.cell("ph_test", ["p_value"], term=deparse(own[0]))):
        yield cox.row(section, "Proportional hazards, p-value", "p-value", [cell])


def _rmst_rows(rmst: Checked, km: Checked, arms: list[str]) -> Iterator[EfficacyRow]:
    if rmst.grouping != km.grouping or not rmst.has("means") or {"discount", "value"} & set(rmst.analysis.options):
        return
    for tau in list(dict.fromkeys(rmst.ours.tables["means"]["tau"]))[:_MOST_LANDMARKS]:
        section = f"Restricted mean survival time to {tau:g}"
        if not all(means := [rmst.cell("means", _INTERVAL, group=arm, tau=tau) for arm in arms]):
            return
        yield rmst.row(section, f"Mean ({rmst.level})", "time", means)
        contrasts = ((f"Difference ({rmst.level})", "time", _INTERVAL), ("p-value", "p-value", ("p_value",)))
        for label, form, columns in contrasts if len(arms) > 1 and rmst.has("contrasts") else ():
            cells = [rmst.cell("contrasts", columns, group=arm, tau=tau, contrast="difference") for arm in arms]
            yield rmst.row(section, label, form, cells)


def _curve(table: dict[str, Any], ticks: list[float]) -> ArmCurve:
    def thinned(rows: Any) -> Any:
        return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).round().astype(int)]

    time, estimate = table["time"], table["estimate"]
    steps = np.unique([*thinned(np.flatnonzero(table["n_event"])), len(time) - 1])
    return ArmCurve(
        time=[0, *time[steps]],
        estimate=[1, *estimate[steps]],
        censored=[(time[row], estimate[row]) for row in thinned(np.flatnonzero(table["n_censor"]))],
        at_risk=np.append(table["n_risk"], 0)[np.searchsorted(time, ticks)].tolist(),
    )
