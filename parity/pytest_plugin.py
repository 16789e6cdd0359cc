"""The pytest plugin: the `r_reference` fixture, and plan files as tests.

Every pytest run in the environment loads this module, so it imports nothing heavy until a test needs it.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from parity.testing import RReference
    from reports.evidence import Evidence


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tausurv").addoption(
        "--r-reference",
        choices=("live", "recorded", "record"),
        help="Ask live R, replay recordings, or ask live R and record. By default a test replays its recording if it "
        "has one, and else asks live R.",
    )
    parser.addini("tausurv_plans", "Patterns of tausurv plan files to run as tests.", type="args")


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if config.getoption("r_reference") == "record":
        from parity.recording import CAUTION

        terminalreporter.write_line(CAUTION)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> PlanFile | None:
    if file_path.suffix != ".toml":
        return None
    listed = any(file_path.match(pattern) for pattern in parent.config.getini("tausurv_plans"))
    # Other projects have TOML files with such names too.
    likely = file_path.name.startswith("test_") or parent.session.isinitpath(file_path)
    if listed or (likely and b"[[analysis]]" in file_path.read_bytes()):
        return PlanFile.from_parent(parent, path=file_path)
    return None


@pytest.fixture
def r_reference(request: pytest.FixtureRequest) -> Iterator["RReference"]:
    """R's answers, live or from this test's recording: `.assert_agrees`, `.assert_matches` and `.answer`."""
    from parity.recording import SUFFIX
    from parity.testing import RReference

    name = request.node.nodeid.partition("::")[2]
    if not re.fullmatch(r"[a-z0-9_]{1,100}", name):  # a parameter's id may hold anything, and file systems fold case
        name = (
            f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[:100].strip('-')}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        )
    path = request.path.parent / "recordings" / request.path.stem / f"{name}{SUFFIX}"
    reference = RReference(_mode(request.config, path), path)
    yield reference
    reference.save()


class PlanFile(pytest.File):
    """A test per analysis, and one for the verdict that `tausurv validate` would give. The plan runs once."""

    def collect(self) -> Iterator[PlanItem]:
        from parity.plan import read_plan
        from tausurv import InputError

        try:
            self.plan = read_plan(self.path)
        except InputError as error:
            raise self.CollectError(str(error)) from None
        for analysis in self.plan.analyses:
            yield PlanItem.from_parent(self, name=analysis.id, case=analysis.id)
        yield PlanItem.from_parent(self, name="(verdict)", case=None)

    @cached_property
    def outcome(self) -> "Evidence | str":
        """The evidence, or why there is none."""
        from parity import api, recording
        from parity.errors import ReferenceUnavailableError
        from parity.r import live, toolchain
        from tausurv import InputError

        mode = _mode(self.config, recording.recording_path(self.plan))
        try:
            if mode == "record":
                recording.record(self.plan, live.shared(toolchain.require()))
            return api.validate(self.path, reference="live" if mode == "live" else "recorded")
        except (InputError, ReferenceUnavailableError) as error:
            return str(error)


class PlanItem(pytest.Item):
    parent: PlanFile

    def __init__(self, *, case: str | None, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.case = case

    def runtest(self) -> None:
        if problem := self._problem():
            from tausurv.core.text import printable

            pytest.fail(printable(problem), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _problem(self) -> str:
        from parity.cases import explain
        from parity.cli.validate import summary

        if isinstance(evidence := self.parent.outcome, str):
            return evidence
        if self.case is None:
            return "" if evidence.verdict == "pass" else summary(evidence)
        case = next(case for case in evidence.cases if case.id == self.case)
        return explain(case) if case.verdict in ("fail", "incomplete") else ""


def _mode(config: pytest.Config, recording: Path) -> str:
    return config.getoption("r_reference") or ("recorded" if recording.exists() else "live")
