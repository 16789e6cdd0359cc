"""Competing risks, multi-state curves and dependent censoring."""

from typing import Any

import numpy as np

from benchmarks.answers import (
    BY_GROUP,
    CAUSES,
    CAUSES_BY_GROUP,
    ONLY_SMALL,
    R_TIMES,
    TIMES,
    at_middle,
    read,
    shown,
    sums,
    ts,
)
from benchmarks.task import COVARIATES, GROUPS, STRATA, TEXT, After, R, Task
from benchmarks.tasks.curves import GROUPED, TESTED, duration, rust, stratified
from benchmarks.workload import Workload

_R_STATES = "f <- survfit(Surv(time, factor(cause)) ~ 1, d)"
_R_STATE = R(_R_STATES + "; i <- sum(f$time <= 800); c(f$pstate[i, 2], f$std.err[i, 2])")
_QUADRATIC = {"Rust": 10_000, **ONLY_SMALL}
_MODELLED = (*COVARIATES, *STRATA, *TEXT)


def our_state(fit: Any, time: Any, row: int) -> list[float]:
    return at_middle(time, fit.estimate[row], fit.std_err[row])


def our_incidence(*arguments: Any, **options: Any) -> list[float]:
    fit = ts.aalen_johansen(*arguments, **options)
    return our_state(fit, fit.counts.time, 0)


def our_states(d: Workload) -> list[float]:
    fit = ts.multistate(CAUSES, d.frame)
    return our_state(fit, fit.moves.sets.time, 1)


def statsmodels_incidence(fit: Any) -> list[float]:
    return at_middle(fit.times, fit.cinc[0], fit.cinc_se[0])


def rust_states(d: Workload) -> list[float]:
    fit = rust.survfitaj(d.time, d.cause, ["1", "2"], conf_type="none")
    return [row[1] for row in at_middle(fit.time, fit.pstate, fit.std_err)]


def _incidence(d: Workload) -> Any:
    return ts.aalen_johansen(CAUSES, d.frame)


def _states(d: Workload) -> Any:
    return ts.multistate(CAUSES, d.frame)


def _illness_death(d: Workload) -> Any:
    """Each pair of rows is one subject's history: the first row ends in illness, and the second in death or not."""
    second = d.id % 2 == 1
    start = np.where(second, np.roll(d.time, 1), 0)
    return d.frame.assign(start=start, time=start + d.time, cause=np.where(second, 2 * d.status, 1))


_R_ILLNESS_DEATH = """h <- within(d, {
  start <- ifelse(id %% 2, c(0, head(time, -1)), 0); time <- start + time
  cause <- factor(ifelse(id %% 2, 2 * status, 1))
})"""


def _state_tables(fit: Any, d: Workload) -> list[Any]:
    shown(fit, "table", "transitions", "start_time").cumulative_intensity()
    return [*read(fit.at(TIMES), "estimate"), *read(fit.time_in_state(800), "estimate")]


def _envelope(d: Workload) -> list[Any]:
    return read(shown(ts.sensitivity_envelope(BY_GROUP, d.frame, tau=d.horizon), "profile", "table").rmst, "lower")


def _censoring(d: Workload) -> list[Any]:
    found = ts.censoring_diagnostic(f"Surv(time, status) ~ {d.covariates}", d.frame)
    found.follow_up()
    return read(found.table)


