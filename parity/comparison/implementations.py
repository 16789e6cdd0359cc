"""Implementations side by side: one analysis through each engine, with its digits, its time, and why it differs."""

import importlib.metadata
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from parity.analysis import Analysis
from parity.comparator import compare_table
from parity.comparison.checks import attempt, estimate
from parity.comparison.engines import QUANTITIES, REGISTERED, Engine, Task
from parity.comparison.peers import PEERS
from parity.comparison.study import frame_of
from parity.conventions import alternatives
from parity.method import method_named
from parity.quantities import Output, as_columns
from parity.r import script
from parity.r.live import LiveR
from reports.comparison import Implementation, Implementations, Outcome
from reports.evidence import Case, QuantityResult
from reports.render import digits
from tausurv import InputError
from tausurv.core.errors import suggestion

CLOSE = 0.01
"""An iterative fit within this many standard errors of the maximum has only stopped earlier."""
_REPEATS, _PATIENCE = 5, 0.25
_OPTIONS = ("ties", "conf_type", "robust", "weighting", "variance")

Judged = dict[str, QuantityResult]


def engines_named(wanted: list[str] | None) -> tuple[dict[str, Engine], dict[str, str]]:
    """The engines that can run, and the version of each that was wanted."""
    known, found, versions = PEERS | REGISTERED, {}, {}
    for name in known if wanted is None else wanted:
        if name not in known:
            raise InputError(f"There is no engine {name!r}. {suggestion(name, known)}")
        package = known[name].distribution
        try:
            versions[name] = importlib.metadata.version(package) if package else "registered by the user"
            found[name] = known[name]
        except importlib.metadata.PackageNotFoundError:
            versions[name] = "not installed"
    return found, versions


def compare_implementations(
    analysis: Analysis, engines: Mapping[str, Engine], r: LiveR | None, theirs: Output | None, case: Case | None
) -> Implementations:
    """`theirs` and `case` are R's answer and its verdict. Without them, tausurv stands in as the reference."""
    method = method_named(analysis.method)
    ours = method.run(analysis)
    with attempt():
        _, seconds = _timed(lambda: estimate(analysis).table)
    if r and theirs and case and theirs.error is None:
        reference, rows = theirs, [_in_r(analysis, r), _in_tausurv(analysis, case, seconds)]
    else:
        reference, rows = ours, [Implementation(engine="tausurv", outcome="reference", seconds=seconds)]
    rows += [_in_engine(name, engine, analysis, ours, reference) for name, engine in engines.items()]
    against = rows[0].engine
    return Implementations(
        analysis=analysis.id, title=method.title, formula=analysis.formula, against=against, engines=rows
    )


def _timed[Result](function: Callable[[], Result]) -> tuple[Result, float]:
    """The best of a few calls. The first may import or compile, so it counts only if it is very slow."""
    times: list[float] = []
    while len(times) < _REPEATS and sum(times[1:]) < _PATIENCE and sum(times) < 8 * _PATIENCE:
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return result, min(times)


def _in_r(analysis: Analysis, r: LiveR) -> Implementation:
    """The checking script does much more than a user would, so R's time is that of its plain call."""
    seconds = None
    with attempt():
        seconds = r.evaluate(script.script(analysis, "_plain_call.R"), analysis.columns).tables["call"]["seconds"][0]
    return Implementation(engine="R", outcome="reference", seconds=seconds)


def _in_tausurv(analysis: Analysis, case: Case, seconds: float) -> Implementation:
    shown = {f"{table}.{name}": name for name, table in QUANTITIES[analysis.method].items()}
    found = {shown[each.name]: each.digits for each in case.quantities if each.name in shown}
    outcome: Outcome = "agrees" if case.verdict == "pass" else "differs" if case.verdict == "fail" else "convention"
    explanation = {"agrees": "", "differs": "See its case.", "convention": "A known difference: see its case."}[outcome]
    return Implementation(engine="tausurv", outcome=outcome, explanation=explanation, digits=found, seconds=seconds)


def _in_engine(name: str, engine: Engine, analysis: Analysis, ours: Output, reference: Output) -> Implementation:
    reason = ""
    with attempt() as outcome, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they may quote the data
        try:
            tasks = _tasks(analysis, ours)
            answers, seconds = _timed(lambda: [engine.function(task) for task in tasks])
        except NotImplementedError as error:
            answers, reason = [None], str(error)
        given = [answer for answer in answers if answer is not None]
        if len(given) < len(answers):
            return Implementation(
                engine=name, outcome="not-run", explanation=reason or "It is not run for this method."
            )
        keys = [key for key in QUANTITIES[analysis.method] if key in given[0]]
        if not keys:
            raise InputError(f"It returned none of {', '.join(QUANTITIES[analysis.method])}.")
        values = {key: np.concatenate([np.ravel(np.asarray(each[key], float)) for each in given]) for key in keys}
        judged = _judged(analysis, values, reference)
        verdict, why = _explained(analysis, values, judged, reference)
        return Implementation(
            engine=name,
            outcome=verdict,
            explanation=f"{why} {given[0].get('note', '')}".strip(),
            digits={key: each.digits for key, each in judged.items()},
            seconds=seconds,
        )
    return Implementation(engine=name, outcome="failed", explanation=outcome.error.splitlines()[0][:300])


