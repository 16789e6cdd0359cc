"""statsmodels, lifelines and scikit-survival, each called as its documentation says.

Each is asked for the plan's analysis wherever it has the option, and keeps its own rule for convergence.
"""

from typing import Any

import numpy as np
import pandas as pd

from parity.comparison.engines import Engine, Task
from tausurv.core.arrays import Floats

Answer = dict[str, Any] | None


def _statsmodels(task: Task) -> Answer:
    if task.method not in ("cox", "kaplan_meier", "aalen_johansen", "logrank"):
        return None  # before an import that takes seconds
    from statsmodels.duration.hazard_regression import PHReg
    from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight, survdiff

    time, event, options = task.time, task.event, task.options
    match task.method:
        case "cox":
            task.without("weights")
            # Its rows are at risk from their entry time on, and not only after it.
            entry = None if task.start is None else np.nextafter(task.start, np.inf)
            model = PHReg(time, task.x, event, entry=entry, strata=task.strata, offset=task.offset, ties=_ties(task))
            fit = model.fit(groups=task.clusters)
            note = _BRESLOW * (options["ties"] == "efron") + _AFTER_ENTRY * (entry is not None)
            note += _NEVER_AT_RISK * (task.clusters is not None and bool(np.isnan(fit.bse).all()))
            return {"estimate": fit.params, "std_err": fit.bse, "loglik": fit.llf, "note": note}
        case "kaplan_meier":
            task.without("clusters")
            fit = SurvfuncRight(time, event, entry=task.start, freq_weights=task.weights)
            columns = {"estimate": (fit.surv_prob, 1), "std_err": (fit.surv_prob_se, 0)}
            note = {"note": _TSIATIS * (task.weights is not None)}
            return {name: _steps(task, fit.surv_times, *column) for name, column in columns.items()} | note
        case "aalen_johansen":
            task.without("start", "clusters")
            fit = CumIncidenceRight(time, event, freq_weights=task.weights)
            return {"estimate": _by_cause(task, fit.times, fit.cinc)}
        case "logrank":
            weighting = _weighting(task, {"gehan-breslow": "gb", "tarone-ware": "tw"})
            powered = {"weight_type": "fh", "fh_p": options["rho"]} if options["rho"] else {"weight_type": weighting}
            statistic, p_value = survdiff(time, event, task.groups, strata=task.strata, entry=task.start, **powered)
            return {"statistic": statistic, "p_value": p_value}
    return None


def _lifelines(task: Task) -> Answer:
    import lifelines
    from lifelines.statistics import multivariate_logrank_test
    from lifelines.utils import restricted_mean_survival_time

    time, event, options = task.time, task.event, task.options
    given = {"entry": task.start, "weights": task.weights}
    match task.method:
        case "cox" | "aft":
            return _lifelines_model(task)
        case "kaplan_meier":
            task.without("clusters")
            fit = lifelines.KaplanMeierFitter(alpha=1 - options["conf_level"]).fit(time, event, **given)
            values = np.column_stack([fit.survival_function_, fit.confidence_interval_]).T
            names = ("estimate", "lower", "upper")
            return {name: _steps(task, fit.timeline, column, 1) for name, column in zip(names, values, strict=True)}
        case "nelson_aalen":
            smoothing = options["ties"] == "efron"
            fit = lifelines.NelsonAalenFitter(nelson_aalen_smoothing=smoothing).fit(time, event, **given)
            note = "Its own default smooths over ties, so it was given nelson_aalen_smoothing=False." * (not smoothing)
            return {"estimate": fit.cumulative_hazard_at_times(task.at), "note": note}
        case "rmst":
            if options["discount"] or options["value"] != 1:
                raise NotImplementedError("It is not run with a discount or a value.")
            assert task.at is not None
            fit = lifelines.KaplanMeierFitter().fit(time, event, **given)
            return {"estimate": [restricted_mean_survival_time(fit, t=tau) for tau in task.at]}
        case "aalen_johansen":
            if pd.Series(time[event > 0]).duplicated().any():
                raise NotImplementedError("It breaks tied event times at random, by design, so digits would mislead.")
            fitter = lifelines.AalenJohansenFitter(calculate_variance=False)
            curves = [fitter.fit(time, event, k + 1, **given).cumulative_density_ for k in range(options["causes"])]
            return {"estimate": np.concatenate([_steps(task, each.index, each.iloc[:, 0], 0) for each in curves])}
        case "logrank":
            task.without("start", "strata")
            weighting = _weighting(task, {"gehan-breslow": "wilcoxon", "tarone-ware": "tarone-ware"})
            powered = {"weightings": "fleming-harrington", "p": options["rho"], "q": 0}
            test = multivariate_logrank_test(
                time, task.groups, event, **powered if options["rho"] else {"weightings": weighting}
            )
            return {"statistic": test.test_statistic, "p_value": test.p_value}
    return None


