"""Accelerated failure time, Fine-Gray and additive models."""

from typing import Any

import numpy as np

from benchmarks.answers import ONLY_SMALL, R_TIMES, R_WEIBULL, TIMES, our_fit, read, shown, squares, sums, ts, weibull
from benchmarks.task import COVARIATES, TEXT, After, Late, R, Task
from benchmarks.workload import Workload

rust, greenwood, comprisk = map(Late, ("survival.regression", "greenwood", "comprisk"))

SHAPES = (*COVARIATES, *TEXT)
_WIDE = ({"p": 100},)
_FLEXSURV = 'f <- flexsurv::flexsurvreg(Surv(time, status) ~ {covariates}, data = d, dist = "weibull")'
_SURVREG_READ = "; c(coef(f), log(f$scale), sqrt(diag(f$var)))"
_AAREG = "f <- aareg(Surv(time, status) ~ {covariates}, d)"
_X = "model.matrix(~ {covariates}, d)"
_CRR = f"f <- cmprsk::crr(d$time, d$cause, {_X}[, -1])"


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
            "R": R(call + _SURVREG_READ),
        },
        target=10,
        limits=ONLY_SMALL,
        **settings,
    )


def _rust_aft(fit: Any) -> list[Any]:
    return [fit.coefficients, np.sqrt(np.diag(fit.variance_matrix))]


def _rust_weibull(d: Workload) -> Any:
    return rust.survreg_fit(*_rust_input(d))


def _after_weibull(name: str, ours: Any, theirs: Any, in_r: str, **settings: Any) -> Task:
    peers = {"Rust": After(_rust_weibull, theirs)} if theirs else {}
    settings = {"limits": ONLY_SMALL if theirs else {}} | settings
    return Task(f"AFT, {name}", {"fit": After(weibull, ours)}, peers | {"R": R(in_r, R_WEIBULL)}, **settings)


def _residuals(kind: str, **settings: Any) -> Task:
    return _after_weibull(
        f"{kind} residuals",
        lambda fit, d: squares(fit.residuals(kind)),
        lambda fit, d: squares(fit.residuals(kind).values),
        f'colSums(as.matrix(residuals(f, "{kind}"))^2)',
        **settings,
    )


def _predicted(name: str, method: str, kind: str, *times: Any, change: str = "", **settings: Any) -> Task:
    """flexsurv has these, but draws its intervals by simulation, so it is asked for the estimates alone."""
    at = f", t = {R_TIMES}" * bool(times)
    return Task(
        f"AFT, {name} with intervals",
        {"fit": After(weibull, lambda fit, d: sums(getattr(fit, method)(d.frame, *times), "estimate"))},
        {"R": R(f'sum({change}summary(f, d, type = "{kind}"{at}, ci = FALSE, tidy = TRUE)$est)', _FLEXSURV)},
        agree=1e-3,
        limits=ONLY_SMALL,
        **settings,
    )


def _aft_summary(fit: Any, d: Workload) -> list[Any]:
    shown(fit, "intercept", "scale", "shape", "full_vcov", "ancillary", "tests", "term_tests")
    return read(fit.table, "statistic")


def _rust_nested(fit: Any, d: Workload) -> list[Any]:
    x, weibull = np.c_[np.ones(d.n), d.x], rust.SurvregDistribution("weibull")
    data = (rust.SurvregData(d.time, d.status, x[:, :k].copy()) for k in range(2, d.p + 1))
    return [[rust.survreg_fit(each, weibull).log_likelihood for each in data], fit.log_likelihood]


def _intervals(d: Workload) -> list[Any]:
    return _our_aft(ts.aft(f'Surv(start + 1, time + 1, type = "interval2") ~ {d.covariates}', d.frame))


def _rust_intervals(d: Workload) -> list[Any]:
    data = rust.SurvregData(d.start + 1, np.full(d.n, 3), np.c_[np.ones(d.n), d.x], d.time + 1)
    return _rust_aft(rust.survreg_fit(data, rust.SurvregDistribution("weibull")))


