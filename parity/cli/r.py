"""`tausurv r install` and `tausurv r status`."""

import typer

from parity.cli import shared

app = typer.Typer(help="The R toolchain.", no_args_is_help=True)


@app.command()
def install(r_version: shared.RVersion = None) -> None:
    """Install the pinned R into your cache folder (or TAUSURV_CACHE). It needs no root, and changes nothing else."""
    with shared.exit_status():
        from parity.r import toolchain

        toolchain.install(lambda text: shared.say(text, error=True), r_version)
    status(r_version=r_version or next(iter(toolchain.PINS)))


@app.command()
def status(r_home: shared.RHome = None, r_version: shared.RVersion = None) -> None:
    """Start the R that would be used, and show its versions. Exits 3 if there is none."""
    with shared.exit_status():
        from parity.r import toolchain
        from parity.r.live import LiveR

        with LiveR(toolchain.require(r_home, r_version)) as engine:
            reference = engine.describe()
        shared.say(f"R {reference.r_version} ({'pinned' if reference.pinned else 'site'}) at {engine.toolchain.r_home}")
        shared.say(", ".join(f"{name} {version}" for name, version in reference.packages.items()))
