"""Time start-up, the commands and the harness's Python calls, each in a new process, and print a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.sides import ROOT
from benchmarks.tables import short
from benchmarks.workload import Workload

_AS_INSTALLED = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": ""}
"""An installed package has its bytecode, so a clone must be free to keep its own."""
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
_CALLING = """
import time, parity, tausurv as ts
data = ts.read_data("data.csv")
question = "cox", "Surv(time, status) ~ arm + x1 + x2", data
parity.check(*question[:2], data[:500])  # starts R, and loads the kernels
coefficients, began = ts.cox(*question[1:]).coef, time.perf_counter()
{call}
print(time.perf_counter() - began)
"""
CALLS = (
    "parity.check(*question)",
    "parity.assert_agrees(*question)",
    "parity.r_answer(*question)",
    'parity.assert_matches(coefficients, "coefficients.estimate", *question)',
    'parity.validate("plan.toml")',
    'parity.register_engine("none", lambda task: None); parity.compare("plan.toml", reference="none")',
)
_LARGE = """
import resource, time, numpy as np, tausurv as ts
draw = np.random.default_rng(0)
x = draw.standard_normal((10**7, 10))
surv = ts.Surv(draw.exponential(1000 * np.exp(-x[:, 0])), draw.random(10**7) < 0.67)
began = time.perf_counter()
ts.{call}.table
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    limit: float | None = None
    unit: str = "s"

    def __str__(self) -> str:
        value = short(self.value, missed=self.limit is not None and self.value > self.limit)
        return f"| {self.what} | {value} {self.unit} | {f'{short(self.limit)} {self.unit}' if self.limit else ''} |"


class Shell:
    """Runs things in one folder. Anything but success is an error, so that a failure is never taken for a fast run."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def python(self, code: str, *arguments: str, rounds: int = 1, **environment: str) -> tuple[float, str]:
        """The fastest run's seconds, and its output."""
        runs, command = [], [sys.executable, "-c", code, *arguments]
        for _ in range(rounds):
            began, variables = time.perf_counter(), os.environ | _AS_INSTALLED | environment
            done = subprocess.run(command, check=True, capture_output=True, text=True, cwd=self.folder, env=variables)
            runs.append((time.perf_counter() - began, done.stdout))
        return min(runs)

    def tausurv(self, line: str, rounds: int = 1, **environment: str) -> float:
        return self.python("from parity.cli import main; main()", *line.split(), rounds=rounds, **environment)[0]

    def write_study(self, rows: int) -> None:
        frame = Workload(rows, tied=True).frame[["time", "status", "arm", "x1", "x2"]]
        frame.to_csv(self.folder / "data.csv", index=False)
        (self.folder / "plan.toml").write_text(PLAN)

    def seconds_in_r(self, run: str) -> float:
        cases = json.loads((self.folder / run / "evidence.json").read_bytes())["cases"]
        return sum(case["reference"]["seconds"] for case in cases)

    def megabytes(self, name: str) -> float:
        return (self.folder / name).stat().st_size / 1e6


def startup(shell: Shell) -> Iterator[Figure]:
    code = "import numpy, pandas, time; began = time.perf_counter(); {}; print(time.perf_counter() - began)"
    seconds = min(float(shell.python(code.format("import tausurv; tausurv.cox"))[1]) for _ in range(5))
    yield Figure("`import tausurv`, up to `cox`, beyond NumPy and pandas", seconds, 0.1)
    yield Figure("`tausurv --help`", shell.tausurv("--help", 5), 0.3)
    yield Figure("`tausurv r install`, where R is installed", shell.tausurv("r install", 2))
    yield Figure("`tausurv r status`", shell.tausurv("r status", 2))


def compiling(shell: Shell) -> Iterator[Figure]:
    seconds = shell.tausurv("validate --reference recorded", NUMBA_CACHE_DIR=str(shell.folder / "kernels"))
    yield Figure("The built-in suite, recorded, on a first run, which compiles every kernel", seconds)


def suite(shell: Shell) -> Iterator[Figure]:
    yield Figure("The built-in suite, recorded", shell.tausurv("validate --reference recorded --out recorded", 2), 20)
    yield Figure("The built-in suite, live", shell.tausurv("validate --reference live --out live"), 60)
    yield Figure("`tausurv report` on its evidence", shell.tausurv("report live"))
    yield Figure("`tausurv verify` on its bundle", shell.tausurv("verify live"))
    yield Figure("`tausurv diff` of two such runs", shell.tausurv("diff live live"))


def recordings(shell: Shell) -> Iterator[Figure]:
    yield Figure("`tausurv record` of the built-in suite", shell.tausurv("record --out recordings"))
    yield Figure("`tausurv diff` of its recordings", shell.tausurv("diff recordings recordings"))


def campaign(shell: Shell) -> Iterator[Figure]:
    yield Figure("`tausurv campaign` of 200 cases, on one worker", shell.tausurv("campaign --cases 200 --workers 1"))


def plan(shell: Shell) -> Iterator[Figure]:
    """The limit is the time that R takes for the plan. A comparison has none, since it fits many more models."""
    shell.write_study(10**6)
    seconds, in_r = shell.tausurv("validate plan.toml --out run"), shell.seconds_in_r("run")
    yield Figure("A plan of three analyses on 10⁶ rows: `tausurv validate`, outside R", seconds - in_r, in_r)
    yield Figure("Its report", shell.megabytes("run/report.html"), 10, "MB")
    yield Figure("`tausurv init` on its data", shell.tausurv("init data.csv --out first.toml"), in_r)
    yield Figure("`tausurv record` of it, outside R", shell.tausurv("record plan.toml") - in_r, in_r)
    yield Figure("Its recording", shell.megabytes(recording := "plan.recording.json.gz"), unit="MB")
    yield Figure("`tausurv validate` against that", shell.tausurv("validate plan.toml --reference recorded"), in_r)
    yield Figure("`tausurv diff` of two such recordings", shell.tausurv(f"diff {recording} {recording}"), in_r)
    yield Figure("`tausurv compare` of the plan, without R", shell.tausurv("compare plan.toml --reference none"))


def calls(shell: Shell) -> Iterator[Figure]:
    shell.write_study(10**4)
    for call in CALLS:
        name = call.rpartition("parity.")[2].partition("(")[0]
        what = f"`parity.{name}` of {'that plan' if 'plan' in call else 'a Cox fit'} on 10⁴ rows"
        yield Figure(what, float(shell.python(_CALLING.format(call=call))[1]))


def large(shell: Shell) -> Iterator[Figure]:
    for call in ("kaplan_meier(surv)", "cox(surv, x)", "concordance(surv, risk=x[:, 0])"):
        seconds, peak = map(float, shell.python(_LARGE.format(call=call))[1].split())
        yield Figure(f"`{call}` on 10⁷ × 10, in {short(seconds)} s: peak memory, data included", peak, 4, "GB")


PARTS: dict[str, Callable[[Shell], Iterator[Figure]]] = {
    part.__name__: part for part in (startup, compiling, suite, recordings, campaign, plan, calls, large)
}


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.commands", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parts, status = parser.parse_args().parts, 0
    print("| What | Measured | Target |\n|---|--:|--:|")
    for name in parts:
        with tempfile.TemporaryDirectory() as folder:
            try:
                for figure in PARTS[name](Shell(Path(folder))):
                    print(figure, flush=True)
            except subprocess.CalledProcessError as error:
                print(f"| The rest of {name} | failed, with exit status {error.returncode} | |", flush=True)
                print(*error.cmd[3:], error.stdout[-2000:], error.stderr[-2000:], sep="\n", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
