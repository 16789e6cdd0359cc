"""`tausurv record`."""

from pathlib import Path
from typing import Annotated

import typer

from parity.cli import shared


def record(
    plan: shared.PlanArgument = None,
    out: Annotated[Path | None, typer.Option(help="Another folder than the plan's, as for `tausurv diff`.")] = None,
    r_home: shared.RHome = None,
    r_version: shared.RVersion = None,
    time_limit: shared.TimeLimit = 600,
) -> None:
    """Store R's answers beside a plan, so that `validate --reference recorded` runs without R."""
    with shared.exit_status():
        from parity import recording
        from parity.errors import ReferenceUnavailableError
        from parity.plan import read_plan, suite
        from parity.r import toolchain
        from parity.r.live import LiveR

        plans, done, problems = suite() if plan is None else [read_plan(plan)], [], []
        with LiveR(toolchain.require(r_home, r_version), time_limit) as engine, shared.progress_bar() as progress:
            engine.describe()
            for each in plans:
                try:
                    done.append(f"Recorded: {recording.record(each, engine, progress, out)}")
                except ReferenceUnavailableError as error:
                    problems.append(str(error))
        shared.say("\n".join([*done, recording.CAUTION]))
        if problems:
            raise ReferenceUnavailableError("\n".join(problems))