def _tasks(analysis: Analysis, ours: Output) -> list[Task]:
    method, frame = analysis.method, frame_of(analysis)
    settings, outcome = dict(method_named(method).settings(analysis)), frame.outcome
    if outcome.upper is not None:
        raise NotImplementedError("It is not run with left or interval censoring.")
    robust = settings.get("robust")
    if method == "aft" and robust is None:  # as in survreg, weights do not make the variance robust
        robust = frame.clustered
    columns: dict[str, Any] = {"time": outcome.time, "event": outcome.status.astype(np.intp), "start": outcome.start}
    columns |= {"weights": frame.weights, "offset": frame.offset, "clusters": frame.robust_clusters(robust)}

    def task(rows: Any = slice(None), **more: Any) -> Task:
        """With copies, since an engine may change what it is given."""
        own: dict[str, Any] = {key: None if values is None else values[rows].copy() for key, values in columns.items()}
        return Task(method, settings | {"causes": len(outcome.causes)}, **own, **more)

    strata = None if frame.strata is None else frame.strata.values.copy()
    if method in ("cox", "aft"):
        design, estimates = frame.design(reference=settings["reference"]), ours.tables["coefficients"]["estimate"]
        if np.isinf(estimates).any() or not frame.terms.intercept or not len(estimates):
            raise NotImplementedError("It is not run on a model with an infinite coefficient, no intercept or no term.")
        x = pd.DataFrame(design.matrix(frame.variables, frame.n), columns=list(design.names))
        return [task(x=x.loc[:, ~np.isnan(estimates[int(method == "aft") :])], strata=strata)]
    groups = frame.groups(with_strata=method != "logrank")
    codes = np.zeros(frame.n, np.intp) if groups is None else groups.values
    if method == "logrank":
        return [task(groups=codes.copy(), strata=strata)]
    table = ours.tables[QUANTITIES[method]["estimate"]]
    wanted, labels = table["tau" if method == "rmst" else "time"], ("",) if groups is None else groups.levels
    return [task(codes == k, at=pd.unique(wanted[table["group"] == label])) for k, label in enumerate(labels)]


def _judged(analysis: Analysis, values: Mapping[str, Any], reference: Output) -> Judged:
    """By the comparator and tolerances of validation. A value that the reference leaves undefined is passed over."""
    declared, judged = method_named(analysis.method).tables(analysis), {}
    for key, given in values.items():
        name = QUANTITIES[analysis.method][key]
        theirs = reference.tables[name]
        used = ~np.isnan(theirs["estimate"]) if name == "coefficients" else np.ones(len(theirs[key]), bool)
        if len(given) != used.sum():
            raise InputError(f"It returned {len(given):,} values of {key}, where {used.sum():,} are due.")
        mine = theirs[key].copy()
        mine[used] = np.where(np.isnan(mine[used]), np.nan, given)
        results = compare_table(name, declared[name], theirs | as_columns({key: mine}), theirs)
        judged[key] = next(each for each in results if each.name == f"{name}.{key}")
    return judged


def _explained(analysis: Analysis, values: Mapping[str, Any], judged: Judged, reference: Output) -> tuple[Outcome, str]:
    """A cause is named only if it is shown: another convention must reproduce the engine's numbers."""
    near = _near(values, judged, reference)
    if near and near[0] == "agrees":
        return near
    for other in (each for each in alternatives(analysis) if each.kind in _OPTIONS):
        changed = other.apply(analysis)
        if (output := method_named(analysis.method).run(changed)).error is None:
            again = _judged(changed, values, output)
            # With few ties, another method for them is as close as an early stop, so it must come closer still.
            if _near(values, again, output) and _fewest(again) > _fewest(judged) + 1:
                words = f"It uses {other.words}: tausurv with those agrees to {digits(_fewest(again))} digits."
                return "convention", words
    if near:
        return near
    problems = " ".join(f"{key}: {each.problem}" for key, each in judged.items() if each.problem)
    return "differs", f"{problems} No other convention that tausurv offers gives its numbers."


def _near(values: Mapping[str, Any], judged: Judged, reference: Output) -> tuple[Outcome, str] | None:
    if all(each.verdict == "pass" for each in judged.values()):
        return "agrees", ""
    if (table := reference.tables.get("coefficients")) is None:
        return None
    used = ~np.isnan(table["estimate"])
    gaps = [np.abs(values[key] - table[key][used]) / table["std_err"][used] for key in values if key in table]
    gap, short = np.max(gaps, initial=0), reference.tables["fit"]["loglik"] - values.get("loglik", np.nan)
    if not gaps or not gap < CLOSE or (np.abs(short) > CLOSE**2 * used.sum()).any():
        return None
    return (
        "stops-earlier",
        f"It is within {gap:.1g} standard errors of the maximum, as a looser stopping rule leaves it.",
    )


def _fewest(judged: Judged) -> float:
    return min((each.digits for each in judged.values() if each.digits is not None), default=0.0)
