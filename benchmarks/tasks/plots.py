"""Figures, each drawn and saved as a PNG."""

import io
from collections.abc import Callable
from typing import Any

from benchmarks.answers import BY_GROUP, CAUSES_BY_GROUP, ONLY_SMALL, R_COX, cox, ts, weibull
from benchmarks.task import GROUPS, After, Late, R, Task, Work
from benchmarks.tasks.curves import group_curves
from benchmarks.workload import Workload

figures = Late("matplotlib.figure")
_R_CURVES = f"f <- survfit({BY_GROUP}, d)"
_R_STATES = "f <- survfit(Surv(time, factor(cause)) ~ group, d)"


def _drawing(
    name: str, prepare: Work, draw: Callable[..., object] | None = None, in_r: R | None = None, **settings: Any
) -> Task:
    """A picture has no numbers to compare, so each side answers with whether it wrote one."""

    def drawn(result: Any, d: Workload) -> list[bool]:
        figure, file = figures.Figure(), io.BytesIO()
        draw(result, figure.subplots()) if draw else result.plot(figure.subplots())
        figure.savefig(file, format="png")
        return [file.tell() > 0]

    saved = 'png(path <- tempfile(), 640, 480, type = "cairo"); %s; dev.off(); file.size(path) > 0'
    peers = {"R": R(saved % in_r.work, in_r.prepare)} if in_r else {}
    return Task(f"Drawing {name}", {"fit": After(prepare, drawn)}, peers, **settings)


def _of(estimator: str, formula: str = BY_GROUP, **options: Any) -> Work:
    return lambda d: getattr(ts, estimator)(formula.format(covariates=d.covariates), d.frame, **options)


_MODEL = "Surv(time, status) ~ {covariates}"
_incidence, _states = _of("aalen_johansen", CAUSES_BY_GROUP), _of("multistate", CAUSES_BY_GROUP)

TASKS = [
    _drawing(
        "survival curves",
        group_curves,
        in_r=R("plot(f, conf.int = TRUE, mark.time = TRUE)", _R_CURVES),
        shapes=({"n_groups": 20}, *GROUPS),
        too_slow={"R": GROUPS},
    ),
    _drawing("curves with numbers at risk", group_curves, lambda fit, ax: fit.plot(ax, at_risk=True)),
    _drawing(
        "log-log curves",
        group_curves,
        lambda fit, ax: fit.plot(ax, kind="log-log"),
        R('plot(f, fun = "cloglog", conf.int = TRUE)', _R_CURVES),
        shapes=GROUPS,
        too_slow={"R": GROUPS},
    ),
    _drawing(
        "a curve under a fitted one",
        lambda d: (group_curves(d), weibull(d), d.frame[:2]),
        lambda made, ax: made[0].plot(ax, overlay=made[1], newdata=made[2]),
    ),
    _drawing(
        "mean cumulative counts",
        _of("mean_cumulative", id="id"),
        in_r=R("plot(f, cumhaz = TRUE, conf.int = TRUE)", _R_CURVES),
    ),
    _drawing("restricted means", lambda d: ts.rmst(BY_GROUP, d.frame, tau=d.horizon), shapes=GROUPS),
    _drawing("smoothed hazards", _of("hazard"), shapes=GROUPS),
    _drawing("event rates", _of("event_rate", breaks=[200, 400, 800]), shapes=GROUPS),
    _drawing(
        "incidence curves", _incidence, in_r=R("plot(f, conf.int = TRUE)", _R_STATES), limits=ONLY_SMALL, shapes=GROUPS
    ),
    _drawing("stacked incidence", _incidence, lambda fit, ax: fit.plot(ax, stacked=True)),
    _drawing(
        "multi-state curves",
        _states,
        in_r=R("plot(f, conf.int = TRUE, noplot = NULL)", _R_STATES),
        limits=ONLY_SMALL,
        shapes=GROUPS,
    ),
    _drawing("a forest plot", cox, shapes=({"p": 100},)),
    _drawing(
        "Schoenfeld residuals",
        lambda d: cox(d).ph_test(),
        lambda test, ax: test.plot(ax, term="x1"),
        R("plot(z[1])", R_COX + "; z <- cox.zph(f)"),
    ),
    _drawing(
        "additive effects",
        _of("aalen_additive", _MODEL),
        in_r=R("par(mfrow = c(3, 4), mar = c(2, 2, 1, 1)); plot(f)", f"f <- aareg({_MODEL}, d)"),
        limits=ONLY_SMALL,
    ),
    _drawing("Brier scores", lambda d: ts.brier(cox(d))),
    _drawing("R_E over time", lambda d: ts.explained_variation(cox(d))),
    _drawing("standardized curves", _of("standardize", _MODEL + " + arm", treatment="arm", n_boot=0)),
    _drawing("censoring", _of("censoring_diagnostic", _MODEL)),
    _drawing("Peterson's bounds", _of("peterson_bounds"), shapes=GROUPS),
    _drawing("a sensitivity envelope", _of("sensitivity_envelope", tau=800)),
    _drawing("a swimmer plot", lambda d: d.frame, lambda rows, ax: ts.plots.swimmer(BY_GROUP, rows, id="id", ax=ax)),
]
