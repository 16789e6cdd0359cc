"""`tausurv init`."""

import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from parity.cli import shared


def init(
    data: Annotated[Path, typer.Argument(help="A CSV, XPT, sas7bdat, Dataset-JSON, Parquet or Excel file.")],
    out: Annotated[Path, typer.Option(help="The plan to write. An existing file is never replaced.")] = Path(
        "plan.toml"
    ),
    encoding: Annotated[str | None, typer.Option(help="The data's encoding, if not UTF-8, such as cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet, in a workbook that has several.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, where the file leaves it open.")] = None,
) -> None:
    """Write a first plan for a data file.

    For ADaM time-to-event data (ADTTE) it is a working efficacy plan. For any other file it is a template.
    """
    with shared.exit_status():
        from parity.starter import starter
        from tausurv import InputError

        out = out / "plan.toml" if out.is_dir() else out
        taken = InputError(f"{out} exists, and is left as it is. Move it, or name another file with --out.")
        if out.exists():
            raise taken
        reading = {"encoding": encoding, "sheet": sheet, "decimal": decimal}
        plan = starter(data, out, {key: value for key, value in reading.items() if value is not None})
        try:
            with out.open("x", encoding="utf-8") as file:
                file.write(plan.text)
        except FileExistsError:
            raise taken from None
        except OSError as error:
            with suppress(OSError):
                out.unlink()  # half a plan, from a full disk, would stand in the way of the next try
            raise InputError(f"Cannot write {out}: {error.strerror}. Name another file with --out.") from None
        shared.say(
            "\n".join([*plan.remarks, f"Wrote {out}. Read it, then run: tausurv validate {shlex.quote(str(out))}"])
        )
