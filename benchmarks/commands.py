"""Time the commands and start-up, as a user meets them: `python -m benchmarks.commands`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workload import Workload

COMMAND = [sys.executable, "-c", "from parity.cli import main; main()"]
PLAN = """
[data]
path = "data.csv"
[[analysis]]
id = "km"
method = "kaplan_meier"
formula = "Surv(time, status) ~ arm"
[[analysis]]
id = "logrank"
method = "logrank"
formula = "Surv(time, status) ~ arm"
[[analysis]]
id = "cox"
method = "cox"
formula = "Surv(time, status) ~ arm + x1 + x2"
"""
LARGE = """
import resource, numpy as np, tausurv as ts
draw = np.random.default_rng(0)
x = draw.standard_normal((10**7, 10))
surv = ts.Surv(draw.exponential(1000 * np.exp(-x[:, 0])), draw.random(10**7) < 0.67)
ts.{call}.table
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def timed(command: list[str], rounds: int = 1) -> tuple[float, str]:
    """The fastest run's seconds, and its output."""
    runs = []
    for _ in range(rounds):
        began = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        runs.append((time.perf_counter() - began, output))
    return min(runs)


def show(what: str, figure: str, target: str = "") -> None:
    print(f"| {what} | {figure} | {target} |", flush=True)


def main(folder: Path) -> None:
    print("| What | Measured | Target |\n|---|--:|--:|")
    base, ours = (
        timed([sys.executable, "-c", f"import numpy, pandas{more}"], 7)[0] for more in ("", ", tausurv; tausurv.cox")
    )
    show("`import tausurv`, up to `cox`, beyond NumPy and pandas", f"{ours - base:.2f} s", "0.1 s")
    show("`tausurv --help`", f"{timed([*COMMAND, '--help'], 7)[0]:.2f} s", "0.3 s")

    out = ["--out", str(folder / "out")]
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    for what, mode, target in [
        ("first run", "recorded", ""),
        ("recorded", "recorded", "20 s"),
        ("live", "live", "60 s"),
    ]:
        show(
            f"The built-in suite, {what}",
            f"{timed([*COMMAND, 'validate', '--reference', mode, *out])[0]:.0f} s",
            target,
        )
    for name in ("report", "verify"):
        show(f"`tausurv {name}` on the suite's bundle", f"{timed([*COMMAND, name, out[1]])[0]:.1f} s")

    Workload(10**6, tied=True).frame[["time", "status", "arm", "x1", "x2"]].to_csv(folder / "data.csv", index=False)
    (folder / "plan.toml").write_text(PLAN)
    seconds, _ = timed([*COMMAND, "validate", str(folder / "plan.toml"), *out])
    in_r = sum(
        case["reference"]["seconds"] for case in json.loads((folder / "out" / "evidence.json").read_bytes())["cases"]
    )
    show("A plan on 1,000,000 rows, outside R", f"{seconds - in_r:.0f} s", f"R's {in_r:.0f} s")
    show("Its report", f"{(folder / 'out' / 'report.html').stat().st_size / 1e6:.1f} MB", "10 MB")

    for call in ("kaplan_meier(surv)", "cox(surv, x)", "concordance(surv, risk=x[:, 0])"):
        seconds, peak = timed([sys.executable, "-c", LARGE.format(call=call)])
        show(f"`{call}` on 10,000,000 × 10, with making the data", f"{seconds:.0f} s, {float(peak):.1f} GB", "4 GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
