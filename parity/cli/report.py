"""`tausurv report`."""

from pathlib import Path
from typing import Annotated

import typer

from parity.cli import shared


def report(
    evidence: Annotated[Path, typer.Argument(help="An evidence.json, or its folder.")],
    out: Annotated[Path | None, typer.Option(help="The folder for report.html. By default, the evidence's.")] = None,
) -> None:
    """Render a report again from its evidence. Nothing is computed."""
    with shared.exit_status():
        from reports.evidence import evidence_bytes
        from reports.output import write_files
        from reports.render import page_of

        folder = out or (evidence if evidence.is_dir() else evidence.parent)
        page = page_of(evidence_bytes(evidence), str(evidence))
        write_files(folder, {"report.html": page})
        shared.say(f"Report: {folder / 'report.html'}")