def _rust_linear(fit: Any, d: Workload) -> list[Any]:
    found = fit.predict(np.c_[np.ones(d.n), d.x], "lp", True)
    return [*squares(found.fit), *squares(found.se_fit)]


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
    return ts.fine_gray(f"Surv(time, cause) ~ {d.covariates}", d.frame)


def _additive(d: Workload) -> Any:
    return ts.aalen_additive(f"Surv(time, status) ~ {d.covariates}", d.frame)


def _z_values(statistic: Any, covariance: Any) -> list[Any]:
    return [(np.array(statistic) / np.sqrt(np.diag(covariance)))[1:]]


def _our_additive(fit: Any) -> list[Any]:
    return _z_values(fit.test_statistic, fit.test_covariance)


def _rust_additive(d: Workload) -> list[Any]:
    fit = rust.aareg_fit(d.time, d.status, d.x)
    return _z_values(fit.test_statistic, fit.test_variance)


def _fine_gray_parts(d: Workload) -> list[Any]:
    fit = shown(_fine_gray(d), "loglik_null")
    return [*sums(fit.baseline_hazard(), "increment"), *squares(fit.residuals())]


def _additive_tables(fit: Any, d: Workload) -> list[Any]:
    shown(fit, "table", "statistic", "df", "p_value").at(TIMES)
    return [fit.tests["statistic"].to_numpy()[1:]]


