"""`tausurv diff`."""

from pathlib import Path
from typing import Annotated

import typer

from parity.cli import shared

Side = Annotated[Path, typer.Argument(help="A run's folder or evidence.json, a recording, or a folder of recordings.")]


def diff(
    old: Side,
    new: Side,
    out: Annotated[Path, typer.Option(help="The folder that gets diff.html.")] = Path("tausurv-diff"),
    plan: Annotated[Path | None, typer.Option(help="The recordings' plan, if it is not beside them.")] = None,
) -> None:
    """Show what moved between two runs or two recordings, by how many digits, and what changed in the environment.

    Exits 1 if anything moved beyond its tolerance, and else 3 if a case did not run on one side.
    """
    with shared.exit_status():
        from parity.diff import changes
        from reports.changes import changes_page, changes_text
        from reports.output import write_files

        found = changes(old, new, plan)
        write_files(out, {"diff.html": changes_page(found).encode()})
        shared.say(f"{changes_text(found)}\nReport: {out / 'diff.html'}")
    raise typer.Exit(shared.EXIT[found.verdict])
