"""Checks of an analysis against the rules of ADaM's time-to-event layout, of a join, and of spelling.

Each stops a mistake on which tausurv and R would agree, so that no comparison could find it.
"""

import unicodedata

import numpy as np
import pandas as pd

from parity.analysis import Analysis, is_call, status_of
from parity.sources import Source
from tausurv import InputError
from tausurv.core.errors import listing
from tausurv.data.columns import Factor, Table, label
from tausurv.data.evaluate import Evaluator
from tausurv.data.syntax import deparse, names, parse_expression, quote, walk

_UNLESS_MEANT = "If this is meant, give the analysis adam_checks = false."


def variables(frame: pd.DataFrame) -> dict[str, str]:
    """The columns under their names in capitals, since SAS ignores letter case."""
    return {str(name).upper(): str(name) for name in frame.columns}


def check(analysis: Analysis, source: Source) -> None:
    frame, found = analysis.data, variables(analysis.data)
    _spelt_alike(analysis, source, ignore_case="CNSR" in found)
    if "PARAMCD" in found and found["PARAMCD"] not in names(analysis.tree.predictors):
        _one_parameter(frame, found["PARAMCD"])
    keys = [join.on for join in source.spec.join]
    if "USUBJID" in found and ("CNSR" in found or "PARAMCD" in found):
        keys.insert(0, [found["USUBJID"]])
    if not _allows_repeats(analysis):
        for key in keys:
            _one_row_each(frame, key)
    if "CNSR" in found:
        _censoring(analysis, source, found["CNSR"])


def _spelt_alike(analysis: Analysis, source: Source, *, ignore_case: bool) -> None:
    """A second spelling would make a group of its own, or slip through a filter. Outside ADaM, Aa may not be AA."""
    filters = [parse_expression(where) for where in (source.spec.where, analysis.where) if where]
    used = {name for tree in (*filters, analysis.tree.response, analysis.tree.predictors) for name in names(tree)}
    for name, column in ((name, file[name]) for file in source.files for name in file.columns if name in used):
        seen: dict[str, str] = {}
        for value in column.dropna().unique() if pd.api.types.infer_dtype(column) == "string" else ():
            plain = " ".join(unicodedata.normalize("NFKC", value).split())
            if (other := seen.setdefault(plain.casefold() if ignore_case else plain, value)) != value:
                raise InputError(
                    f"{name} has both {other!a} and {value!a}, which look like one value spelt in two ways. Correct "
                    f"the file. {_UNLESS_MEANT}"
                )


def _one_parameter(frame: pd.DataFrame, name: str) -> None:
    if len(codes := [label(code) for code in frame[name].dropna().unique()]) > 1:
        first = quote(codes[0], '"')
        raise InputError(
            f"The rows mix several end points: {name} has the values {listing(codes)}. Choose one with a filter, as in "
            f"where = '{name} == {first}'."
        )


def _allows_repeats(analysis: Analysis) -> bool:
    clustered = any(is_call(node, "cluster") for node in walk(analysis.tree.predictors))
    return analysis.delayed or clustered or "id" in analysis.options or "cluster" in analysis.options


def _one_row_each(frame: pd.DataFrame, key: list[str]) -> None:
    if len(repeated := frame.loc[frame.duplicated(key), key].dropna().drop_duplicates()):
        first = "/".join(map(label, repeated.iloc[0]))
        raise InputError(
            f"A subject is repeated: {len(repeated):,} of the values of {' and '.join(key)}, such as {first!r}, are in "
            f'several rows. Keep one row each with where, or give cluster = "{key[0]}" if the rows belong together.'
        )


def _censoring(analysis: Analysis, source: Source, name: str) -> None:
    if (status := status_of(analysis.tree.response)) is None or deparse(status) == name:
        return  # Surv refuses a bare CNSR itself
    read = set(names(status))
    for column, expression in reversed(source.spec.columns.items()):
        read |= set(names(parse_expression(expression))) if column in read else set()
    if name not in read:
        return
    table = Table(analysis.data)
    codes, event = table[name], Evaluator(table).column(status)
    if isinstance(codes, Factor):
        raise InputError(f"{name} must be a number, 0 for an event, but it holds text: {listing(codes.levels, 4)}.")
    if len(odd := np.unique(codes.values[(codes.values < 0) | (codes.values % 1 > 0)])):
        raise InputError(f"{name} must be 0 or a positive whole number, but it has {listing(odd.tolist(), 4)}.")
    values = set(np.unique(event.values[~np.isnan(event.values)]).tolist())
    if isinstance(event, Factor) or not (values <= {0, 1} or values == {1, 2}):
        return  # competing causes
    happened = event.values == (2 if 2 in values else 1)
    if count := int((happened & (codes.values >= 1)).sum()):
        raise InputError(
            f"In ADaM every {name} ≥ 1 is censored, but {deparse(status)} counts {count:,} such rows as events. "
            f"Write {name} == 0. {_UNLESS_MEANT}"
        )