TASKS = [
    Task(
        "Cumulative incidence",
        ours={
            "arrays": lambda d: our_incidence(ts.Surv(d.time, d.cause)),
            "formula": lambda d: our_incidence(CAUSES, d.frame),
        },
        peers={
            "statsmodels": lambda d: statsmodels_incidence(duration.CumIncidenceRight(d.time, d.cause)),
            "R": R("sapply(cmprsk::timepoints(cmprsk::cuminc(d$time, d$cause), 800), `[`, 1) ^ c(1, 0.5)"),
        },
        agree=1e-3,  # statsmodels has the delta method's variance
        limits=ONLY_SMALL,
        main=True,
    ),
    Task(
        "Cumulative incidence by group, at given times",
        ours={"formula": lambda d: sums(ts.aalen_johansen(CAUSES_BY_GROUP, d.frame).at(200), "estimate")},
        peers={"R": R("sum(cmprsk::timepoints(with(d, cmprsk::cuminc(time, cause, group)), 200)$est)")},
        shapes=GROUPED,
        too_slow={"R": GROUPS},
    ),
    Task(
        "Cumulative incidence, jackknife",
        ours={"formula": lambda d: our_incidence(CAUSES, d.frame, variance="jackknife")},
        peers={"Rust": rust_states, "R": _R_STATE},
        limits=_QUADRATIC,
    ),
    Task(
        "Time lost by cause",
        ours={"fit": After(_incidence, lambda fit, d: read(fit.time_lost(800), "estimate"))},
        peers={"R": R('summary(f, rmean = 800)$table[-1, "rmean"]', _R_STATES)},
        limits=ONLY_SMALL,
    ),
    Task(
        "Cumulative incidence against 1 − Kaplan-Meier",
        ours={"fit": After(_incidence, lambda fit, d: read(fit.versus_kaplan_meier(TIMES), "one_minus_km"))},
        peers={"R": R(f"lapply(1:2, function(k) 1 - summary(survfit(Surv(time, cause == k) ~ 1, d), {R_TIMES})$surv)")},
    ),
    Task(
        "Gray's test",
        ours={
            "arrays": lambda d: ts.gray_test(ts.Surv(d.time, d.cause), d.group, strata=d.strata).statistic,
            "formula": lambda d: ts.gray_test(stratified(CAUSES_BY_GROUP, d), d.frame).statistic,
        },
        peers={"R": R("cmprsk::cuminc(d$time, d$cause, d$group, d$stratum)$Tests[, 1]")},
        target=10,
        agree=1e-3,  # cmprsk does not merge near ties
        limits={"R": 10**6},
        shapes=TESTED,
        too_slow={"R": TESTED[:2]},
        main=True,
    ),
    Task(
        "Gray's test, weighted, with its table",
        ours={"formula": lambda d: read(ts.gray_test(CAUSES_BY_GROUP, d.frame, rho=1).table, "statistic")},
        peers={"R": R("cmprsk::cuminc(d$time, d$cause, d$group, rho = 1)$Tests[, 1]")},
        agree=1e-3,
    ),
    Task("Multi-state curves", {"formula": our_states}, {"Rust": rust_states, "R": _R_STATE}, limits=_QUADRATIC),
    Task(
        "Multi-state curves of illness and death",
        ours={
            "formula": After(
                _illness_death,
                lambda rows, d: read(ts.multistate("Surv(start, time, cause) ~ 1", rows, id="cluster").at(800)),
            )
        },
        peers={
            "R": R(
                'summary(survfit(Surv(start, time, cause) ~ 1, h, id = cluster), 800)[c("pstate", "std.err")]',
                _R_ILLNESS_DEATH,
            )
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Multi-state curves by group, at given times",
        ours={"formula": lambda d: read(ts.multistate(CAUSES_BY_GROUP, d.frame).at(200), "estimate")},
        peers={"R": R("t(summary(survfit(Surv(time, factor(cause)) ~ group, d), 200)$pstate)")},
        limits=ONLY_SMALL,
        shapes=GROUPED,
    ),
    Task(
        "Multi-state tables",
        ours={"fit": After(_states, _state_tables)},
        peers={
            "R": R(
                f'summary(f); list(summary(f, {R_TIMES})$pstate, summary(f, rmean = 800)$table[, "rmean"])', _R_STATES
            )
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Peterson's bounds",
        {"formula": lambda d: sums(shown(ts.peterson_bounds(BY_GROUP, d.frame), "table").at(800), "lower")},
        {},
        shapes=GROUPED,
    ),
    Task(
        "Copula-graphic",
        {"formula": lambda d: sums(ts.copula_graphic(BY_GROUP, d.frame, kendall_tau=0.3).at(800))},
        {},
        shapes=GROUPED,
    ),
    Task("Sensitivity envelope", {"formula": _envelope}, {}, shapes=GROUPED),
    Task(
        "Sensitivity envelope, with tipping points",
        {
            "formula": lambda d: read(
                ts.sensitivity_envelope(BY_GROUP, d.frame, tau=d.horizon).tipping_points, "difference"
            )
        },
        {},
        shapes=({"n_groups": 100},),
    ),
    Task(
        "Censoring diagnostic",
        ours={"formula": _censoring},
        peers={
            "R": R(
                "quantile(survfit(Surv(time, 1 - status) ~ 1, d)); "
                "f <- coxph(Surv(time, 1 - status) ~ {covariates}, d); c(coef(f), sqrt(diag(vcov(f))))"
            )
        },
        shapes=_MODELLED,
        too_slow={"R": ({"p": 100},)},
    ),
    Task(
        "Kaplan-Meier weighted for censoring",
        ours={"formula": lambda d: sums(ts.ipcw_kaplan_meier(f"Surv(time, status) ~ {d.covariates}", d.frame).at(800))},
        peers={},
        shapes=_MODELLED,
    ),
]
