"""Scores of a model, and standardization."""

from typing import Any

import numpy as np

from benchmarks.task import After, Late, R, Task
from benchmarks.workload import Workload

ts, rust, rust_scores = Late("tausurv"), Late("survival.core"), Late("survival.validation")
TIMES = np.linspace(100, 2000, 20)
R_TIMES = "seq(100, 2000, length.out = 20)"
R_COX = "fit <- coxph(Surv(time, status) ~ {covariates}, d, model = TRUE, x = TRUE)"
R_WEIBULL = "fit <- survreg(Surv(time, status) ~ {covariates}, d, model = TRUE)"
R_C = "c(k$concordance, sqrt(k$var))"
STRATA = ({}, {"n_strata": 10_000})


def read(score: Any) -> list[float]:
    return [score.estimate, score.std_err]


def cox(d: Workload) -> Any:
    return ts.cox(f"Surv(time, status) ~ {d.covariates}", d.frame)


def weibull(d: Workload) -> Any:
    return ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame)


def rust_c(d: Workload, score: Any, *, delayed: bool = False, **options: Any) -> list[float]:
    x, status = rust.CovariateMatrix(score, d.n, 1), d.status.astype(np.int32)
    options |= {"reverse": True, "strata": None if d.strata is None else d.strata.astype(np.int32)}
    if delayed:
        fit = rust.concordancefit_counting(rust.CountingProcessData(d.start, d.time, status), x, **options)
    else:
        fit = rust.concordancefit(rust.SurvivalData(d.time, status), x, **options)
    return [np.ravel(fit.concordance)[0], np.sqrt(np.ravel(fit.var)[0])]


def rust_cox(d: Workload) -> Any:
    """The Rust fit's linear predictor, which that peer's own concordance of a fit would read."""
    strata = None if d.strata is None else d.strata.astype(np.int32)
    fit = Late("survival.regression").coxph_fit(d.time, d.status.astype(np.int32), d.x, strata=strata)
    return np.asarray(fit.linear_predictors)


def rust_risks(d: Workload) -> Any:
    """Each row's risk by each of the times, from the Rust fit and Breslow's hazard."""
    relative, order = np.exp(rust_cox(d)), np.argsort(d.time)
    time = d.time[order]
    hazard = np.cumsum(d.status[order] / np.cumsum(relative[order][::-1])[::-1][np.searchsorted(time, time)])
    return -np.expm1(-np.outer(hazard[np.searchsorted(time, TIMES, "right") - 1], relative))


def of_score(name: str, ours: dict[str, Any], theirs: dict[str, Any], in_r: str = "", **task: Any) -> Task:
    """Concordance of a given score. `ours` names the column behind each option, and `theirs` makes Rust's options."""
    delayed, plain = task.pop("delayed", False), task.pop("plain", {})
    column, response = ours.pop("risk", "score"), f"Surv({'start, ' * delayed}time, status)"

    def arrays(d: Workload) -> list[float]:
        surv = ts.Surv(*[d.start] * delayed, d.time, d.status)
        given = {key: d.arrays[value] for key, value in ours.items()}
        return read(ts.concordance(surv, risk=d.arrays[column], strata=d.strata, **given, **plain))

    def formula(d: Workload) -> list[float]:
        right = "1" if d.strata is None else "strata(stratum)"
        return read(ts.concordance(f"{response} ~ {right}", d.frame, risk=column, **ours, **plain))

    def peer(d: Workload) -> list[float]:
        return rust_c(d, d.arrays[column].astype(float), delayed=delayed, **{k: v(d) for k, v in theirs.items()})

    right = f"if (max(d$stratum)) {response} ~ {column} + strata(stratum) else {response} ~ {column}"
    call = R(f"k <- concordance({right}, d, reverse = TRUE{in_r}); {R_C}")
    return Task(name, {"arrays": arrays, "formula": formula}, {"Rust": peer, "R": call}, limits={"R": 10**4}, **task)


def with_bands(result: Any) -> list[float]:
    return [*read(result), result.cumulative()["upper"].iloc[-1], result.local()["estimate"].iloc[9]]


def standardized(d: Workload, n_boot: int, **options: Any) -> list[float]:
    formula = f"Surv(time, status) ~ arm + {d.covariates}"
    result = ts.standardize(formula, d.frame, treatment="arm", times=[400, 800], n_boot=n_boot, **options)
    return result.table["estimate"].tolist()


