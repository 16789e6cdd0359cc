"""`tausurv campaign`."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parity.cli import shared

if TYPE_CHECKING:
    from reports.evidence import Evidence, Finding

_MOST_KINDS = 40


def campaign(
    cases: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many analyses to draw.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="The same seed draws the same cases.")] = 1,
    method: Annotated[list[str] | None, typer.Option(help="Draw only this method. May be repeated.")] = None,
    out: shared.Out = Path("tausurv-campaign"),
    workers: Annotated[int | None, typer.Option(min=1, help="Local processes. By default one per core, to 8.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    shrink: Annotated[bool, typer.Option(help="Make each disagreement's plan and CSV as small as it can be.")] = True,
    r_home: shared.RHome = None,
    r_version: shared.RVersion = None,
    time_limit: shared.TimeLimit = 120,
) -> None:
    """Run random analyses of awkward data against live R. Run it again with the same --out to resume."""
    with shared.exit_status():
        from parity.campaign import executors
        from parity.campaign.draws import DRAWINGS
        from parity.campaign.runner import run_campaign
        from parity.campaign.trial import Job, code_sha256
        from parity.r import toolchain
        from reports.output import check_writable
        from reports.render import write_report
        from tausurv.core.options import choice

        methods = tuple(sorted({choice("--method", name, sorted(DRAWINGS)) for name in method or DRAWINGS}))
        check_writable(out)
        if scheduler:
            opened = functools.partial(executors.dask_cluster, scheduler)
        else:
            toolchain.require(r_home, r_version)
            opened = functools.partial(executors.local_processes, workers or min(os.cpu_count() or 1, 8))
        job = Job(seed, methods, code_sha256(), shrink, r_home, r_version, time_limit)
        with shared.progress_bar() as progress:
            evidence = run_campaign(job, cases, out, opened, progress)
        shared.say(f"{_summary(evidence, out)}\nReport: {write_report(evidence, out)}")
    raise typer.Exit(shared.EXIT[evidence.verdict])


def _summary(evidence: "Evidence", out: Path) -> str:
    import pandas as pd

    from reports.render import counted, digits

    found, totals = evidence.campaign, evidence.totals
    assert found
    counts = pd.DataFrame(found.counts).T
    counts.loc["all"] = counts.sum()
    methods = {case.id: case.method for case in evidence.cases}
    kinds: dict[str, list[Finding]] = {}
    for finding in found.findings:
        kinds.setdefault(f"{methods[finding.case]}: {finding.symptom}", []).append(finding)
    lines = [
        f"{len(each):,} × {kind} Smallest: {out / min(each, key=lambda finding: finding.rows).plan}"
        for kind, each in sorted(kinds.items(), key=lambda item: -len(item[1]))[:_MOST_KINDS]
    ]
    lines += [f"{c.id}: {' '.join(c.problems)}" for c in evidence.cases if c.verdict == "incomplete"][:_MOST_KINDS]
    aside = found.drawn - totals.cases
    verdict = (
        f"{evidence.verdict.upper()}: {counted(found.drawn, 'case')} against live R {evidence.reference.r_version}: "
        f"{totals.failed:,} disagreed, {totals.incomplete:,} did not run, and {aside:,} ({aside / found.drawn:.1%}) "
        f"were set aside.\n{counted(totals.values, 'value')} compared, to {digits(totals.digits)} digits at worst."
    )
    return "\n".join([*lines, counts.to_string(), verdict])
