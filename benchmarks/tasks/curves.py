"""Curves, their summaries, and tests between groups."""

from typing import Any

import numpy as np

from benchmarks.answers import (
    BY_ARM,
    BY_GROUP,
    ONLY_SMALL,
    PLAIN,
    R_TIMES,
    TIMES,
    at_middle,
    our_curve,
    read,
    shown,
    sums,
    ts,
)
from benchmarks.task import GROUPS, STRATA, TEXT, After, Late, R, Task
from benchmarks.workload import Workload

duration, rust = Late("statsmodels.duration.survfunc"), Late("survival.surv_analysis")
R_FIT, R_MIDDLE = f"f <- survfit({PLAIN}, d)", "i <- sum(f$time <= 800)"
R_SURVIVAL, R_HAZARD = (
    f"; {R_MIDDLE}; {values}" for values in ("f$surv[i] * c(1, f$std.err[i])", "c(f$cumhaz[i], f$std.chaz[i])")
)
GROUPED = (*GROUPS, *TEXT)
TESTED = ({"n_groups": 100}, *STRATA, *TEXT)
"""A test has a covariance for each pair of groups, so it takes fewer."""


def statsmodels_curve(fit: Any) -> list[float]:
    return at_middle(fit.surv_times, fit.surv_prob, fit.surv_prob_se)


def rust_curve(fit: Any) -> list[float]:
    survival, std_err = at_middle(fit.time, fit.surv, fit.std_err)
    return [survival, std_err * survival if fit.logse else std_err]


def rust_hazard(fit: Any) -> list[float]:
    return at_middle(fit.time, fit.cumhaz, fit.std_chaz)


def rust_mean(d: Workload) -> list[float]:
    mean = rust.survmean(rust.survfitkm(d.time, d.status, strata=d.group, conf_type="none"), rmean=repr(d.horizon))
    return [*mean.rmean, *mean.se_rmean]


def our_medians(*arguments: Any) -> list[float]:
    return [np.nansum(ts.kaplan_meier(*arguments).quantile(0.5)["estimate"].to_numpy())]


def rust_medians(d: Workload) -> list[float]:
    return [np.nansum(rust.quantile_survfit(rust.survfitkm(d.time, d.status, strata=d.group), [0.5]).quantile)]


def plain_curve(d: Workload) -> Any:
    return ts.kaplan_meier(PLAIN, d.frame)


def group_curves(d: Workload) -> Any:
    return ts.kaplan_meier(BY_GROUP, d.frame)


def _rust_curves(d: Workload, **options: Any) -> Any:
    return rust.survfitkm(d.time, d.status, strata=d.group, **options)


def stratified(formula: str, d: Workload) -> str:
    return formula + " + strata(stratum)" * (d.n_strata > 1)


def _logrank_table(d: Workload) -> list[Any]:
    test = shown(ts.logrank(stratified(BY_GROUP, d), d.frame, rho=1), "p_value")
    return [test.statistic, *read(test.table, "expected")]


def _rust_logrank_table(d: Workload) -> list[Any]:
    test = rust.survdiff(d.time, d.status, d.group, strata=d.strata, rho=1)
    return [test.chisq, np.reshape(test.exp, (d.n_groups, -1)).sum(axis=1)]


def _muhaz(rows: str) -> str:
    return (
        f"with(d[{rows}, ], {{ i <- order(time, -status); muhaz::muhaz(time[i], status[i], min.time = 0, "
        "max.time = 2000, bw.method = 'global', bw.grid = 100, bw.pilot = 100)$haz.est })"
    )


def _hazard(formula: str, d: Workload) -> Any:
    return ts.hazard(formula, d.frame, bandwidth=100, max_time=2000)


