"""Competing risks, multi-state curves and dependent censoring."""

from typing import Any

from benchmarks.task import After, R, Task
from benchmarks.tasks.curves import BY_ARM, IN_R, PLAIN, at_middle, duration, our_curve, read, rust, ts

CAUSES = "Surv(time, cause) ~ 1"


def our_state(fit: Any, time: Any, row: int) -> list[float]:
    return at_middle(time, fit.estimate[row], fit.std_err[row])


def our_incidence(*arguments: Any, **options: Any) -> list[float]:
    fit = ts.aalen_johansen(*arguments, **options)
    return our_state(fit, fit.counts.time, 0)


def our_states(d: Any) -> list[float]:
    fit = ts.multistate(CAUSES, d.frame)
    return our_state(fit, fit.moves.sets.time, 1)


def statsmodels_incidence(fit: Any) -> list[float]:
    return at_middle(fit.times, fit.cinc[0], fit.cinc_se[0])


def rust_states(d: Any) -> list[float]:
    fit = rust.survfitaj(d.time, d.cause, ["1", "2"], conf_type="none")
    return [row[1] for row in at_middle(fit.time, fit.pstate, fit.std_err)]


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
        limits=IN_R,
    ),
    Task(
        "Cumulative incidence, jackknife",
        ours={"formula": lambda d: our_incidence(CAUSES, d.frame, variance="jackknife")},
        peers={"Rust": rust_states},
        limits={"Rust": 10_000},
    ),
    Task(
        "Time lost by cause",
        ours={"formula": After(lambda d: ts.aalen_johansen(CAUSES, d.frame), lambda fit, d: read(fit.time_lost(800)))},
        peers={},
    ),
    Task(
        "Gray's test",
        ours={
            "arrays": lambda d: ts.gray_test(ts.Surv(d.time, d.cause), d.group).statistic,
            "formula": lambda d: ts.gray_test("Surv(time, cause) ~ group", d.frame).statistic,
        },
        peers={"R": R("cmprsk::cuminc(d$time, d$cause, d$group)$Tests[, 1]")},
        target=10,
        agree=1e-3,  # cmprsk does not merge near ties
    ),
    Task("Multi-state curves", ours={"formula": our_states}, peers={"Rust": rust_states}, limits={"Rust": 10_000}),
    Task(
        "Multi-state tables",
        ours={
            "formula": After(
                lambda d: ts.multistate(CAUSES, d.frame),
                lambda fit, d: [len(fit.table), len(fit.cumulative_intensity()), *read(fit.time_in_state(800))],
            )
        },
        peers={},
    ),
    Task("Peterson's bounds", {"formula": lambda d: read(ts.peterson_bounds(PLAIN, d.frame).at(800), "lower")}, {}),
    Task("Copula-graphic", {"formula": lambda d: our_curve(ts.copula_graphic(PLAIN, d.frame, kendall_tau=0.3))}, {}),
    Task(
        "Sensitivity envelope, with tipping points",
        ours={
            "formula": lambda d: read(ts.sensitivity_envelope(BY_ARM, d.frame, tau=800).tipping_points, "difference")
        },
        peers={},
    ),
    Task(
        "Censoring diagnostic",
        ours={
            "formula": lambda d: read(ts.censoring_diagnostic(f"Surv(time, status) ~ {d.covariates}", d.frame).table)
        },
        peers={
            "R": R(
                "survfit(Surv(time, 1 - status) ~ 1, d); f <- coxph(Surv(time, 1 - status) ~ {covariates}, d); "
                "c(coef(f), sqrt(diag(vcov(f))))"
            )
        },
        limits=IN_R,
    ),
    Task(
        "Kaplan-Meier weighted for censoring",
        ours={"formula": lambda d: our_curve(ts.ipcw_kaplan_meier(f"Surv(time, status) ~ {d.covariates}", d.frame))},
        peers={},
    ),
]
