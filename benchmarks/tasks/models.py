"""Accelerated failure time, Fine-Gray and additive models."""

from typing import Any

import numpy as np

from benchmarks.task import After, Late, R, Task
from benchmarks.tasks.cox import ONLY_SMALL, TIMES, our_fit, squares
from benchmarks.workload import Workload

ts, rust, greenwood, comprisk = map(Late, ("tausurv", "survival.regression", "greenwood", "comprisk"))

SHAPES = ({}, {"p": 3}, {"p": 100})
_SURVREG = "f <- survreg(Surv(time, status) ~ {covariates}, d, x = TRUE)"
_CRR = "f <- cmprsk::crr(d$time, d$cause, model.matrix(~ {covariates}, d)[, -1])"


def _our_aft(fit: Any) -> list[Any]:
    return [fit.solution.estimate, np.sqrt(fit.covariance.diagonal())]


def _rust_input(d: Workload, dist: str = "weibull", **options: Any) -> tuple[Any, Any]:
    return rust.SurvregData(d.time, d.status, np.c_[np.ones(d.n), d.x], **options), rust.SurvregDistribution(dist)


def _aft(title: str, dist: str, **settings: Any) -> Task:
    call = f'f <- survreg(Surv(time, status) ~ {{covariates}}, d, dist = "{dist}")'
    return Task(
        f"{title} AFT",
        ours={
            "arrays": lambda d: _our_aft(ts.aft(ts.Surv(d.time, d.status), d.x, dist=dist)),
            "formula": lambda d: _our_aft(ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame, dist=dist)),
        },
        peers={
            "Rust": lambda d: _rust_aft(rust.survreg_fit(*_rust_input(d, dist))),
            "R": R(call + "; c(coef(f), log(f$scale), sqrt(diag(f$var)))"),
        },
        target=10,
        limits=ONLY_SMALL,
        **settings,
    )


def _rust_aft(fit: Any) -> list[Any]:
    return [fit.coefficients, np.sqrt(np.diag(fit.variance_matrix))]


def _after_weibull(name: str, ours: Any, theirs: Any, in_r: str) -> Task:
    peers: dict[str, Any] = {"Rust": After(lambda d: rust.survreg_fit(*_rust_input(d)), theirs)} if theirs else {}
    peers |= {"R": R(in_r, _SURVREG)} if in_r else {}
    ours = {"arrays": After(lambda d: ts.aft(ts.Surv(d.time, d.status), d.x), ours)}
    return Task(f"AFT, {name}", ours, peers, limits=ONLY_SMALL)


def _rust_medians(fit: Any, d: Workload) -> list[Any]:
    found = fit.predict(np.c_[np.ones(d.n), d.x], "quantile", True, [0.5])
    return [*squares(found.fit), *squares(found.se_fit)]


def _greenwood(d: Workload) -> list[Any]:
    fit = greenwood.AFT("gengamma").fit(greenwood.Surv(time=d.time, event=d.status), d.x)
    return [fit.coef_, fit.std_error_]


def _comprisk(d: Workload) -> list[Any]:
    fit = comprisk.FineGrayRegression(robust_se=True).fit(d.x, time=d.time, event=d.cause)
    return [fit.coef_, fit.se_]


def _fine_gray(d: Workload) -> Any:
    return ts.fine_gray(ts.Surv(d.time, d.cause), d.x)


def _additive(d: Workload) -> Any:
    return ts.aalen_additive(ts.Surv(d.time, d.status), d.x)


def _z_values(statistic: Any, covariance: Any) -> list[Any]:
    return [(np.array(statistic) / np.sqrt(np.diag(covariance)))[1:]]


def _our_additive(fit: Any) -> list[Any]:
    return _z_values(fit.test_statistic, fit.test_covariance)


def _rust_additive(d: Workload) -> list[Any]:
    fit = rust.aareg_fit(d.time, d.status, d.x)
    return _z_values(fit.test_statistic, fit.test_variance)