TASKS = [
    Task(
        "Kaplan-Meier",
        ours={
            "arrays": lambda d: our_curve(ts.kaplan_meier(ts.Surv(d.time, d.status))),
            "formula": lambda d: our_curve(plain_curve(d)),
        },
        peers={
            "statsmodels": lambda d: statsmodels_curve(duration.SurvfuncRight(d.time, d.status)),
            "R": R(R_FIT + R_SURVIVAL),
        },
        limits=ONLY_SMALL,
        main=True,
    ),
    Task(
        "Kaplan-Meier by group, with medians",
        ours={
            "arrays": lambda d: our_medians(ts.Surv(d.time, d.status), d.group),
            "formula": lambda d: our_medians(BY_GROUP, d.frame),
        },
        peers={
            "Rust": rust_medians,
            "R": R(f"sum(quantile(survfit({BY_GROUP}, d), 0.5)$quantile, na.rm = TRUE)"),
        },
        agree=1e-3,  # a curve that ends at 0.5 has a median for the peers only if rounding falls that way
        limits=ONLY_SMALL,
        shapes=GROUPED,
    ),
    Task(
        "Kaplan-Meier, (start, stop]",
        ours={
            "arrays": lambda d: our_curve(ts.kaplan_meier(ts.Surv(d.start, d.time, d.status))),
            "formula": lambda d: our_curve(ts.kaplan_meier("Surv(start, time, status) ~ 1", d.frame)),
        },
        peers={
            "statsmodels": lambda d: statsmodels_curve(duration.SurvfuncRight(d.time, d.status, d.start)),
            "Rust": lambda d: rust_curve(rust.survfitkm(d.time, d.status, d.start, conf_type="none")),
            "R": R("f <- survfit(Surv(start, time, status) ~ 1, d)" + R_SURVIVAL),
        },
        limits=ONLY_SMALL,
        agree=1e-3,  # statsmodels counts a row as at risk at its own start
    ),
    Task(
        "Kaplan-Meier, weighted and robust",
        ours={
            "arrays": lambda d: our_curve(
                ts.kaplan_meier(ts.Surv(d.time, d.status), weights=d.weight, cluster=d.cluster)
            ),
            "formula": lambda d: our_curve(ts.kaplan_meier(PLAIN, d.frame, weights="weight", cluster="cluster")),
        },
        peers={
            "Rust": lambda d: rust_curve(
                rust.survfitkm(d.time, d.status, weights=d.weight, cluster=d.cluster, conf_type="none")
            ),
            "R": R(
                f"f <- survfit({PLAIN}, d, weights = weight, cluster = cluster); {R_MIDDLE}; c(f$surv[i], f$std.err[i])"
            ),
        },
        limits={"Rust": 10_000, **ONLY_SMALL},  # both are quadratic
    ),
    Task(
        "Curve's table",
        ours={"fit": After(plain_curve, lambda fit, d: at_middle(*read(fit.table, "time", "lower")))},
        peers={"R": R(f"f <- summary(g, censored = TRUE); {R_MIDDLE}; f$lower[i]", f"{R_FIT}; g <- f")},
    ),
    Task(
        "Curve at given times",
        ours={"fit": After(plain_curve, lambda fit, d: read(fit.at(TIMES)))},
        peers={"R": R(f"summary(f, times = {R_TIMES})[c('surv', 'std.err')]", R_FIT)},
    ),
    Task(
        "Curve's quantiles",
        ours={"fit": After(plain_curve, lambda fit, d: read(fit.quantile(), "estimate", "lower"))},
        peers={"R": R("quantile(f)[1:2]", R_FIT)},
    ),
    Task(
        "Curves by group, printed and at given times",
        ours={"fit": After(group_curves, lambda fit, d: sums(shown(fit).at(TIMES), "estimate"))},
        peers={
            "R": R(
                f"capture.output(print(f)); sum(summary(f, times = {R_TIMES}, extend = TRUE)$surv)",
                f"f <- survfit({BY_GROUP}, d)",
            )
        },
        shapes=GROUPS,
        too_slow={"R": GROUPS},
    ),
    Task(
        "Nelson-Aalen",
        ours={
            "arrays": lambda d: our_curve(ts.nelson_aalen(ts.Surv(d.time, d.status))),
            "formula": lambda d: our_curve(ts.nelson_aalen(PLAIN, d.frame)),
        },
        peers={
            "Rust": lambda d: rust_hazard(rust.survfitkm(d.time, d.status, conf_type="none")),
            "R": R(R_FIT + R_HAZARD),
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Nelson-Aalen by group, with its table",
        ours={"formula": lambda d: sums(ts.nelson_aalen(BY_GROUP, d.frame).table, "estimate")},
        peers={"Rust": lambda d: [np.sum(_rust_curves(d).cumhaz)], "R": R(f"sum(survfit({BY_GROUP}, d)$cumhaz)")},
        agree=1e-3,  # near ties are merged within a group or across them
        limits=ONLY_SMALL,
        shapes=GROUPED,
    ),
    Task(
        "Log-rank",
        ours={
            "arrays": lambda d: [ts.logrank(ts.Surv(d.time, d.status), d.group).statistic],
            "formula": lambda d: [ts.logrank("Surv(time, status) ~ group", d.frame).statistic],
        },
        peers={
            "statsmodels": lambda d: [duration.survdiff(d.time, d.status, d.group)[0]],
            "Rust": lambda d: [rust.survdiff(d.time, d.status, d.group).chisq],
            "R": R("survdiff(Surv(time, status) ~ group, d)$chisq"),
        },
        agree=1e-3,  # statsmodels does not merge near ties
        limits=ONLY_SMALL,
        main=True,
    ),
    Task(
        "Log-rank, text factor",
        ours={"formula": lambda d: [ts.logrank(BY_ARM, d.frame).statistic]},
        peers={
            "statsmodels": lambda d: [duration.survdiff(d.time, d.status, d.frame["arm"].factorize()[0])[0]],
            "R": R(f"survdiff({BY_ARM}, d)$chisq"),
        },
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    Task(
        "Log-rank, weighted, with its table",
        ours={"formula": _logrank_table},
        peers={"Rust": _rust_logrank_table, "R": R(f"survdiff({BY_GROUP}, d, rho = 1)[c('chisq', 'exp')]")},
        limits=ONLY_SMALL,
        shapes=({"n_strata": 10}, *TESTED),
    ),
    Task(
        "Restricted mean",
        ours={
            "arrays": lambda d: read(ts.rmst(ts.Surv(d.time, d.status), d.group, tau=d.horizon).table),
            "formula": lambda d: read(ts.rmst(BY_GROUP, d.frame, tau=d.horizon).table),
        },
        peers={"Rust": rust_mean, "R": R(f"summary(survfit({BY_GROUP}, d), rmean = 800)$table[, 5:6]")},
        limits=ONLY_SMALL,
        shapes=GROUPED,
    ),
    Task(
        "Restricted mean, printed with its contrasts",
        {"fit": After(lambda d: ts.rmst(BY_GROUP, d.frame, tau=d.horizon), lambda fit, d: sums(shown(fit).contrasts))},
        {},
        shapes=GROUPS,
    ),
    Task(
        "Smoothed hazard",
        ours={"formula": lambda d: read(_hazard(PLAIN, d).table, "estimate")},
        peers={"R": R(_muhaz(""))},
        limits={"R": 20_000},  # muhaz's own limit
    ),
    Task(
        "Smoothed hazard by group, at given times",
        ours={"formula": lambda d: sums(_hazard(BY_GROUP, d).at(TIMES), "estimate")},
        peers={"R": R(f"sum(sapply(0:1, function(k) {_muhaz('d$group == k')}[c(11, 21, 41)]))")},
        limits={"R": 20_000},
        shapes=GROUPED,
    ),
    Task(
        "Event rates",
        ours={"formula": lambda d: read(ts.event_rate(BY_GROUP, d.frame, breaks=TIMES).table, "person_time")},
        peers={
            "R": R("pyears(Surv(time, status) ~ tcut(0 * time, c(0, 200, 400, 800, 1e9)) + group, d, scale = 1)$pyears")
        },
        shapes=GROUPED,
    ),
    Task(
        "Mean cumulative count",
        ours={"formula": lambda d: our_curve(ts.mean_cumulative(PLAIN, d.frame, id="id"))},
        peers={
            "Rust": lambda d: rust_hazard(rust.survfitkm(d.time, d.status, robust=True, conf_type="none")),
            "R": R(f"f <- survfit({PLAIN}, d, id = id, robust = TRUE)" + R_HAZARD),
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Mean cumulative count by group, with its table",
        ours={"formula": lambda d: sums(ts.mean_cumulative(BY_GROUP, d.frame, id="id").table, "estimate")},
        peers={"Rust": lambda d: [np.sum(_rust_curves(d, robust=True).cumhaz)]},
        agree=1e-3,
        shapes=GROUPED,
    ),
]
