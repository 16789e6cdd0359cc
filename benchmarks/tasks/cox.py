"""Cox models: fits, tests, residuals and predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.answers import ONLY_SMALL, R_COX, R_TIMES, TIMES, cox, our_fit, read, shown, squares, sums, ts
from benchmarks.task import COVARIATES, STRATA, TEXT, After, Late, R, Task
from benchmarks.workload import Workload

rust = Late("survival.regression")

SHAPES = (*COVARIATES, *STRATA, *TEXT)
_WIDE = ({"p": 100}, *STRATA)
_READ = "; c(coef(f), sqrt(diag(f$var)))"
_MULTISTATE = "f <- coxph(Surv(time, factor(cause)) ~ {covariates}, d, id = seq_len(nrow(d)), robust = FALSE)"


def rust_fit(fit: Any) -> list[Any]:
    return [fit.coefficients, np.sqrt(np.diag(fit.var))]


def _bare(d: Workload, **options: Any) -> list[Any]:
    """Rust's fastest call, which leaves out the residuals and the concordance."""
    return rust_fit(rust.coxph_fit_raw(d.time, d.status, d.x, strata=d.strata, resid=False, **options))


def _theirs(d: Workload) -> Any:
    return rust.coxph_fit(d.time, d.status, d.x, strata=d.strata)


def _fit(
    name: str,
    rust_side: Callable[[Workload], Any],
    r_options: str = "",
    *,
    delayed: bool = False,
    main: bool = True,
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
        shapes=SHAPES * main,
        main=main,
    )


def _after(name: str, ours: Any, theirs: Any, in_r: str, **settings: Any) -> Task:
    """Work on a fit."""
    peers = {"Rust": After(_theirs, theirs)} if theirs else {}
    settings = {"limits": ONLY_SMALL if theirs else {}} | settings
    return Task(f"Cox, {name}", {"fit": After(cox, ours)}, peers | {"R": R(in_r, R_COX)}, agree=1e-3, **settings)


def _with_fit(name: str, ours: Any, theirs: Any, in_r: str, **settings: Any) -> Task:
    """Where a peer's fit has already done the work, as for martingale residuals, both sides include the fit."""
    peers = {"Rust": theirs, "R": R(f"f <- coxph(Surv(time, status) ~ {{covariates}}, d, model = TRUE); {in_r}")}
    ours_after = {"formula": lambda d: ours(cox(d), d)}
    return Task(f"Cox, fit and {name}", ours_after, peers, limits=ONLY_SMALL, **{"agree": 1e-3} | settings)


def _residuals(kind: str, theirs: Callable[[Any], Any], in_r: str = "", **settings: Any) -> Task:
    return _after(
        f"{kind.replace('_', ' ').replace('schoenfeld', 'Schoenfeld')} residuals",
        lambda fit, d: squares(fit.residuals(kind)),
        lambda fit, d: squares(theirs(fit)),
        f'colSums(residuals(f, "{in_r or kind}")^2)',
        **settings,
    )


def _rust_martingale(d: Workload) -> Any:
    return np.asarray(rust.coxph_fit_raw(d.time, d.status, d.x, strata=d.strata).residuals)


def _rust_deviance(d: Workload) -> list[Any]:
    left = _rust_martingale(d)
    return squares(np.sqrt(-2 * (left + np.log(np.where(d.status, 1 - left, 1)))))


def _rust_nested(fit: Any, d: Workload) -> list[Any]:
    fits = [rust.coxph_fit_raw(d.time, d.status, d.x[:, :k].copy(), resid=False) for k in range(1, d.p)]
    return [[each.loglik[1] for each in (*fits, fit)]]


def _rust_curves(d: Workload) -> list[Any]:
    curve = _theirs(d).survfit(d.x[:10], censor=False)[0]
    return [np.sum(np.array(curve.surv)[np.searchsorted(curve.time, TIMES, "right") - 1])]


def _every_row(name: str, method: str, kind: str, **settings: Any) -> Task:
    """The peers predict at each row's own time, so they are asked once for each time."""

    def theirs(fit: Any, d: Workload) -> list[Any]:
        found = [fit.predict(kind, d.x, d.strata, new_time=np.full(d.n, time), se_fit=True) for time in TIMES]
        return [sum(np.sum(each.fit) for each in found), sum(np.sum(each.se_fit) for each in found)]

    in_r = f'function(t) sapply(predict(f, replace(d, "time", t), "{kind}", se.fit = TRUE), sum)'
    return _after(
        f"every row's {name} with intervals",
        lambda fit, d: sums(getattr(fit, method)(d.frame, TIMES)),
        theirs,
        f"rowSums(sapply({R_TIMES}, {in_r}))",
        **settings,
    )


def _causes(d: Workload) -> Any:
    return ts.cause_specific_cox(f"Surv(time, cause) ~ {d.covariates}", d.frame)


def _rust_causes(d: Workload) -> list[Any]:
    options = {"strata": d.strata, "method": "breslow", "resid": False}
    fits = [rust.coxph_fit_raw(d.time, (d.cause == k) * 1, d.x, **options) for k in (1, 2)]
    return [np.concatenate(part) for part in zip(*map(rust_fit, fits), strict=True)]


def _summary(fit: Any, *names: str) -> list[Any]:
    shown(fit, "vcov", "aic", "converged", "loglik_null", "term_tests", *names)
    return read(fit.table, "hazard_ratio_lower")


