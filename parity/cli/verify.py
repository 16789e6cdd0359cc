"""`tausurv verify`."""

from pathlib import Path
from typing import Annotated

import typer

from parity.cli import shared
from parity.cli.shared import say

_MOST_SHOWN = 50


def verify(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A folder that validate wrote.")] = shared.DEFAULT_OUT,
) -> None:
    """Find any changed, missing or added file in a bundle, and derive its verdicts again.

    Exits with 1 if anything is off. An intact bundle exits as its run did, so 0 means intact and passed.
    """
    with shared.exit_status():
        from parity.verify import verify as check
        from reports.render import counted

        found = check(folder)
    for problem in found.problems[:_MOST_SHOWN]:
        say(problem)
    if found.problems or found.evidence is None:
        say(f"NOT VERIFIED: {counted(len(found.problems), 'problem')} in {folder}.")
        raise typer.Exit(shared.EXIT["fail"])
    verdict = found.evidence.verdict
    say(f"Intact: {counted(len(found.hashes), 'file')} match the manifest, and every verdict follows from the results.")
    if not found.rendered:
        say("Another version of tausurv wrote the report, so it was not rendered again for comparison.")
    say(f"The run's verdict is {verdict.upper()}. SHA-256 of the evidence: {found.hashes['evidence.json']}")
    say("Hashes show integrity, not authorship. Compare this one with the hash on the signed page.")
    raise typer.Exit(shared.EXIT[verdict])