TASKS = [
    _aft("Weibull", "weibull", shapes=SHAPES, main=True),
    _aft("Log-normal", "lognormal", shapes=_WIDE, main=True),
    _aft("Log-logistic", "loglogistic"),
    Task(
        "Weibull AFT, interval-censored",
        ours={"formula": _intervals},
        peers={
            "Rust": _rust_intervals,
            "R": R('f <- survreg(Surv(start + 1, time + 1, type = "interval2") ~ {covariates}, d)' + _SURVREG_READ),
        },
        limits=ONLY_SMALL,
    ),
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
            ),
            "R": R(
                "f <- survreg(Surv(time, status) ~ {covariates} + arm, d, weights = weight, cluster = cluster)"
                + _SURVREG_READ
            ),
        },
        limits=ONLY_SMALL,
    ),
    Task(
        "Generalized gamma AFT",
        ours={
            "arrays": lambda d: our_fit(ts.aft(ts.Surv(d.time, d.status), d.x, dist="gengamma")),
            "formula": lambda d: our_fit(ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame, dist="gengamma")),
        },
        peers={
            "greenwood": _greenwood,
            "R": R(_FLEXSURV.replace("weibull", "gengamma") + '; f$res.t[-(2:3), c("est", "se")]'),
        },
        target=30,
        agree=1e-3,
        limits={"greenwood": 100_000, **ONLY_SMALL},
        shapes=SHAPES,
        too_slow={"greenwood": SHAPES},
        least={"greenwood": 10_000},  # on 1,000 rows it stops at the Weibull fit
        main=True,
    ),
    Task(
        "Generalized gamma AFT, tests of the simpler families",
        ours={
            "fit": After(
                lambda d: ts.aft(f"Surv(time, status) ~ {d.covariates}", d.frame, dist="gengamma"),
                lambda fit, d: read(fit.family_tests, "loglik"),
            )
        },
        peers={
            "R": R(
                'sapply(c("weibull", "lognormal", "exponential"), function(dist) '
                "survreg(Surv(time, status) ~ {covariates}, d, dist = dist)$loglik[2])"
            )
        },
    ),
    # The peers fit the model without covariates beforehand, and we do when a summary asks for it.
    Task(
        "Weibull AFT, fit and summary",
        ours={"formula": lambda d: _aft_summary(weibull(d), d)},
        peers={"R": R(R_WEIBULL + '; s <- summary(f); capture.output(print(s)); head(s$table[, "z"], -1)')},
    ),
    _residuals("deviance"),
    _residuals("dfbeta", shapes=_WIDE),
    _residuals("ldcase"),
    _after_weibull(
        "linear predictor",
        lambda fit, d: squares(fit.predict_linear(d.frame)[["estimate", "std_err"]]),
        _rust_linear,
        'sapply(predict(f, d, "lp", se.fit = TRUE), function(x) sum(x^2))',
    ),
    _after_weibull(
        "medians with intervals",
        lambda fit, d: squares(fit.predict_quantile(d.frame)[["estimate", "std_err"]]),
        _rust_medians,
        'sapply(predict(f, d, "quantile", p = 0.5, se.fit = TRUE), function(x) sum(x^2))',
    ),
    _predicted("survival", "predict_survival", "survival", TIMES, shapes=(*_WIDE, *TEXT)),
    _predicted("cumulative hazard", "predict_cumulative_hazard", "cumhaz", TIMES),
    _predicted("hazard", "predict_hazard", "hazard", TIMES),
    _predicted("means", "predict_mean", "mean"),
    _predicted("incidence", "predict_incidence", "survival", TIMES, change="1 - "),
    _after_weibull(
        "sequential tests", lambda fit, d: [fit.anova()["loglik"]], _rust_nested, 'anova(f)[-1, "-2*LL"] / -2'
    ),
    Task(
        "Fine-Gray",
        ours={
            "arrays": lambda d: our_fit(ts.fine_gray(ts.Surv(d.time, d.cause), d.x)),
            "formula": lambda d: our_fit(_fine_gray(d)),
        },
        peers={"comprisk": _comprisk, "R": R(_CRR + "; c(f$coef, sqrt(diag(f$var)))")},
        target=4,
        agree=1e-2,  # comprisk's sandwich takes the censoring curve as known
        limits=ONLY_SMALL,
        shapes=SHAPES,
        main=True,
    ),
    # A crr fit already holds its baseline and residuals, so both sides include the fit.
    Task(
        "Fine-Gray, fit, summary, baseline and residuals",
        ours={"formula": _fine_gray_parts},
        peers={"R": R(_CRR + "; capture.output(print(summary(f))); c(sum(f$bfitj), colSums(f$res^2))")},
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    Task(
        "Fine-Gray, dfbeta and linear predictor",
        {"fit": After(_fine_gray, lambda fit, d: [*squares(fit.residuals("dfbeta")), *sums(fit.predict_linear())])},
        {},
    ),
    Task(
        "Fine-Gray, every row's incidence with intervals",
        ours={"fit": After(_fine_gray, lambda fit, d: sums(fit.predict_incidence(d.frame, TIMES), "estimate"))},
        peers={"R": R(f"p <- predict(f, {_X}[, -1]); sum(p[findInterval({R_TIMES}, p[, 1]), -1])", _CRR)},
        agree=1e-3,
        limits=ONLY_SMALL,
        shapes=_WIDE,
    ),
    Task(
        "Aalen additive",
        ours={
            "arrays": lambda d: _our_additive(ts.aalen_additive(ts.Surv(d.time, d.status), d.x)),
            "formula": lambda d: _our_additive(_additive(d)),
        },
        peers={
            "Rust": _rust_additive,
            "R": R(_AAREG + "; (f$test.statistic / sqrt(diag(f$test.var)))[-1]"),
        },
        target=5,
        agree=1e-3,
        limits=ONLY_SMALL,
        shapes=SHAPES,
        too_slow={"Rust": _WIDE},
        main=True,
    ),
    Task(
        "Aalen additive, summary and tables",
        ours={"fit": After(_additive, _additive_tables)},
        peers={
            "R": R(
                's <- summary(f); capture.output(print(s)); apply(f$coefficient, 2, cumsum); s$table[-1, "z"]', _AAREG
            )
        },
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    Task(
        "Aalen additive, every row's survival with intervals",
        ours={"fit": After(_additive, lambda fit, d: sums(fit.predict_survival(d.frame, TIMES)))},
        peers={},
    ),
    Task(
        "Aalen additive, every row's cumulative hazard with intervals",
        ours={"fit": After(_additive, lambda fit, d: sums(fit.predict_cumulative_hazard(d.frame, TIMES)))},
        peers={},
    ),
]
