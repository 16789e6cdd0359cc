"""R's answers in users' own tests: live or replayed, for tausurv's results or for those of the user's own code."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parity.analysis import Analysis
from parity.api import analysis_of
from parity.cases import explain, judge
from parity.comparator import compare_table
from parity.method import method_named
from parity.quantities import Columns, Output, Table
from parity.r import live, toolchain
from parity.recording import Answer, read_recording, replay, write_recording
from parity.run import run_ours
from reports.evidence import Case
from tausurv import InputError
from tausurv.core.errors import listing, suggestion
from tausurv.core.options import number

_CURE = "`pytest --r-reference record`"
_WORST_SHOWN = 5


class RReference:
    """Asks R, and holds results to its answers. `mode` is "live", or "record" or "recorded" with a `path`.

    A recording's answers are numbered in the order of the questions.
    """

    def __init__(self, mode: str = "live", path: Path = Path()) -> None:
        self._mode, self._path, self._asked = mode, path, 0
        self._answers: dict[str, Answer] = {}

    def assert_agrees(self, method: str, formula: str, data: Any, **options: Any) -> Case:
        """Raise `AssertionError`, with the worst values, unless tausurv and R agree on every quantity."""
        __tracebackhide__ = True
        analysis = analysis_of(method, formula, data, options)
        case = judge(analysis, run_ours([analysis])[0], self._ask(analysis))
        if case.verdict not in ("pass", "known-difference"):
            raise AssertionError(explain(case))
        return case

    def answer(self, method: str, formula: str, data: Any, **options: Any) -> dict[str, pd.DataFrame]:
        """R's tables for an analysis, by name."""
        tables = self._tables(analysis_of(method, formula, data, options))
        return {name: pd.DataFrame(table) for name, table in tables.items()}

    def assert_matches(
        self,
        values: Any,
        quantity: str,
        method: str,
        formula: str,
        data: Any,
        *,
        tolerance: float | None = None,
        **options: Any,
    ) -> None:
        """Raise `AssertionError` unless your own `values` are R's `quantity`, such as "coefficients.estimate".

        A Series or dict with text labels is matched by label; anything else in R's order. `tolerance` is relative, and
        by default the one that tausurv itself is held to.
        """
        __tracebackhide__ = True
        analysis = analysis_of(method, formula, data, options)
        declared = method_named(method).tables(analysis)
        choices = {f"{name}.{column}": (name, column) for name, each in declared.items() for column in each.quantities}
        if quantity not in choices:
            raise InputError(f"{method} has no quantity {quantity!r}. {suggestion(quantity, choices)}")
        name, column = choices[quantity]
        table, theirs = declared[name], self._tables(analysis)[name]
        rule = table.quantities[column]
        if tolerance is not None:
            rule = replace(rule, tolerance=number("tolerance", tolerance, 0, closed=True))
        yours, title = _in_order(values, table, theirs), f"{quantity} ({method}, {formula})"
        if len(yours) != len(theirs[column]):
            raise AssertionError(f"{title}: you gave {len(yours):,} values, and R has {len(theirs[column]):,}.")
        # The other columns stay, since some are the scale against which this one is judged.
        table = replace(table, quantities={**table.quantities, column: rule}, show=True)
        results = compare_table(name, table, theirs | {column: yours}, theirs)
        if failed := next((result for result in results if result.verdict == "fail"), None):
            pairs = sorted(failed.pairs, key=lambda pair: 99 if pair.digits is None else pair.digits)
            worst = [
                f"{pair.key or column}: {pair.ours!r} against R's {pair.reference!r}"
                for pair in pairs[: min(failed.failed, _WORST_SHOWN)]
            ]
            raise AssertionError("\n  ".join([f"{title}, tolerance {rule.tolerance:g}: {failed.problem}", *worst]))

    def save(self) -> None:
        """Write what was recorded."""
        if self._answers:
            write_recording(self._path, live.shared(toolchain.require()).describe(), self._answers)

    def _tables(self, analysis: Analysis) -> dict[str, Columns]:
        output = self._ask(analysis)
        if output.error is not None:
            raise InputError(f"R refused this analysis: {output.error}")
        return output.tables

    def _ask(self, analysis: Analysis) -> Output:
        self._asked += 1
        if self._mode == "recorded":
            return replay(read_recording(self._path, _CURE).answers.get(str(self._asked)), analysis, _CURE)
        output = live.shared(toolchain.require()).run(analysis)
        if self._mode == "record":
            self._answers[str(self._asked)] = Answer.of(analysis, output)
        return output


def _in_order(values: Any, table: Table, theirs: Columns) -> Any:
    __tracebackhide__ = True
    values = pd.Series(values) if isinstance(values, dict) else values
    if isinstance(values, pd.Series) and pd.api.types.infer_dtype(values.index.tolist()) == "string":
        if len(table.keys) != 1:
            raise InputError("One label does not name a row of this table. Give an array, in R's order.")
        labels = theirs[table.keys[0]].tolist()
        if sorted(values.index) != sorted(labels):
            raise AssertionError(f"Your labels are {listing(values.index)}, and R's are {listing(labels)}.")
        values = values[labels]
    try:
        return np.asarray(values, dtype=np.float64).ravel()
    except TypeError, ValueError:
        raise InputError("The values to check must be numbers: one, an array, a Series or a dict.") from None


_LIVE = RReference()
assert_matches, r_answer = _LIVE.assert_matches, _LIVE.answer