TASKS = [
    _aft("Weibull", "weibull", shapes=SHAPES),
    _aft("Log-normal", "lognormal"),
    _aft("Log-logistic", "loglogistic"),
    Task(
        "Weibull AFT, weights, clusters and a text factor",
        ours={
            "formula": lambda d: _our_aft(
                ts.aft(f"Surv(time, status) ~ {d.covariates} + arm", d.frame, weights="weight", cluster="cluster")
            )
        },
        peers={
            "Rust": lambda d: _rust_aft(
                rust.survreg_fit(
                    rust.SurvregData(
                        d.time, d.status, np.c_[np.ones(d.n), d.x, d.group], weights=d.weight, cluster=d.cluster
                    ),
                    rust.SurvregDistribution("weibull"),
                    robust=True,
                )
            )
        },
    ),
    Task(
        "Generalized gamma AFT",
        ours={
            "arrays": lambda d: our_fit(ts.aft(ts.Surv(d.time, d.status), d.x, dist="gengamma")),
            "formula": lambda d: our_fit(ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame, dist="gengamma")),
        },
        peers={"greenwood": _greenwood},
        target=30,
        agree=1e-3,
        limits={"greenwood": 100_000},
    ),
    _after_weibull(
        "deviance residuals",
        lambda fit, d: squares(fit.residuals("deviance")),
        lambda fit, d: squares(fit.residuals("deviance").values),
        'sum(residuals(f, "deviance")^2)',
    ),
    _after_weibull(
        "dfbeta",
        lambda fit, d: squares(fit.residuals("dfbeta")),
        lambda fit, d: squares(fit.residuals("dfbeta").values),
        'colSums(residuals(f, "dfbeta")^2)',
    ),
    _after_weibull(
        "medians with intervals",
        lambda fit, d: squares(fit.predict_quantile(d.x)[["estimate", "std_err"]]),
        _rust_medians,
        'sapply(predict(f, d, "quantile", p = 0.5, se.fit = TRUE), function(x) sum(x^2))',
    ),
    _after_weibull(
        "survival with intervals", lambda fit, d: [fit.predict_survival(d.x, TIMES)["std_err"].sum()], None, ""
    ),
    _after_weibull("sequential tests", lambda fit, d: [-2 * fit.anova()["loglik"]], None, 'anova(f)[-1, "-2*LL"]'),
    Task(
        "Fine-Gray",
        ours={
            "arrays": lambda d: our_fit(_fine_gray(d)),
            "formula": lambda d: our_fit(ts.fine_gray(f"Surv(time, cause) ~ {d.covariates}", d.frame)),
        },
        peers={"comprisk": _comprisk, "R": R(_CRR + "; c(f$coef, sqrt(diag(f$var)))")},
        target=4,
        agree=1e-2,  # comprisk's sandwich takes the censoring curve as known
        limits={"R": 1_000},
        shapes=SHAPES,
    ),
    Task(
        "Fine-Gray, every row's incidence with intervals",
        ours={"arrays": After(_fine_gray, lambda fit, d: [fit.predict_incidence(d.x, TIMES)["std_err"].sum()])},
        peers={},
    ),
    Task(
        "Aalen additive",
        ours={
            "arrays": lambda d: _our_additive(_additive(d)),
            "formula": lambda d: _our_additive(ts.aalen_additive(f"Surv(time, status) ~ {d.covariates}", d.frame)),
        },
        peers={
            "Rust": _rust_additive,
            "R": R("f <- aareg(Surv(time, status) ~ {covariates}, d); (f$test.statistic / sqrt(diag(f$test.var)))[-1]"),
        },
        target=5,
        agree=1e-3,
        limits={"R": 1_000},
        shapes=({}, {"p": 3}, {"p": 30}),
    ),
    Task(
        "Aalen additive, table and every row's survival",
        ours={
            "arrays": After(
                _additive,
                lambda fit, d: [fit.table["std_err"].sum(), fit.predict_survival(d.x, TIMES)["std_err"].sum()],
            )
        },
        peers={},
    ),
]
