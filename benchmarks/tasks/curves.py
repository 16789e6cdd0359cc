"""Curves, their summaries, and tests between groups."""

from bisect import bisect_right
from typing import Any

import numpy as np

from benchmarks.task import After, Late, R, Task

ts, duration, rust = Late("tausurv"), Late("statsmodels.duration.survfunc"), Late("survival.surv_analysis")
PLAIN, BY_ARM, TIMES = "Surv(time, status) ~ 1", "Surv(time, status) ~ arm", [200.0, 400.0, 800.0]
R_FIT, R_MIDDLE = f"f <- survfit({PLAIN}, d)", "i <- sum(f$time <= 800)"
IN_R = {"R": 100_000}


def at_middle(time: Any, *columns: Any) -> list[float]:
    """A curve's values at time 800."""
    return [column[bisect_right(time, 800) - 1] for column in columns]


def our_curve(fit: Any) -> list[float]:
    return at_middle(fit.counts.time, fit.estimate, fit.std_err)


def statsmodels_curve(fit: Any) -> list[float]:
    return at_middle(fit.surv_times, fit.surv_prob, fit.surv_prob_se)


def rust_curve(fit: Any) -> list[float]:
    survival, std_err = at_middle(fit.time, fit.surv, fit.std_err)
    return [survival, std_err * survival if fit.logse else std_err]


def rust_hazard(fit: Any) -> list[float]:
    return at_middle(fit.time, fit.cumhaz, fit.std_chaz)


def rust_mean(d: Any) -> list[float]:
    mean = rust.survmean(rust.survfitkm(d.time, d.status, strata=d.group, conf_type="none"), rmean="800")
    return [*mean.rmean, *mean.se_rmean]


def read(table: Any, *columns: str) -> list[Any]:
    return [table[column].to_numpy() for column in columns or ("estimate", "std_err")]


def our_medians(*arguments: Any) -> list[float]:
    return [np.nansum(ts.kaplan_meier(*arguments).quantile(0.5)["estimate"].to_numpy())]


def rust_medians(d: Any) -> list[float]:
    return [np.nansum(rust.quantile_survfit(rust.survfitkm(d.time, d.status, strata=d.stratum), [0.5]).quantile)]


def plain_curve(d: Any) -> Any:
    return ts.kaplan_meier(PLAIN, d.frame)


TASKS = [
    Task(
        "Kaplan-Meier",
        ours={
            "arrays": lambda d: our_curve(ts.kaplan_meier(ts.Surv(d.time, d.status))),
            "formula": lambda d: our_curve(plain_curve(d)),
        },
        peers={
            "statsmodels": lambda d: statsmodels_curve(duration.SurvfuncRight(d.time, d.status)),
            "R": R(f"{R_FIT}; {R_MIDDLE}; f$surv[i] * c(1, f$std.err[i])"),
        },
        limits=IN_R,
    ),
    Task(
        "Kaplan-Meier by group, with medians",
        ours={
            "arrays": lambda d: our_medians(ts.Surv(d.time, d.status), d.stratum),
            "formula": lambda d: our_medians("Surv(time, status) ~ stratum", d.frame),
        },
        peers={
            "Rust": rust_medians,
            "R": R("sum(quantile(survfit(Surv(time, status) ~ stratum, d), 0.5)$quantile, na.rm = TRUE)"),
        },
        agree=1e-3,  # a curve that ends at 0.5 has a median for the peers only if rounding falls that way
        limits={"R": 1_000},
        shapes=({"n_strata": 2}, {"n_strata": 10_000}),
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
        },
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
            )
        },
        limits={"Rust": 10_000},  # it is quadratic
    ),
    Task(
        "Curve's table",
        ours={"formula": After(plain_curve, lambda fit, d: at_middle(*read(fit.table, "time", "lower")))},
        peers={"R": R(f"f <- summary(g, censored = TRUE); {R_MIDDLE}; f$lower[i]", f"{R_FIT}; g <- f")},
        limits=IN_R,
    ),
    Task(
        "Curve at given times",
        ours={"formula": After(plain_curve, lambda fit, d: read(fit.at(TIMES)))},
        peers={"R": R("summary(f, times = c(200, 400, 800))[c('surv', 'std.err')]", R_FIT)},
        limits=IN_R,
    ),
    Task(
        "Curve's quantiles",
        ours={"formula": After(plain_curve, lambda fit, d: read(fit.quantile(), "estimate", "lower"))},
        peers={"R": R("quantile(f)[1:2]", R_FIT)},
        limits=IN_R,
    ),
    Task(
        "Nelson-Aalen",
        ours={
            "arrays": lambda d: our_curve(ts.nelson_aalen(ts.Surv(d.time, d.status))),
            "formula": lambda d: our_curve(ts.nelson_aalen(PLAIN, d.frame)),
        },
        peers={"Rust": lambda d: rust_hazard(rust.survfitkm(d.time, d.status, conf_type="none"))},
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
        limits=IN_R,
    ),
    Task(
        "Log-rank, text factor",
        ours={"formula": lambda d: [ts.logrank(BY_ARM, d.frame).statistic]},
        peers={
            "statsmodels": lambda d: [duration.survdiff(d.time, d.status, d.frame["arm"].factorize()[0])[0]],
            "R": R(f"survdiff({BY_ARM}, d)$chisq"),
        },
        agree=1e-3,
        limits=IN_R,
    ),
    Task(
        "Log-rank, stratified",
        ours={
            "arrays": lambda d: [ts.logrank(ts.Surv(d.time, d.status), d.group, strata=d.stratum).statistic],
            "formula": lambda d: [ts.logrank("Surv(time, status) ~ group + strata(stratum)", d.frame).statistic],
        },
        peers={"Rust": lambda d: [rust.survdiff(d.time, d.status, d.group, strata=d.stratum).chisq]},
        shapes=({"n_strata": 10}, {"n_strata": 10_000}),
    ),
    Task(
        "Restricted mean",
        ours={
            "arrays": lambda d: read(ts.rmst(ts.Surv(d.time, d.status), d.group, tau=800).table),
            "formula": lambda d: read(ts.rmst("Surv(time, status) ~ group", d.frame, tau=800).table),
        },
        peers={"Rust": rust_mean, "R": R("summary(survfit(Surv(time, status) ~ group, d), rmean = 800)$table[, 5:6]")},
        limits=IN_R,
    ),
    Task(
        "Smoothed hazard",
        ours={"formula": lambda d: read(ts.hazard(PLAIN, d.frame, bandwidth=100, max_time=2000).table, "estimate")},
        peers={
            "R": R(
                "i <- order(d$time, -d$status); muhaz::muhaz(d$time[i], d$status[i], min.time = 0, max.time = 2000, "
                "bw.method = 'global', bw.grid = 100, bw.pilot = 100)$haz.est"
            )
        },
        limits={"R": 20_000},  # muhaz's own limit
    ),
    Task(
        "Event rates",
        ours={"formula": lambda d: read(ts.event_rate(BY_ARM, d.frame, breaks=TIMES).table, "person_time")},
        peers={
            "R": R("pyears(Surv(time, status) ~ tcut(0 * time, c(0, 200, 400, 800, 1e9)) + arm, d, scale = 1)$pyears")
        },
    ),
    Task(
        "Mean cumulative count",
        ours={"formula": lambda d: our_curve(ts.mean_cumulative(PLAIN, d.frame, id=np.arange(d.n)))},
        peers={"Rust": lambda d: rust_hazard(rust.survfitkm(d.time, d.status, robust=True, conf_type="none"))},
    ),
]
