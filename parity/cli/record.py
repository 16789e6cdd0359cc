"""`tausurv record`."""

from parity.cli import shared


def record(
    plan: shared.PlanArgument = None,
    r_home: shared.RHome = None,
    r_version: shared.RVersion = None,
    time_limit: shared.TimeLimit = 600,
) -> None:
    """Store R's answers beside a plan, so that `validate --reference recorded` runs without R."""
    with shared.exit_status():
        from parity import recording
        from parity.plan import read_plan, suite
        from parity.r import toolchain
        from parity.r.live import LiveR

        plans = suite() if plan is None else [read_plan(plan)]
        with LiveR(toolchain.require(r_home, r_version), time_limit) as engine, shared.progress_bar() as progress:
            paths = [recording.record(each, engine, progress) for each in plans]
        shared.say("\n".join(f"Recorded: {path}" for path in paths))
        shared.say("A recording holds per-subject values, such as event times. Guard it as you guard the data.")
