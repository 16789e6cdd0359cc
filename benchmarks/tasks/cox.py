"""Cox models: fits, tests, residuals and predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.task import After, Late, R, Task
from benchmarks.workload import Workload

ts, rust = Late("tausurv"), Late("survival.regression")

SHAPES = ({}, {"p": 3}, {"p": 100}, {"n_strata": 10_000})
TIMES = [200.0, 400.0, 800.0]
ONLY_SMALL = {"R": 10_000}
_BAND = ("fit", "se_fit")
_COXPH = "f <- coxph(Surv(time, status) ~ {covariates}, d, x = TRUE)"
_READ = "; c(coef(f), sqrt(diag(f$var)))"


def our_fit(fit: Any) -> list[Any]:
    return [fit.coef.to_numpy(), fit.std_err.to_numpy()]


def rust_fit(fit: Any) -> list[Any]:
    return [fit.coefficients, np.sqrt(np.diag(fit.var))]


def _bare(d: Workload, **options: Any) -> list[Any]:
    """Rust's fastest call, which leaves out the residuals and the concordance."""
    return rust_fit(rust.coxph_fit_raw(d.time, d.status, d.x, strata=d.strata, resid=False, **options))


def _ours(d: Workload) -> Any:
    return ts.cox(ts.Surv(d.time, d.status), d.x, strata=d.strata)


def _theirs(d: Workload) -> Any:
    return rust.coxph_fit(d.time, d.status, d.x, strata=d.strata)


def _fit(
    name: str,
    rust_side: Callable[[Workload], Any],
    r_options: str = "",
    *,
    delayed: bool = False,
    shapes: Any = ({},),
    **options: Any,
) -> Task:
    """An option that names a column is that array in the call with arrays."""
    response = "Surv(start, time, status)" if delayed else "Surv(time, status)"

    def arrays(d: Workload) -> list[Any]:
        given = {key: d.arrays.get(value, value) for key, value in options.items()}
        return our_fit(ts.cox(ts.Surv(*[d.start] * delayed, d.time, d.status), d.x, strata=d.strata, **given))

    return Task(
        name,
        ours={
            "arrays": arrays,
            "formula": lambda d: our_fit(ts.cox(f"{response} ~ {d.covariates}", d.frame, **options)),
        },
        peers={"Rust": rust_side, "R": R(f"f <- coxph({response} ~ {{covariates}}, d{r_options}){_READ}")},
        target=3,
        agree=1e-3,  # Rust does not merge near ties
        limits=ONLY_SMALL,
        shapes=shapes,
    )


def _after(name: str, ours: Any, theirs: Any, in_r: str, *, r_rows: int = 10_000, **settings: Any) -> Task:
    """Work on a fit. Where a peer's fit has already done the work, as for martingale residuals, it is left out."""
    peers: dict[str, Any] = {"Rust": After(_theirs, theirs)} if theirs else {}
    peers |= {"R": R(in_r, _COXPH)} if in_r else {}
    return Task(name, {"arrays": After(_ours, ours)}, peers, agree=1e-3, limits={"R": r_rows}, **settings)


def squares(values: Any) -> list[Any]:
    """Each column's sum of squares, which does not depend on the order of the rows."""
    values = np.asarray(values, float)
    return [np.einsum("i...,i...->...", values, values)]


def _rust_curves(fit: Any, d: Workload) -> list[Any]:
    curve = fit.survfit(d.x[:10], censor=False)[0]
    return [np.sum(np.array(curve.surv)[np.searchsorted(curve.time, TIMES, "right") - 1])]


def _causes(d: Workload) -> Any:
    return ts.cause_specific_cox(ts.Surv(d.time, d.cause), d.x)


def _rust_causes(d: Workload) -> list[Any]:
    fits = [rust.coxph_fit_raw(d.time, (d.cause == k) * 1, d.x, method="breslow", resid=False) for k in (1, 2)]
    return [np.concatenate(part) for part in zip(*map(rust_fit, fits), strict=True)]


_MULTISTATE = "f <- coxph(Surv(time, factor(cause)) ~ {covariates}, d, id = seq_len(nrow(d)), robust = FALSE)"

