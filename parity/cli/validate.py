"""`tausurv validate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from parity.cli import shared
from parity.cli.shared import say

if TYPE_CHECKING:
    from reports.evidence import Dossier, Evidence

_MOST_EXPLAINED = 20


class Mode(StrEnum):
    live = "live"
    recorded = "recorded"


def validate(
    plan: shared.PlanArgument = None,
    out: shared.Out = shared.DEFAULT_OUT,
    reference: Annotated[Mode | None, typer.Option(help="Insist on live R, or on recordings.")] = None,
    install_r: Annotated[
        bool, typer.Option("--install-r", help="First install the pinned R, if it is absent.")
    ] = False,
    r_home: shared.RHome = None,
    r_version: shared.RVersion = None,
    junit: shared.JUnit = None,
    authors_code: Annotated[
        Path | None,
        typer.Option(help="Also run your own copy of Re.r, for explained variation. Or set TAUSURV_AUTHORS_CODE."),
    ] = None,
    time_limit: shared.TimeLimit = 600,
) -> None:
    """Run analyses through tausurv and through R, and report how well they agree.

    Without R, the built-in suite is checked against its recordings. `tausurv init DATA` writes a plan. The smallest is:

    \b
        [data]
        path = "trial.csv"
        [[analysis]]
        id = "km"
        method = "kaplan_meier"
        formula = "Surv(time, status) ~ arm"
    """
    with shared.exit_status():
        from parity import api, bundle
        from parity.cases import explain
        from parity.plan import read_plan
        from parity.r import toolchain
        from reports.junit import write_junit
        from reports.output import check_writable

        if junit:
            check_writable(junit.parent)
        read = None if plan is None else read_plan(plan)
        bundle.check_folder(read, out)
        if install_r:
            toolchain.install(lambda text: say(text, error=True), r_version)
        with shared.progress_bar() as progress:
            mode = None if reference is None else reference.value
            evidence = api.validate(
                read,
                reference=mode,
                r_home=r_home,
                r_version=r_version,
                authors_code=authors_code,
                time_limit=time_limit,
                progress=progress,
            )
        path = bundle.write_bundle(evidence, read, out)
        if junit:
            write_junit(evidence, junit, explain)
        say(f"{summary(evidence)}\nReport: {path}")
    raise typer.Exit(shared.EXIT[evidence.verdict])


def summary(evidence: "Evidence") -> str:
    from parity.cases import explain
    from parity.r.toolchain import HOW_TO_GET_R
    from reports.render import by_definition, counted, digits, loosened, tolerance

    totals, reference = evidence.totals, evidence.reference
    attention = [case for case in evidence.cases if case.verdict in ("fail", "incomplete")]
    lines = [explain(case) for case in attention[:_MOST_EXPLAINED]]
    lines += [f"Looser than the default: {kind}, at {tolerance(own)}." for kind, own, _ in loosened(evidence)]
    if evidence.dossier:
        lines += _dossier_lines(evidence.dossier)
    if reference.mode == "recorded":
        lines.append(f"R did not run: this is a check against its recorded answers. {HOW_TO_GET_R}")
    if defined := by_definition(evidence.cases):
        lines.append(
            f"In {counted(defined, 'case')}, the reference is chiefly a definition written in R, not a package."
        )
    tally = {"with a known difference": totals.known_differences, "failed": totals.failed, "not run": totals.incomplete}
    others = "".join(f", {count:,} {what}" for what, count in tally.items() if count)
    caught, planted = (sum(getattr(kind, key) for kind in evidence.self_test) for key in ("caught", "planted"))
    return "\n".join(
        [
            *lines,
            f"{evidence.verdict.upper()}: {counted(totals.cases, 'case')} against {reference.mode} R "
            f"{reference.r_version}: {totals.passed:,} agreed{others}.",
            f"{counted(totals.values, 'value')} compared, to {digits(totals.digits)} digits at worst. "
            f"The comparator caught {caught:,} of {planted:,} planted errors.",
        ]
    )


def _dossier_lines(dossier: "Dossier") -> list[str]:
    """What stands in the way of a pass, apart from the cases."""
    lines = [f"Differs from the installed file: {name}" for name in dossier.installation.changed[:_MOST_EXPLAINED]]
    if outside := dossier.outside:
        for row in [row for row in outside.rows if row.status != "match"][:_MOST_EXPLAINED]:
            detail = f"It has {row.printed}, and tausurv {row.ours!r}." if row.status == "differs" else row.hint
            place = ", ".join(filter(None, (row.analysis, row.quantity, row.key)))
            lines.append(f"{outside.file}: {place}: {row.status}. {detail}".strip())
        lines += [f"{outside.file}: {name}: {why}." for name, why in outside.explanations.items()]
    for each in dossier.requirements:
        if each.finding and (each.verdict in ("fail", "incomplete") or each.cases):
            lines.append(f"{each.id}: {each.verdict}. {each.finding}")
        elif not each.finding and not each.cases:
            lines.append(f"The requirement {each.id} has no case, so the run is incomplete.")
    return lines
