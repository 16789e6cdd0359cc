"""Estimands side by side: the ways in which one treatment contrast can be put, each with what it assumes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from parity.comparison.checks import Checks, attempt, estimate
from parity.comparison.models import grid
from parity.comparison.scores import normal_value, ratios_of, values_of
from parity.comparison.spec import CompareSpec
from parity.comparison.study import GROUPED, NothingToCompareError, Study, frame_of, terms_of_analysis
from reports.charts import round_values
from reports.comparison import Drawing, Estimand, Estimands, Line, Value
from reports.findings import p_value
from tausurv import InputError
from tausurv.core.assumptions import INDEPENDENT_CENSORING
from tausurv.data.columns import Factor, Table, as_factor
from tausurv.data.evaluate import Evaluator
from tausurv.data.syntax import Name, deparse, parse_expression, quote

MAX_ARMS = 6
MAX_CAUSES = 6
_ALIKE = "Censoring is independent within each arm."


@dataclass
class _Contrast:
    """One study's arms, and the estimands and drawings found so far."""

    study: Study
    checks: Checks
    term: str
    arms: dict[str, str]
    """Each level of the treatment, with its name in the report."""
    estimands: list[Estimand]
    drawings: list[Drawing]

    def add(self, wording: tuple[str, str, str], method: str, read: Callable[[Any], Any], **options: Any) -> Any:
        """Run one analysis, and add the estimand that `read` takes from its result. Returns the result, or None."""
        name, meaning, assumption = wording
        fields: dict[str, Any] = {}
        fit = None
        with attempt() as outcome:
            analysis = self.study.derived(f"{method} by arm", method, self.term, options | {"reference": "first"})
            fields = read(found := estimate(analysis)) | {"case": self.checks.add(analysis)}
            fit = found
        fields["remarks"] = [*fields.get("remarks", ()), *outcome.warnings]
        self.estimands.append(
            Estimand(name=name, meaning=meaning, assumption=assumption, error=outcome.error, **fields)
        )
        return fit

    def at_a_time(self, table: pd.DataFrame) -> dict[str, Any]:
        """A probability in each arm, and its differences. Arms that share clusters are not independent."""
        values, errors = table["estimate"].to_numpy(), table["std_err"].to_numpy()
        shared = bool(self.study.sampling.keys() & {"cluster", "id"})
        errors = np.full(len(errors), np.nan) if shared else np.hypot(errors, errors[0])
        contrasts = [normal_value(v - values[0], e, self.study.conf_level) for v, e in zip(values, errors, strict=True)]
        remarks = ["A cluster or a subject may span arms, so the difference is given no interval."] * shared
        return {"arms": values_of(table), "contrasts": contrasts[1:], "remarks": remarks * (len(values) > 1)}

    def draw(
        self, title: str, caption: str, initial: float, table: pd.DataFrame, outline: dict[str, list[str]]
    ) -> None:
        columns = ["estimate", *(name for names in outline.values() for name in names)]
        parts = table.groupby("group", observed=True) if "group" in table else [("", table)]
        lines = [
            Line(
                label=self.arms.get(str(arm), ""),
                time=list(part["time"]),
                columns={name: list(part[name]) for name in columns},
            )
            for arm, part in parts
        ]
        label = "Survival probability" if initial else "Cumulative incidence"
        self.drawings.append(
            Drawing(title=title, caption=caption, label=label, initial=initial, outline=outline, lines=lines)
        )