_R_SUMMARY = "s <- summary(f); capture.output(print(s)); s$conf.int[, 3]"

TASKS = [
    _fit("Cox, Efron", _bare),
    _fit("Cox, Breslow", lambda d: _bare(d, method="breslow"), ', ties = "breslow"', main=False, ties="breslow"),
    _fit("Cox, (start, stop]", lambda d: _bare(d, entry=d.start), delayed=True),
    _fit(
        "Cox, robust variance",
        lambda d: rust_fit(rust.coxph_fit(d.time, d.status, d.x, strata=d.strata, cluster=d.cluster)),
        ", cluster = cluster",
        cluster="cluster",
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
    Task(
        "Cox, exact ties in matched sets of ten",
        ours={
            "arrays": lambda d: our_fit(ts.cox(ts.Surv(np.ones(d.n), d.status), d.x, ties="exact", strata=d.matched))
        },
        peers={
            "R": R('f <- coxph(Surv(0 * time + 1, status) ~ {covariates} + strata(matched), d, ties = "exact")' + _READ)
        },
    ),
    _after("summary", lambda fit, d: _summary(fit, "tests", "means"), None, _R_SUMMARY),
    _after(
        "proportional-hazards test",
        lambda fit, d: read(fit.ph_test().table, "statistic"),
        None,
        'cox.zph(f)$table[, "chisq"]',
        limits={"R": 10**6},
        target=5,
        shapes=SHAPES,
        too_slow={"R": _WIDE},
        main=True,
    ),
    _after(
        "proportional-hazards test and residuals",
        lambda fit, d: squares(fit.ph_test().residuals["residual"].to_numpy().reshape(d.p, -1).T),
        lambda fit, d: squares(rust.cox_zph(fit).y),
        "colSums(cox.zph(f)$y^2)",
    ),
    _after("sequential tests", lambda fit, d: [fit.anova()["loglik"]], _rust_nested, "anova(f)$loglik[-1]"),
    _with_fit(
        "martingale residuals",
        lambda fit, d: squares(fit.residuals()),
        lambda d: squares(_rust_martingale(d)),
        "sum(residuals(f)^2)",
    ),
    _with_fit(
        "deviance residuals",
        lambda fit, d: squares(fit.residuals("deviance")),
        _rust_deviance,
        'sum(residuals(f, "deviance")^2)',
    ),
    _residuals("score", lambda fit: fit.score_residuals()),
    _residuals("dfbeta", lambda fit: fit.dfbeta(), shapes=_WIDE),
    _residuals("schoenfeld", lambda fit: fit.schoenfeld_residuals().residuals, shapes=_WIDE),
    _residuals("scaled_schoenfeld", lambda fit: fit.scaled_schoenfeld_residuals().residuals, "scaledsch"),
    _after(
        "linear predictor",
        lambda fit, d: squares(fit.predict_linear(d.frame)[["estimate", "std_err"]]),
        lambda fit, d: [*squares((found := fit.predict("lp", d.x, d.strata, se_fit=True)).fit), *squares(found.se_fit)],
        "sapply(predict(f, d, se.fit = TRUE), function(x) sum(x^2))",
        shapes=(*_WIDE, *TEXT),
    ),
    _with_fit(
        "baseline hazard",
        lambda fit, d: [fit.baseline_hazard()["estimate"].median()],
        lambda d: [np.median(_theirs(d).basehaz().hazard)],
        "median(basehaz(f)$hazard)",
        agree=1e-2,
        shapes=STRATA,
    ),
    _with_fit(
        "ten survival curves",
        lambda fit, d: sums(fit.predict_survival(d.frame[:10], TIMES), "estimate"),
        _rust_curves,
        f"sum(summary(survfit(f, d[1:10, ]), times = {R_TIMES})$surv)",
    ),
    _every_row("survival", "predict_survival", "survival", shapes=_WIDE),
    _every_row("cumulative hazard", "predict_cumulative_hazard", "expected"),
    Task(
        "Cause-specific Cox",
        ours={
            "arrays": lambda d: our_fit(ts.cause_specific_cox(ts.Surv(d.time, d.cause), d.x, strata=d.strata)),
            "formula": lambda d: our_fit(_causes(d)),
        },
        peers={"Rust": _rust_causes, "R": R(_MULTISTATE + _READ)},
        target=3,
        agree=1e-3,
        limits=ONLY_SMALL,
        shapes=SHAPES,
    ),
    Task(
        "Cause-specific Cox, summary",
        ours={"fit": After(_causes, lambda fit, d: [*_summary(fit, "n_events"), fit.model(1).coef.iloc[0]])},
        peers={"R": R(f"c({{{_R_SUMMARY}}}, coef(f)[1])", _MULTISTATE)},
        agree=1e-3,
        limits=ONLY_SMALL,
    ),
    Task(
        "Cause-specific Cox, ten incidence curves",
        ours={"fit": After(_causes, lambda fit, d: sums(fit.predict_incidence(d.frame[:10], TIMES), "estimate"))},
        peers={"R": R(f"sum(summary(survfit(f, d[1:10, ]), times = {R_TIMES})$pstate[, , -1])", _MULTISTATE)},
        limits=ONLY_SMALL,
        shapes=STRATA,
    ),
]
