"""Scores of a model, and standardization."""

from typing import Any

import numpy as np

from benchmarks.answers import ONLY_SMALL, R_COX, R_WEIBULL, cox, shown, sums, ts, weibull
from benchmarks.task import COVARIATES, STRATA, TEXT, After, Late, R, Task
from benchmarks.workload import Workload

rust, rust_scores = Late("survival.core"), Late("survival.validation")
TIMES = np.linspace(100, 2000, 20)
R_TIMES = "seq(100, 2000, length.out = 20)"
R_C = "c(k$concordance, sqrt(k$var))"
FITTED = (*COVARIATES, *STRATA, *TEXT)


def read(score: Any) -> list[float]:
    return [score.estimate, score.std_err]


def rust_c(d: Workload, score: Any, *, delayed: bool = False, **options: Any) -> list[float]:
    x, status = rust.CovariateMatrix(score, d.n, 1), d.status.astype(np.int32)
    options |= {"reverse": True, "strata": None if d.strata is None else d.strata.astype(np.int32)}
    if delayed:
        fit = rust.concordancefit_counting(rust.CountingProcessData(d.start, d.time, status), x, **options)
    else:
        fit = rust.concordancefit(rust.SurvivalData(d.time, status), x, **options)
    return [np.ravel(fit.concordance)[0], np.sqrt(np.ravel(fit.var)[0])]


def rust_fit(d: Workload) -> Any:
    return Late("survival.regression").coxph_fit(d.time, d.status, d.x, strata=d.strata)


def rust_cox(d: Workload) -> Any:
    """The Rust fit's linear predictor, which that peer's own concordance of a fit would read."""
    return np.asarray(rust_fit(d).linear_predictors)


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
    return Task(name, {"arrays": arrays, "formula": formula}, {"Rust": peer, "R": call}, limits=ONLY_SMALL, **task)


def with_bands(result: Any) -> list[float]:
    shown(result, "std_err_observed", "generalized_c", "conf_int").by_stratum()
    return [*read(result), result.cumulative()["upper"].iloc[-1], result.local()["estimate"].iloc[9]]


def standardized(d: Workload, n_boot: int, **options: Any) -> list[float]:
    formula = f"Surv(time, status) ~ arm + {d.covariates}"
    result = ts.standardize(formula, d.frame, treatment="arm", times=[400, 800], n_boot=n_boot, **options)
    return result.table["estimate"].tolist()


def standardized_means(d: Workload) -> list[float]:
    result = ts.standardize(f"Surv(time, status) ~ arm + {d.covariates}", d.frame, treatment="arm", tau=800, n_boot=0)
    return sums(shown(result, "contrasts", "rmst_contrasts").rmst, "estimate")


def both_fits(d: Workload) -> tuple[Any, Any]:
    return cox(d), weibull(d)


def difference(fits: tuple[Any, Any], d: Workload) -> list[float]:
    first, second = (shown(ts.concordance(fit), "counts") for fit in fits)
    return sums(first.difference(second), "std_err")


def additive(d: Workload) -> Any:
    return ts.aalen_additive(f"Surv(time, status) ~ {d.covariates}", d.frame)


def all_scores(fit: Any, d: Workload) -> list[float]:
    scores = [ts.concordance(fit), ts.brier(fit, TIMES), ts.time_error(fit, horizon=800)]
    return [each.estimate for each in scores]


R_STANDARDIZED = """fit <- coxph(Surv(time, status) ~ arm + {covariates}, d)
sapply(c("placebo", "treated"), function(a) {
  rowMeans(summary(survfit(fit, transform(d, arm = a), se.fit = FALSE), times = c(400, 800))$surv)
})"""
R_BRIER = f"brier(f, {R_TIMES})$brier"
R_MEDIAN_ERROR = """
g <- survfit(Surv(time, 1 - status) ~ 1, d, se.fit = FALSE); t <- pmin(d$time, 1500)
w <- (d$status | d$time >= 1500) / c(1, g$surv)[findInterval(t, g$time, left.open = TRUE) + 1]
weighted.mean(abs(pmin(predict(f, type = "quantile", p = 0.5), 1500) - t), w)"""

