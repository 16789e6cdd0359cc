"""The comparator's self-test: errors are planted in results that agree, and it must catch every one."""

import random
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from parity.comparator import compare_table, yardstick
from parity.quantities import Columns, Table
from reports.evidence import Planted


def _changed(table: Table, ours: Columns, theirs: Columns, draw: random.Random, missing: bool) -> Columns | None:
    column = draw.choice(list(table.quantities))
    if not len(finite := np.flatnonzero(np.isfinite(ours[column].astype(float)))):
        return None
    row, values, quantity = finite[draw.randrange(len(finite))], ours[column].copy(), table.quantities[column]
    shift = 10 * quantity.tolerance * yardstick(quantity, column, theirs)[row]
    values[row] = np.nan if missing else np.nextafter(values[row] + shift, np.inf)
    return ours | {column: values}


def _dropped(table: Table, ours: Columns, theirs: Columns, draw: random.Random) -> Columns | None:
    if not (rows := len(next(iter(ours.values())))):
        return None
    row = draw.randrange(rows)
    return {name: np.delete(values, row) for name, values in ours.items()}


def _swapped(table: Table, ours: Columns, theirs: Columns, draw: random.Random) -> Columns | None:
    for key in table.keys:
        labels = ours[key].copy()
        if len(others := np.flatnonzero(labels != labels[:1])):
            row = others[draw.randrange(len(others))]
            labels[[0, row]] = labels[[row, 0]]
            return ours | {key: labels}
    return None


_PLANTS: dict[str, Callable[[Table, Columns, Columns, random.Random], Columns | None]] = {
    "A value moved by ten times its tolerance": partial(_changed, missing=False),
    "A row dropped": _dropped,
    "A value turned missing": partial(_changed, missing=True),
    "Two labels swapped": _swapped,
}


class SelfTest:
    def __init__(self) -> None:
        self._planted, self._caught = Counter[str](), Counter[str]()

    def plant(
        self, seed: str, declared: Mapping[str, Table], ours: dict[str, Columns], theirs: dict[str, Columns]
    ) -> None:
        """Plant one error of each kind in a case that agrees, each in a table drawn at random."""
        draw = random.Random(seed)
        for kind, spoil in _PLANTS.items():
            for name in draw.sample(list(declared), len(declared)):
                if (spoiled := spoil(declared[name], ours[name], theirs[name], draw)) is not None:
                    results = compare_table(name, declared[name], spoiled, theirs[name])
                    self._planted[kind] += 1
                    self._caught[kind] += any(result.verdict == "fail" for result in results)
                    break

    @property
    def results(self) -> list[Planted]:
        return [Planted(kind=kind, planted=self._planted[kind], caught=self._caught[kind]) for kind in _PLANTS]