R_STANDARDIZED = """fit <- coxph(Surv(time, status) ~ arm + {covariates}, d)
sapply(c("placebo", "treated"), function(a) {
  rowMeans(summary(survfit(fit, transform(d, arm = a), se.fit = FALSE), times = c(400, 800))$surv)
})"""
R_BRIER = f"newdata <- d; brier(fit, {R_TIMES}, newdata = newdata)$brier"
R_MEDIAN_ERROR = """
g <- survfit(Surv(time, 1 - status) ~ 1, d, se.fit = FALSE); t <- pmin(d$time, 1500)
w <- (d$status | d$time >= 1500) / c(1, g$surv)[findInterval(t, g$time, left.open = TRUE) + 1]
weighted.mean(abs(pmin(predict(fit, type = "quantile", p = 0.5), 1500) - t), w)"""

TASKS = [
    of_score("Harrell's C", {}, {}, target=5, shapes=STRATA),
    of_score("Harrell's C, a score of two values", {"risk": "group"}, {}),
    of_score("Harrell's C, (start, stop]", {}, {}, delayed=True),
    of_score(
        "Harrell's C, weights and clusters",
        {"weights": "weight", "cluster": "cluster"},
        {"weights": lambda d: rust.Weights(d.weight), "cluster": lambda d: d.cluster.astype(np.int32)},
        ", weights = weight, cluster = cluster",
    ),
    of_score("Uno's C", {}, {"timewt": lambda d: "n/G2"}, ", timewt = 'n/G2'", plain={"weighting": "uno"}, target=5),
    Task(
        "Harrell's C of a Cox fit",
        {"fit": After(cox, lambda fit, d: read(ts.concordance(fit)))},
        {"Rust": After(rust_cox, lambda score, d: rust_c(d, score)), "R": R(f"k <- concordance(fit); {R_C}", R_COX)},
        target=5,
        limits={"R": 10**4},
        shapes=(*STRATA, {"p": 100}),
    ),
    Task(
        "Harrell's C of a Weibull fit",
        {"fit": After(weibull, lambda fit, d: read(ts.concordance(fit)))},
        {"R": R(f"k <- concordance(fit); {R_C}", R_WEIBULL)},
        target=5,
        limits={"R": 10**5},
    ),
    Task(
        # No peer has R_E. But it is 2C − 1 with Uno's weights, so that is the least that a peer would have to do.
        "R_E of a Cox fit, against Uno's C",
        {"fit": After(cox, lambda fit, d: [(r := ts.explained_variation(fit)).estimate + 0 * r.std_err])},
        {"Rust": After(rust_cox, lambda score, d: [2 * rust_c(d, score, timewt="n/G2")[0] - 1])},
        target=1.6 / 3,
    ),
    Task(
        "R_E, cumulative and local",
        {"fit": After(cox, lambda fit, d: with_bands(ts.explained_variation(fit)))},
        {},
        shapes=STRATA,
    ),
    Task(
        "Brier score of a Cox fit, 20 times",
        {"fit": After(cox, lambda fit, d: ts.brier(fit, TIMES).table["estimate"])},
        {
            # Rust's takes the predictions ready made.
            "Rust": After(
                rust_risks,
                lambda risks, d: rust_scores.brier(d.time, d.status.astype(np.int32), TIMES, risks).brier,
            ),
            "R": R(R_BRIER, R_COX),
        },
        agree=1e-3,  # the risks given to Rust are from Breslow's hazard
        limits={"R": 10**3},
    ),
    Task(
        "Brier score of a Weibull fit, 20 times",
        {"fit": After(weibull, lambda fit, d: read(ts.brier(fit, TIMES)))},
        {},
    ),
    Task(
        "Time error of a Weibull fit",
        {"fit": After(weibull, lambda fit, d: [ts.time_error(fit, horizon=1500).mae])},
        {"R": R(R_MEDIAN_ERROR, R_WEIBULL)},
        agree=1e-3,  # this short R code does not put tied events before censorings
        limits={"R": 10**5},
    ),
    Task("Time error of a Cox fit", {"fit": After(cox, lambda fit, d: read(ts.time_error(fit)))}, {}, shapes=STRATA),
    Task(
        "Comparison of a Cox and a Weibull fit",
        {
            "fits": After(
                lambda d: (cox(d), weibull(d)),
                lambda fits, d: ts.compare_models(fits, times=TIMES).differences["upper"],
            )
        },
        {},
    ),
    Task(
        "Standardized survival, Cox",
        {"formula": lambda d: standardized(d, 0)},
        {"R": R(R_STANDARDIZED)},
        limits={"R": 10**3},
        shapes=STRATA,
    ),
    Task("Standardized survival, Weibull", {"formula": lambda d: standardized(d, 0, model="aft")}, {}),
    Task(
        "Standardized survival, 20 bootstrap samples",
        {"formula": lambda d: standardized(d, 20)},
        {},
        limits={"formula": 10**5},
    ),
]