def compare_estimands(study: Study, spec: CompareSpec, checks: Checks) -> Estimands:
    """Competing risks have something to show even without a treatment."""
    treatment, term, arms = _treatment(study, spec) or ("", "1", ["All"])
    if not (treatment or study.competing):
        raise NothingToCompareError('No treatment was found to contrast. Add treatment = "COLUMN" to [compare].')
    contrast = _Contrast(study, checks, term, {}, [], [])
    with attempt() as read:
        frame = frame_of(study.derived("rows", "aalen_johansen" if study.competing else "kaplan_meier", term))
    if read.error or frame.outcome.upper is not None:
        raise NothingToCompareError(f"No estimand was compared. {read.error or 'They need right-censored times.'}")
    subjects = frame.codes("id") if frame.outcome.start is None or "id" in frame.extras else frame.units
    if subjects is not None and np.bincount(subjects, frame.outcome.status > 0).max() > 1:
        raise NothingToCompareError(
            "No estimand was compared, since some subjects have several events and these estimands are of the first. "
            "Keep the rows up to each subject's first event, or use mean_cumulative."
        )
    groups = frame.groups()
    ends = pd.Series(frame.outcome.time).groupby(np.zeros(frame.n) if groups is None else groups.values)
    # A bare number or TRUE would say little at the head of a column.
    named = {arm: arm if arm[:1].isalpha() and arm not in ("TRUE", "FALSE") else f"{treatment} = {arm}" for arm in arms}
    contrast.arms = {arm: named[arm] for arm in (arms if groups is None else groups.levels)}
    followed, common = float(ends.max().min()), float(ends.quantile(0.9).min())
    if spec.times and max(spec.times) > followed:
        raise InputError(
            f"The time {max(spec.times):g} is past the follow-up of an arm of {study.response}, which ends at "
            f"{followed:g}. Give [compare] earlier times."
        )
    horizon = spec.horizon or _planned_horizon(study) or round_values(0, common, 10)[-1]
    times = sorted(set(spec.times or [min(horizon, followed)]))
    drawn = grid(np.array([followed]))
    if study.competing:
        if len(causes := frame.outcome.causes) > MAX_CAUSES:
            raise NothingToCompareError(
                f"{study.response} has {len(causes)} causes, and a comparison takes {MAX_CAUSES}."
            )
        for cause in causes:
            _competing(contrast, cause, times, drawn)
    else:
        _one_event(contrast, times, horizon, drawn)
    fields: dict[str, Any] = {"estimands": contrast.estimands, "drawings": contrast.drawings}
    return Estimands(treatment=treatment, arms=list(contrast.arms.values()), conf_level=study.conf_level, **fields)


def _planned_horizon(study: Study) -> float | None:
    taus = [each.options["tau"] for each in study.analyses if each.method == "rmst" and "tau" in each.options]
    return float(np.max(taus[0])) if taus else None


def _treatment(study: Study, spec: CompareSpec) -> tuple[str, str, list[str]] | None:
    """Its name, the term that makes it a factor whose first level is the reference, and its levels."""
    for label in [deparse(Name(spec.treatment))] if spec.treatment else _likely_treatments(study):
        column = Evaluator(Table(study.data)).column(parse_expression(label))
        arms = list(as_factor(column).levels) if column.values.ndim == 1 else []
        if not 2 <= len(arms) <= MAX_ARMS:
            if spec.treatment:
                raise InputError(f"The treatment must have 2 to {MAX_ARMS} values, and {label} has {len(arms):,}.")
            continue
        term = label if isinstance(column, Factor) and len(column.levels) == len(arms) else f"factor({label})"
        last = any(each.options.get("reference") == "last" for each in study.analyses) or study.conventions == "sas"
        return label, f"""relevel(factor({label}), ref = {quote(arms[-1], '"')})""" if last else term, arms
    return None


def _likely_treatments(study: Study) -> Iterator[str]:
    """What `standardize` names, what forms the groups of a curve or a test, and then any model's only term."""
    yield from (deparse(Name(each.options["treatment"])) for each in study.analyses if "treatment" in each.options)
    for each in sorted(study.analyses, key=lambda each: each.method not in GROUPED):
        if len(covariates := terms_of_analysis(each).covariates) == 1 and len(covariates[0]) == 1:
            yield covariates[0][0]


def _one_event(contrast: _Contrast, times: list[float], horizon: float, drawn: Any) -> None:
    for time in times:
        wording = (f"Survival at {time:g}", f"The share of subjects still free of the event at time {time:g}.", _ALIKE)
        contrast.add(wording, "kaplan_meier", lambda fit, t=time: contrast.at_a_time(fit.at(t)), times=times)  # type: ignore[misc]
    wording = (
        "Hazard ratio",
        "How many times as often the event happens, at any moment, among those who have not yet had it.",
        f"The ratio is the same at all times. If it is not, this is an average that depends on the follow-up. {_ALIKE}",
    )
    contrast.add(wording, "cox", _hazard_ratio)
    wording = (
        f"Restricted mean up to {horizon:g}",
        f"The average time free of the event, counted up to time {horizon:g}.",
        f"{_ALIKE} The hazards need not be proportional.",
    )
    contrast.add(wording, "rmst", _restricted_mean, tau=horizon, discount=0.0, value=1.0)
    wording = (
        f"Sensitivity envelope up to {horizon:g}",
        "How far the restricted mean could move if those who are censored have more or less risk than those who stay.",
        "The dependence has the stated form and range, which the data cannot check.",
    )
    if envelope := contrast.add(wording, "sensitivity_envelope", _envelope, tau=horizon):
        caption = (
            "Kaplan-Meier curves, and how far dependent censoring could move them. These are not confidence limits."
        )
        contrast.draw("Survival by arm", caption, 1.0, envelope.at(drawn), {"Sensitivity envelope": ["lower", "upper"]})