TASKS = [
    _fit("Cox, Efron", _bare, shapes=SHAPES),
    _fit("Cox, Breslow", lambda d: _bare(d, method="breslow"), ', ties = "breslow"', ties="breslow"),
    _fit("Cox, (start, stop]", lambda d: _bare(d, entry=d.start), delayed=True, shapes=SHAPES),
    _fit(
        "Cox, robust variance",
        lambda d: rust_fit(rust.coxph_fit(d.time, d.status, d.x, strata=d.strata, cluster=d.cluster)),
        ", cluster = cluster",
        cluster="cluster",
        shapes=SHAPES,
    ),
    Task(
        "Cox, weights and a text factor",
        ours={
            "formula": lambda d: our_fit(
                ts.cox(f"Surv(time, status) ~ {d.covariates} + arm", d.frame, weights="weight")
            )
        },
        peers={
            "Rust": lambda d: rust_fit(
                rust.coxph_fit(d.time, d.status, np.c_[d.x, d.group], weights=d.weight, robust=True)
            ),
            "R": R("f <- coxph(Surv(time, status) ~ {covariates} + arm, d, weights = weight)" + _READ),
        },
        target=3,
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    _after(
        "Cox, proportional-hazards test",
        lambda fit, d: [fit.ph_test().statistics],
        None,
        'cox.zph(f)$table[, "chisq"]',
        r_rows=100_000,
        target=5,
    ),
    _after(
        "Cox, proportional-hazards test and residuals",
        lambda fit, d: squares(fit.ph_test().residuals["residual"].to_numpy().reshape(d.p, -1).T),
        lambda fit, d: squares(rust.cox_zph(fit).y),
        "colSums(cox.zph(f)$y^2)",
    ),
    _after("Cox, sequential tests", lambda fit, d: [fit.anova()["loglik"]], None, "anova(f)$loglik[-1]"),
    _after("Cox, deviance residuals", lambda fit, d: squares(fit.residuals("deviance")), None, ""),
    _after(
        "Cox, dfbeta",
        lambda fit, d: squares(fit.residuals("dfbeta")),
        lambda fit, d: squares(fit.dfbeta()),
        'colSums(residuals(f, "dfbeta")^2)',
    ),
    _after(
        "Cox, Schoenfeld residuals",
        lambda fit, d: squares(fit.residuals("schoenfeld")),
        lambda fit, d: squares(fit.schoenfeld_residuals().residuals),
        'colSums(residuals(f, "schoenfeld")^2)',
    ),
    _after(
        "Cox, linear predictor",
        lambda fit, d: squares(fit.predict_linear(d.x)[["estimate", "std_err"]]),
        lambda fit, d: [squares(getattr(p, k))[0] for p in [fit.predict("lp", d.x, se_fit=True)] for k in _BAND],
        "sapply(predict(f, d, se.fit = TRUE), function(x) sum(x^2))",
    ),
    # A fit keeps its baseline, so these include the fit.
    Task(
        "Cox, fit and baseline hazard",
        ours={"arrays": lambda d: [_ours(d).baseline_hazard()["estimate"].median()]},
        peers={
            "Rust": lambda d: [np.median(_theirs(d).basehaz().hazard)],
            "R": R(_COXPH + "; median(basehaz(f)$hazard)"),
        },
        agree=1e-2,
        limits=ONLY_SMALL,
    ),
    Task(
        "Cox, fit and ten survival curves",
        ours={"arrays": lambda d: [_ours(d).predict_survival(d.x[:10], TIMES)["estimate"].sum()]},
        peers={
            "Rust": lambda d: _rust_curves(_theirs(d), d),
            "R": R(_COXPH + "; sum(summary(survfit(f, d[1:10, ]), times = c(200, 400, 800))$surv)"),
        },
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    _after(
        "Cox, every row's survival with intervals",
        lambda fit, d: [fit.predict_survival(d.x, TIMES)["estimate"].sum()],
        None,
        "sum(summary(survfit(f, d), times = c(200, 400, 800))$surv)",
        r_rows=1_000,
    ),
    Task(
        "Cause-specific Cox",
        ours={
            "arrays": lambda d: our_fit(_causes(d)),
            "formula": lambda d: our_fit(ts.cause_specific_cox(f"Surv(time, cause) ~ {d.covariates}", d.frame)),
        },
        peers={"Rust": _rust_causes, "R": R(_MULTISTATE + _READ)},
        target=3,
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    Task(
        "Cause-specific Cox, ten incidence curves",
        ours={"arrays": After(_causes, lambda fit, d: [fit.predict_incidence(d.x[:10], TIMES)["estimate"].sum()])},
        peers={"R": R("sum(summary(survfit(f, d[1:10, ]), times = c(200, 400, 800))$pstate[, , -1])", _MULTISTATE)},
        limits={"R": 1_000},
    ),
]
