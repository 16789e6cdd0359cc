"""The comparator. It serves every pair of engines."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from parity.quantities import Columns, Quantity, Table
from reports.evidence import Pair, QuantityResult
from tausurv.core.arrays import Floats

MOST_DIGITS = 16.0
_SHOWN_ROWS = 24


def compare(
    declared: Mapping[str, Table], ours: dict[str, Columns], theirs: dict[str, Columns]
) -> list[QuantityResult]:
    """Judge every declared quantity. A table that is absent, or that nobody declared, fails."""
    results = []
    for name in dict.fromkeys([*declared, *ours, *theirs]):
        if name not in declared:
            results.append(mismatch(name, "The method does not declare this table, so it cannot be judged."))
        else:
            results += compare_table(name, _as_run(declared[name], theirs), ours.get(name, {}), theirs.get(name, {}))
    return results


def _as_run(table: Table, theirs: dict[str, Columns]) -> Table:
    if not (table.recomputed and table.recomputed(theirs)):
        return table
    labelled = {name: replace(quantity, basis="definition") for name, quantity in table.quantities.items()}
    return replace(table, quantities=labelled)


def compare_table(name: str, table: Table, ours: Columns, theirs: Columns) -> list[QuantityResult]:
    if problem := _shape_problem(table, ours, theirs) or _key_problem(table, ours, theirs):
        return [mismatch(name, problem)]
    return [_judge(name, column, table, ours, theirs) for column in table.quantities]


def yardstick(quantity: Quantity, column: str, theirs: Columns) -> Floats:
    """What each value's error is measured against."""
    size = np.abs(theirs[column])
    with np.errstate(all="ignore"):
        if quantity.scale is not None:
            scale = quantity.scale(theirs)
            size = np.maximum(size, np.where(np.isfinite(scale), scale, 0))
        if quantity.p_value:
            size = size * np.fmax(1, -2 * np.log(np.maximum(size, 1e-320)))
    return np.maximum(size, np.finfo(float).tiny)  # below this, doubles lose digits


def describe_row(table: Table, columns: Columns, row: int, without: str = "") -> str:
    values = {key: columns[key][row] for key in table.keys if key != without}
    return ", ".join(
        value if isinstance(value, str) else f"{key} {value:.10g}" for key, value in values.items() if value != ""
    )


def mismatch(name: str, problem: str) -> QuantityResult:
    return QuantityResult(
        name=name, verdict="fail", basis="r", tolerance=0, values=0, failed=0, digits=None, problem=problem
    )


def _shape_problem(table: Table, ours: Columns, theirs: Columns) -> str:
    expected = {*table.keys, *table.quantities}
    for side, columns in (("tausurv", ours), ("The reference", theirs)):
        if absent := expected - columns.keys():
            return f"{side} did not return {', '.join(sorted(absent))}."
        if extra := columns.keys() - expected:
            return f"{side} returned {', '.join(sorted(extra))}, which the method does not declare."
        if len({values.shape for values in columns.values()}) > 1:
            return f"{side} returned columns of different lengths."
        if text := [name for name in table.quantities if columns[name].dtype != np.float64 and len(columns[name])]:
            return f"{side} returned text for {', '.join(text)}."
    n_ours, n_theirs = (len(next(iter(columns.values()))) for columns in (ours, theirs))
    return f"tausurv has {n_ours:,} rows, and the reference {n_theirs:,}." if n_ours != n_theirs else ""


def _key_problem(table: Table, ours: Columns, theirs: Columns) -> str:
    for key in table.keys:
        if len(differ := np.flatnonzero(ours[key] != theirs[key])):
            a, b = (_plain(columns[key], differ[0]) for columns in (ours, theirs))
            example = "" if table.per_subject else f": first {a!r} in tausurv against {b!r} in the reference"
            return f"The key {key} differs in {len(differ):,} rows{example}."
    return ""


def _judge(name: str, column: str, table: Table, ours: Columns, theirs: Columns) -> QuantityResult:
    quantity, a, b = (
        table.quantities[column],
        ours[column].astype(float, copy=False),
        theirs[column].astype(float, copy=False),
    )
    finite = np.isfinite(a) & np.isfinite(b)
    alike = (a == b) | (np.isnan(a) & np.isnan(b))
    scale = yardstick(quantity, column, theirs | {column: b})
    with np.errstate(all="ignore"):
        error = np.where(alike, 0.0, np.where(finite, np.abs(a - b) / scale, np.inf))
    bad = ~alike & ~(finite & (error <= quantity.tolerance) & (quantity.tolerance > 0))
    problems = []
    if pattern := int((bad & ~finite).sum()):
        problems.append(f"{pattern:,} of {len(a):,} values are missing or infinite on one side only.")
    if beyond := int((bad & finite).sum()):
        problems.append(f"{beyond:,} of {len(a):,} values are outside the tolerance.")

    def digits(row: int) -> float | None:
        if alike[row]:
            return MOST_DIGITS if finite[row] else None
        return round(float(np.clip(-np.log10(max(error[row], 1e-300)), 0, MOST_DIGITS)) + 0.0, 3)

    def pair(row: int) -> Pair:
        own = None if alike[row] or not finite[row] or scale[row] == abs(b[row]) else scale[row]
        return Pair(key=describe_row(table, theirs, row), ours=a[row], reference=b[row], digits=digits(row), scale=own)

    # Where all agree exactly, a value from the middle says more than the first.
    worst = [int(np.argmax(error)) if error.any() else _middle(finite)] if len(a) else []
    shown = [] if table.per_subject else range(len(a)) if table.show and len(a) <= _SHOWN_ROWS else worst
    return QuantityResult(
        name=f"{name}.{column}",
        verdict="fail" if problems else "pass",
        basis=quantity.basis,
        tolerance=quantity.tolerance,
        values=len(a),
        failed=pattern + beyond,
        digits=digits(worst[0]) if worst else None,
        problem=" ".join(problems),
        pairs=[pair(row) for row in shown],
    )


def _middle(finite: NDArray[np.bool_]) -> int:
    rows = np.flatnonzero(finite)
    return int(rows[len(rows) // 2]) if len(rows) else 0


def _plain(values: NDArray[Any], row: int) -> Any:
    return values[row : row + 1].tolist()[0]
