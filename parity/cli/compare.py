"""`tausurv compare`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parity.cli import shared

if TYPE_CHECKING:
    from reports.evidence import Evidence


class Mode(StrEnum):
    live = "live"
    none = "none"


def compare(
    plan: Annotated[Path, typer.Argument(help="A plan file, as for validate.")],
    out: shared.Out = Path("tausurv-comparison"),
    reference: Annotated[Mode | None, typer.Option(help="Insist on live R, or do without it.")] = None,
    r_home: shared.RHome = None,
    r_version: shared.RVersion = None,
    time_limit: shared.TimeLimit = 600,
) -> None:
    """Set models, estimands and implementations side by side: which method, and does the choice matter?

    It needs no R. Where there is one, it checks the results, and the exit status is that of validate. An optional
    table of the plan says how to compare:

    \b
        [compare]
        folds = 5            # or holdout = 0.25
        seed = 1
        treatment = "arm"
        times = [365]
    """
    with shared.exit_status():
        from parity.comparison import api

        with shared.progress_bar() as progress:
            evidence = api.compare(
                plan,
                out=out,
                reference=None if reference is None else reference.value,
                r_home=r_home,
                r_version=r_version,
                time_limit=time_limit,
                progress=progress,
            )
        shared.say(f"{summary(evidence)}\nReport: {out / 'report.html'}")
    raise typer.Exit(0 if evidence.reference.mode == "none" else shared.EXIT[evidence.verdict])


def summary(evidence: "Evidence") -> str:
    from parity.cli import validate
    from reports import findings

    assert evidence.comparison is not None
    lines = []
    for study in evidence.comparison.studies:
        lines += [findings.heading(study), *(f"  {topic}: {text}" for topic, text in findings.of_study(study))]
    lines += [f"Implementations: {findings.of_implementations(evidence.comparison)}"]
    lines += [f"{name} gave no result: {reason}" for name, reason in evidence.comparison.failures.items()]
    checked = evidence.reference.mode != "none"
    return "\n".join([*lines, validate.summary(evidence) if checked else "R did not run, so nothing was checked."])