TASKS = [
    of_score("Harrell's C", {}, {}, target=5, shapes=STRATA, main=True),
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
        {"Rust": After(rust_cox, lambda score, d: rust_c(d, score)), "R": R(f"k <- concordance(f); {R_C}", R_COX)},
        target=5,
        limits=ONLY_SMALL,
        shapes=FITTED,
    ),
    Task(
        "Harrell's C of a Weibull fit",
        {"fit": After(weibull, lambda fit, d: read(ts.concordance(fit)))},
        {"R": R(f"k <- concordance(f); {R_C}", R_WEIBULL)},
        target=5,
    ),
    Task(
        "Harrell's C of a Cox fit on new data",
        {"fit": After(cox, lambda fit, d: read(ts.concordance(fit, newdata=d.frame)))},
        {
            "Rust": After(rust_fit, lambda fit, d: rust_c(d, np.asarray(fit.predict("lp", d.x).fit))),
            "R": R(f"k <- concordance(f, newdata = d); {R_C}", R_COX),
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Difference of two fits' C",
        {"fits": After(both_fits, difference)},
        {
            "R": R(
                "k <- concordance(Surv(time, status) ~ I(-g$linear.predictors) + f$linear.predictors, d); "
                "sqrt(sum(k$var * c(1, -1, -1, 1)))",
                f"{R_COX}; g <- f; {R_WEIBULL}",
            )
        },
        agree=1e-2,  # the variance of the difference is what is left of nearly equal numbers
    ),
    Task("C, Brier score and time error of an additive fit", {"fit": After(additive, all_scores)}, {}),
    Task(
        # No peer has R_E. But it is 2C − 1 with Uno's weights, so that is the least that a peer would have to do.
        "R_E of a Cox fit, against Uno's C",
        {"fit": After(cox, lambda fit, d: [(r := ts.explained_variation(fit)).estimate + 0 * r.std_err])},
        {"Rust": After(rust_cox, lambda score, d: [2 * rust_c(d, score, timewt="n/G2")[0] - 1])},
        target=1.6 / 3,
        shapes=(*COVARIATES, *TEXT),
        main=True,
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
        limits=ONLY_SMALL,
        shapes=FITTED,
        too_slow={"Rust": STRATA},  # the risks given to it are for one stratum
    ),
    Task(
        "Brier score of a Weibull fit, 20 times",
        {"fit": After(weibull, lambda fit, d: [shown(ts.brier(fit, TIMES)).integrated])},
        {},
    ),
    Task(
        "Time error of a Weibull fit",
        {"fit": After(weibull, lambda fit, d: [ts.time_error(fit, horizon=1500).mae])},
        {"R": R(R_MEDIAN_ERROR, R_WEIBULL)},
        agree=1e-3,  # this short R code does not put tied events before censorings
    ),
    Task(
        "Time error of a Cox fit",
        {"fit": After(cox, lambda fit, d: read(shown(ts.time_error(fit))))},
        {},
        shapes=FITTED,
    ),
    Task(
        "Comparison of a Cox and a Weibull fit",
        {"fits": After(both_fits, lambda fits, d: shown(ts.compare_models(fits, times=TIMES)).differences["upper"])},
        {},
        shapes=(*COVARIATES, *TEXT),
    ),
    Task(
        "Standardized survival, Cox",
        {"formula": lambda d: standardized(d, 0)},
        {"R": R(R_STANDARDIZED)},
        limits=ONLY_SMALL,
        shapes=FITTED,
    ),
    Task("Standardized restricted mean, Cox", {"formula": standardized_means}, {}),
    Task("Standardized survival, Weibull", {"formula": lambda d: standardized(d, 0, model="aft")}, {}),
    Task(
        "Standardized survival, 20 bootstrap samples",
        {"formula": lambda d: standardized(d, 20)},
        {},
        limits={"formula": 10**5},
    ),
]
