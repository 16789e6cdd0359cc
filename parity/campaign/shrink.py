"""From a disagreement to the smallest plan and CSV that still show it."""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from parity.analysis import Analysis
from parity.plan import read_plan
from tausurv.data.syntax import Chain, deparse

MOST_TRIES = 300
"""A count and not a time, so that every machine reaches the same result."""


def shrink(analysis: Analysis, persists: Callable[[Analysis], bool]) -> Analysis:
    """Take the first simpler analysis for which the disagreement `persists`, until there is none."""
    tries, improved = 0, True
    while improved:
        improved = False
        for simplify in (_fewer_options, _fewer_terms, _fewer_rows, _rounder):
            position = 0
            while tries < MOST_TRIES and (simpler := simplify(analysis, position)) is not None:
                tries += 1
                if persists(simpler):
                    analysis, improved = simpler, True
                else:
                    position += 1
    return analysis


def as_files(analysis: Analysis) -> dict[str, str]:
    """A plan and its CSV. JSON's numbers, text and lists are also TOML's."""
    data = analysis.data[list(analysis.columns)]
    levels = {name: c.cat.categories.tolist() for name, c in data.items() if isinstance(c.dtype, pd.CategoricalDtype)}
    keys = {"id": analysis.id, "method": analysis.method, "formula": analysis.formula}
    keys |= {"subject" if key == "id" else key: value for key, value in analysis.options.items()}
    keys |= {} if analysis.expect == "agreement" else {"expect": analysis.expect}
    lines = ["[data]", f'path = "{analysis.id}.csv"', *(f"levels.{k} = {json.dumps(v)}" for k, v in levels.items())]
    lines += ["", "[[analysis]]", *(f"{key} = {json.dumps(value)}" for key, value in keys.items()), ""]
    return {f"{analysis.id}.toml": "\n".join(lines), f"{analysis.id}.csv": data.to_csv(index=False, na_rep="NA")}


def through_files(analysis: Analysis) -> Analysis:
    """The analysis as `tausurv validate` would read it from those files."""
    with tempfile.TemporaryDirectory(prefix="tausurv-shrink-") as folder:
        for name, text in as_files(analysis).items():
            (Path(folder) / name).write_text(text, encoding="utf-8")
        return read_plan(Path(folder) / f"{analysis.id}.toml").analyses[0]


# Each of these gives the simplification at a position in its list, or None past the end.


def _fewer_options(analysis: Analysis, position: int) -> Analysis | None:
    options = dict(analysis.options)
    if position >= len(options):
        return None
    del options[list(options)[position]]
    return replace(analysis, options=options)


def _fewer_terms(analysis: Analysis, position: int) -> Analysis | None:
    right = analysis.tree.predictors
    is_sum = isinstance(right, Chain) and set(right.operators) == {"+"}
    terms = [deparse(term) for term in (right.operands if isinstance(right, Chain) and is_sum else [right])]
    if position >= len(terms) or terms == ["1"]:
        return None
    del terms[position]
    return replace(analysis, formula=f"{deparse(analysis.tree.response)} ~ {' + '.join(terms) or 1}")


def _fewer_rows(analysis: Analysis, position: int) -> Analysis | None:
    """Without a half of the rows, then a quarter, and so on down to one row (delta debugging)."""
    for number, rows in enumerate(_blocks(len(analysis.data))):
        if number == position:
            return replace(analysis, data=analysis.data.drop(analysis.data.index[rows]))
    return None


def _blocks(n: int) -> Iterator[slice]:
    size = n // 2
    while size:
        yield from (slice(begin, begin + size) for begin in range(0, n, size))
        size //= 2


def _rounder(analysis: Analysis, position: int) -> Analysis | None:
    """A column to two significant digits."""
    columns = analysis.data[list(analysis.columns)].select_dtypes(float)
    rounded = columns.map(lambda value: float(f"{value:.2g}"))
    names = [name for name in columns if not np.array_equal(columns[name], rounded[name], equal_nan=True)]
    if position >= len(names):
        return None
    return replace(analysis, data=analysis.data.assign(**{names[position]: rounded[names[position]]}))
