"""What surrounds the estimators: reading files, drawing, and the harness's own work on a user's plan."""

import io
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.task import After, Late, R, Task
from benchmarks.workload import Workload

ts, api, method = Late("tausurv"), Late("parity.api"), Late("parity.method")
cases, render, run = Late("parity.cases"), Late("reports.render"), Late("parity.run")
COLUMNS = ["time", "status", "arm", "x1", "x2", "x3"]
_FOLDER = tempfile.TemporaryDirectory()


def saved(d: Workload, suffix: str) -> Path:
    path, frame = Path(_FOLDER.name) / f"data{suffix}", d.frame[COLUMNS]
    if suffix == ".xpt":
        Late("pyreadstat").write_xport(frame, str(path))
    elif suffix == ".parquet":
        frame.to_parquet(path)
    else:
        frame.to_csv(path, index=False)
    return path


def reading(suffix: str) -> After:
    return After(lambda d: saved(d, suffix), lambda path, d: [ts.read_data(path)["time"].sum()])


def drawn(fit: Any, d: Workload) -> list[int]:
    figure = Late("matplotlib.figure").Figure()
    fit.plot(figure.subplots())
    figure.savefig(io.BytesIO(), format="png")
    return [fit.n]


def answered(d: Workload) -> tuple[Any, Any]:
    analysis = api.analysis_of("kaplan_meier", "Surv(time, status) ~ arm", d.frame, {})
    return analysis, method.method_named("kaplan_meier").run(analysis)


def reported(prepared: tuple[Any, Any], d: Workload) -> list[int]:
    """Our answer stands on both sides, which costs the comparator the same as R's would."""
    analysis, output = prepared
    reference = Late("reports.evidence").Reference(
        mode="live", r_version="", packages={}, platform="", blas="", pinned=True, helpers=""
    )
    return [len(render.render(run.conclude("", [cases.judge(analysis, output, output)], reference, [], [])))]


TASKS = [
    Task(
        "Reading a CSV file",
        ours={"file": reading(".csv")},
        peers={
            "R": R(
                prepare='path <- tempfile(); write.csv(d[c("time", "status", "arm", "x1", "x2", "x3")], path)',
                work="sum(read.csv(path)$time)",
            )
        },
        limits={"R": 100_000},
    ),
    Task("Reading a SAS transport file", ours={"file": reading(".xpt")}, peers={}),
    Task("Reading a Parquet file", ours={"file": reading(".parquet")}, peers={}),
    Task(
        "Drawing two curves as a PNG",
        ours={"formula": After(lambda d: ts.kaplan_meier("Surv(time, status) ~ arm", d.frame), drawn)},
        peers={
            "R": R(
                prepare="fit <- survfit(Surv(time, status) ~ arm, d)",
                work='png(tempfile(), type = "cairo"); plot(fit, conf.int = T, mark.time = T); dev.off(); sum(fit$n)',
            )
        },
        limits={"R": 100_000},
    ),
    Task("Comparing two curves and rendering the report", ours={"plan": After(answered, reported)}, peers={}),
]
