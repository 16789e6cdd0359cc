"""The `tausurv` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import signal
import sys

import typer

from parity.cli import campaign, compare, diff, init, r, record, report, validate, verify

app = typer.Typer(
    help="Survival analysis that proves, on your own data, that it agrees with R.\n\n"
    "Exit status: 0 agreement, 1 disagreement, 2 bad input or usage, 3 incomplete.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    init.init,
    validate.validate,
    verify.verify,
    report.report,
    compare.compare,
    record.record,
    diff.diff,
    campaign.campaign,
):
    app.command()(_command)
app.add_typer(r.app, name="r")


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that R and temporary files go too
    app(prog_name="tausurv")
