"""What changed between two runs or two recordings, and its rendering."""

import itertools
from dataclasses import dataclass

from reports.evidence import RunVerdict
from reports.render import counted, digits, environment

_SHOWN, _SHOWN_PER_CASE = 60, 6


@dataclass(frozen=True)
class Change:
    case: str
    what: str
    old: str = ""
    new: str = ""
    digits: float | None = None
    """The digits that the old and the new value have in common, at worst."""


@dataclass(frozen=True)
class Changes:
    kind: str
    """Either "run" or "recording"."""
    old: str
    new: str
    cases: int
    """Those that both sides answered."""
    values: int
    moved: list[Change]
    """Beyond the tolerance."""
    slight: list[Change]
    """Within the tolerance."""
    not_run: list[str]
    environment: dict[str, tuple[str, str]]

    @property
    def verdict(self) -> RunVerdict:
        return "fail" if self.moved else "incomplete" if self.not_run or not self.cases else "pass"

    @property
    def headline(self) -> str:
        if self.moved:
            return f"{counted(len({change.case for change in self.moved}), 'case')} changed"
        return f"Nothing {'that was compared ' * (self.verdict != 'pass')}moved beyond its tolerance"

    @property
    def summary(self) -> str:
        text = f"{counted(self.values, 'value')} compared, in {counted(self.cases, 'case')}."
        if self.slight:
            least = min(change.digits or 0 for change in self.slight)
            text += f" Within tolerance, {counted(len(self.slight), 'array')} moved, keeping {digits(least)} digits."
        if self.not_run:
            text += f" {counted(len(self.not_run), 'case')} did not run on one side or both."
        return text


def changes_text(changes: Changes) -> str:
    lines = [f"{name}: {old or 'none'} -> {new or 'none'}" for name, (old, new) in changes.environment.items()]
    by_case = itertools.groupby(changes.moved, lambda change: change.case)
    shown = [change for _, each in by_case for change in itertools.islice(each, _SHOWN_PER_CASE)][:_SHOWN]
    for change in shown:
        values = f": {change.old or 'none'} -> {change.new or 'none'}" if change.old or change.new else ""
        kept = "" if change.digits is None else f" ({digits(change.digits)} digits kept)"
        lines.append(f"{change.case}: {change.what}{values}{kept}")
    if more := len(changes.moved) - len(shown):
        lines.append(f"The report lists {more:,} more.")
    return "\n".join([*lines, f"{changes.headline}. {changes.summary}"])


def changes_page(changes: Changes) -> str:
    return environment().get_template("changes.html").render(changes=changes)