def _hazard_ratio(fit: Any) -> dict[str, Any]:
    fields = {"contrasts": ratios_of(fit.table, fit.ratio), "form": "ratio"}
    with attempt() as outcome:
        p = float(fit.ph_test().table["p_value"].iloc[-1])
        doubt = "The data speak against a constant hazard ratio." * (p < 1 - fit.conf_level)
        return fields | {"remarks": [f"Test of proportional hazards: {p_value(p)}."], "doubt": doubt}
    return fields | {"remarks": [f"Proportional hazards could not be tested. {outcome.error}"]}


def _restricted_mean(fit: Any) -> dict[str, Any]:
    differences = fit.contrasts[fit.contrasts["contrast"] == "difference"]
    return {"arms": values_of(fit.table), "contrasts": values_of(differences)}


def _envelope(fit: Any) -> dict[str, Any]:
    """The limits of a difference let each arm have its own dependence."""
    first, *others = arms = values_of(fit.rmst)
    contrasts = [
        Value(estimate=arm.estimate - first.estimate, lower=arm.lower - first.upper, upper=arm.upper - first.lower)
        for arm in others
    ]
    remarks = [fit.assumptions[0], "The limits are ranges over that dependence, which may differ between the arms."]
    points = fit.tipping_points
    for row in points[(points["estimand"] == "rmst") & (points["dependent_in"] == "both")].itertuples():
        change = "keeps its sign" if np.isnan(row.kendall_tau) else f"changes sign at τ = {row.kendall_tau:.2g}"
        remarks.append(f"With the same τ in both arms, the difference for “{row.group}” {change}.")
    return {"arms": arms, "contrasts": contrasts, "form": "range", "remarks": remarks}


def _competing(contrast: _Contrast, cause: str, times: list[float], drawn: Any) -> None:
    def own(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["cause"] == cause]

    def incidence(fit: Any) -> dict[str, Any]:
        return contrast.at_a_time(own(fit.at(time)))

    def naive(fit: Any) -> dict[str, Any]:
        table = own(fit.versus_kaplan_meier(time))
        values = table["one_minus_km"].to_numpy()
        return {
            "arms": [Value(estimate=value) for value in values],
            "contrasts": [Value(estimate=value - values[0]) for value in values[1:]],
            "overstatement": table["overstatement"].max(),
        }

    def ratios(fit: Any) -> dict[str, Any]:
        return {
            "contrasts": ratios_of(own(fit.table) if "cause" in fit.table else fit.table, fit.ratio),
            "form": "ratio",
        }

    curves = None
    for time in times:
        wording = (
            f"Cause {cause}: incidence at {time:g}",
            f"The share of subjects who have had this event by time {time:g}, while the other events also happen.",
            f"{INDEPENDENT_CENSORING} The causes need not be independent.",
        )
        curves = contrast.add(wording, "aalen_johansen", incidence, times=times)
        wording = (
            f"Cause {cause}: 1 − Kaplan-Meier at {time:g}",
            "The share who would have had this event if the others could be abolished. It is not its incidence.",
            "Those who have another event would have had the same risk as those who go on. No data can check that.",
        )
        contrast.add(wording, "aalen_johansen", naive, times=times)
    if curves:
        caption = "The Aalen-Johansen estimate, and 1 − Kaplan-Meier with the other causes taken as censoring."
        table = own(curves.versus_kaplan_meier(drawn))
        contrast.draw(f"Cause {cause}", caption, 0.0, table, {"1 − Kaplan-Meier": ["one_minus_km"]})
    if len(contrast.arms) > 1:
        wording = (
            f"Cause {cause}: cause-specific hazard ratio",
            "How many times as often this event happens, at any moment, among those who have had no event of any kind.",
            f"The ratio is the same at all times. {_ALIKE}",
        )
        contrast.add(wording, "cause_specific_cox", ratios)
        wording = (
            f"Cause {cause}: Fine-Gray hazard ratio",
            "Whether this event's incidence is higher (above 1) or lower, also through an effect on the other events.",
            "The ratio of subdistribution hazards is the same at all times, and censoring does not depend on the arm.",
        )
        contrast.add(wording, "fine_gray", ratios, cause=int(cause) if cause.isdigit() else cause)
