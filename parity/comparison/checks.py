"""Every result of a comparison comes from an analysis, which R is then given to check."""

import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from parity.analysis import Analysis
from parity.method import call_with_formula, method_named
from tausurv import FitWarning, InputError


@dataclass
class Attempt:
    error: str = ""
    warnings: list[str] = field(default_factory=list)


@contextmanager
def attempt() -> Iterator[Attempt]:
    """One part of a comparison, whose failure is reported and stops no other."""
    outcome = Attempt()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FitWarning)
        try:
            yield outcome
        except InputError as error:
            outcome.error = str(error)
        except Exception as error:
            outcome.error = "".join(traceback.format_exception_only(error)).strip()
    outcome.warnings = list(dict.fromkeys(str(each.message) for each in caught if each.category is FitWarning))


def estimate(analysis: Analysis) -> Any:
    """The estimator's own result."""
    return call_with_formula(method_named(analysis.method).estimator, analysis).run(analysis.data)


class Checks:
    """The analyses that R is to check: the plan's own, and those that the comparison adds."""

    def __init__(self, analyses: Sequence[Analysis], *, wanted: bool) -> None:
        self.analyses, self.wanted = {each.id: each for each in analyses}, wanted

    def add(self, analysis: Analysis) -> str:
        """The id of the case that will check this analysis, or "" if none will."""
        if not self.wanted:
            return ""
        if same := next((name for name, each in self.analyses.items() if each.sha256 == analysis.sha256), None):
            return same
        name = analysis.id
        while name in self.analyses:
            name += "′"
        self.analyses[name] = replace(analysis, id=name, note="Added by the comparison.", expect="agreement")
        return name
