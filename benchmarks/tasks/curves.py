"""Curves and tests between groups."""

from typing import Any

import numpy as np

from benchmarks.task import Late, R, Task

ts, duration, rust = Late("tausurv"), Late("statsmodels.duration.survfunc"), Late("survival.surv_analysis")


def at_middle(time: Any, *columns: Any) -> list[float]:
    """A curve's values at time 800."""
    return [column[np.searchsorted(time, 800, "right") - 1] for column in columns]


def our_curve(fit: Any) -> list[float]:
    return at_middle(fit.counts.time, fit.estimate, fit.std_err)


def statsmodels_curve(fit: Any) -> list[float]:
    return at_middle(fit.surv_times, fit.surv_prob, fit.surv_prob_se)


TASKS = [
    Task(
        "Kaplan-Meier",
        ours={
            "arrays": lambda d: our_curve(ts.kaplan_meier(ts.Surv(d.time, d.status))),
            "formula": lambda d: our_curve(ts.kaplan_meier("Surv(time, status) ~ 1", d.frame)),
        },
        peers={
            "statsmodels": lambda d: statsmodels_curve(duration.SurvfuncRight(d.time, d.status)),
            "R": R("f <- survfit(Surv(time, status) ~ 1, d); i <- sum(f$time <= 800); f$surv[i] * c(1, f$std.err[i])"),
        },
    ),
    Task(
        "Log-rank",
        ours={
            "arrays": lambda d: [ts.logrank(ts.Surv(d.time, d.status), d.group).statistic],
            "formula": lambda d: [ts.logrank("Surv(time, status) ~ arm", d.frame).statistic],
        },
        peers={
            "statsmodels": lambda d: [duration.survdiff(d.time, d.status, d.group)[0]],
            "R": R("survdiff(Surv(time, status) ~ arm, d)$chisq"),
        },
        agree=1e-3,  # statsmodels does not merge near ties
    ),
]