def _lifelines_model(task: Task) -> Answer:
    import lifelines

    assert task.x is not None
    task.without("offset", "clusters")
    covariates = [f"x{k}" for k in range(task.x.shape[1])]
    roles = {"duration_col": task.time, "event_col": task.event, "weights_col": task.weights, "entry_col": task.start}
    present = {role: values for role, values in (roles | {"strata": task.strata}).items() if values is not None}
    frame, keywords = task.x.set_axis(covariates, axis=1).assign(**present), {role: role for role in present}
    if task.method == "cox":
        if task.start is None:
            fit = lifelines.CoxPHFitter().fit(frame, **keywords)
        else:
            del keywords["duration_col"], keywords["entry_col"]
            fit = lifelines.CoxTimeVaryingFitter().fit(
                frame, start_col="entry_col", stop_col="duration_col", **keywords
            )
        return {"estimate": fit.params_, "std_err": fit.standard_errors_, "loglik": fit.log_likelihood_}
    families = {
        "weibull": (lifelines.WeibullAFTFitter, "lambda_"),
        "lognormal": (lifelines.LogNormalAFTFitter, "mu_"),
        "loglogistic": (lifelines.LogLogisticAFTFitter, "alpha_"),
        "gengamma": (lifelines.GeneralizedGammaRegressionFitter, "mu_"),
    }
    if (dist := task.options["dist"]) not in families:
        raise NotImplementedError("It has no ready-made fitter of this family.")
    fitter, location = families[dist]
    # In any order but the alphabet's, lifelines 0.30 gives the standard errors to the wrong parameters.
    regressors = {"regressors": {"lambda_": "1", "mu_": " + ".join(["1", *covariates]), "sigma_": "1"}}
    fit = fitter().fit(frame, **keywords, **regressors if dist == "gengamma" else {})
    table = fit.summary.loc[location].loc[["Intercept", *covariates]]
    return {"estimate": table["coef"], "std_err": table["se(coef)"], "loglik": fit.log_likelihood_}


def _scikit_survival(task: Task) -> Answer:
    from sksurv import compare, linear_model, nonparametric, util

    time, event, options = task.time, task.event > 0, task.options
    match task.method:
        case "cox":
            task.without("start", "strata", "weights", "offset")
            fit = linear_model.CoxPHSurvivalAnalysis(ties=_ties(task)).fit(task.x, util.Surv.from_arrays(event, time))
            return {"estimate": fit.coef_, "note": _BRESLOW * (options["ties"] == "efron")}
        case "kaplan_meier":
            task.without("weights", "clusters")
            times, estimate, (lower, upper) = nonparametric.kaplan_meier_estimator(
                event, time, task.start, conf_level=options["conf_level"], conf_type="log-log"
            )
            columns = {"estimate": estimate, "lower": lower, "upper": upper}
            return {name: _steps(task, times, values, 1) for name, values in columns.items()}
        case "nelson_aalen":
            task.without("start", "weights")
            times, estimate = nonparametric.nelson_aalen_estimator(event, time)
            return {"estimate": _steps(task, times, estimate, 0)}
        case "aalen_johansen":
            task.without("start", "weights")
            times, incidence = nonparametric.cumulative_incidence_competing_risks(task.event, time)
            return {"estimate": _by_cause(task, times, incidence[1:])}
        case "logrank":
            task.without("start", "strata")
            if options["rho"] or _weighting(task, {}):
                raise NotImplementedError("It is not run with weights on the event times.")
            statistic, p_value = compare.compare_survival(util.Surv.from_arrays(event, time), task.groups)
            return {"statistic": statistic, "p_value": p_value}
    return None


_BRESLOW = 'Its own default is Breslow’s method for ties, so it was given ties="efron".'
_AFTER_ENTRY = " It counts a row as at risk at its entry time, so it was given times just after."
_NEVER_AT_RISK = " Its robust variance is missing if some row is at risk at no event time."
_TSIATIS = "With weights, its standard error is that of the cumulative hazard, by Tsiatis’s formula."


def _ties(task: Task) -> str:
    if task.options["ties"] == "exact":
        raise NotImplementedError("It is not run with exact ties.")
    return task.options["ties"]


def _weighting(task: Task, names: dict[str, str]) -> str | None:
    if task.options["gamma"] or task.options["weighting"] not in ("logrank", *names):
        raise NotImplementedError("It is not run with these weights on the event times.")
    return names.get(task.options["weighting"])


def _steps(task: Task, times: Any, values: Any, initial: float) -> Floats:
    """A step function at the times that the task wants."""
    assert task.at is not None
    return np.append(initial, values)[np.searchsorted(times, task.at, "right")]


def _by_cause(task: Task, times: Any, curves: Any) -> Floats:
    """A last cause that this group never has gets no curve from the engine, and stays at 0."""
    absent = [np.zeros(len(times))] * (task.options["causes"] - len(curves))
    return np.concatenate([_steps(task, times, each, 0) for each in (*curves, *absent)])


PEERS = {
    "statsmodels": Engine(_statsmodels, "statsmodels"),
    "lifelines": Engine(_lifelines, "lifelines"),
    "scikit-survival": Engine(_scikit_survival, "scikit-survival"),
}
