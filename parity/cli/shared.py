"""What the commands share: options, progress, and the mapping of errors to exit statuses."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

EXIT = {"pass": 0, "fail": 1, "bad input": 2, "incomplete": 3}
DEFAULT_OUT = Path("tausurv-report")

PlanArgument = Annotated[
    Path | None, typer.Argument(metavar="[PLAN]", help="A plan file. Without one: the built-in suite.")
]
Out = Annotated[Path, typer.Option(help="The folder that gets report.html and evidence.json.")]
RHome = Annotated[Path | None, typer.Option(help="Use this R (what `R RHOME` prints) instead of the pinned one.")]
RVersion = Annotated[str | None, typer.Option(help="Use this pinned R: 4.5 (the default) or 4.3.")]
JUnit = Annotated[Path | None, typer.Option(help="Also write the verdicts to this file, as JUnit XML.")]
TimeLimit = Annotated[float, typer.Option(min=0.001, help="The seconds that R may take for one analysis.")]


def say(text: str, *, error: bool = False) -> None:
    from tausurv.core.text import printable

    typer.echo(printable(text), err=error)


@contextmanager
def exit_status() -> Iterator[None]:
    """One message and no traceback for bad input or a missing reference. A crash must not look like a verdict."""
    from parity.errors import ReferenceUnavailableError
    from tausurv import InputError

    try:
        yield
    except typer.Exit:
        raise
    except InputError as error:
        say(f"Error: {error}", error=True)
        raise typer.Exit(EXIT["bad input"]) from None
    except ReferenceUnavailableError as error:
        say(f"Incomplete: {error}", error=True)
        raise typer.Exit(EXIT["incomplete"]) from None
    except Exception:
        say(f"{traceback.format_exc()}Incomplete: this is a fault in tausurv.", error=True)
        raise typer.Exit(EXIT["incomplete"]) from None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda stage, done, total: bar.update(task, description=f"Running {stage}", completed=done, total=total)
