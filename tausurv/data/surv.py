"""The response: when each row's follow-up ended, and how."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError, listing, warn
from tausurv.data.collation import number_label
from tausurv.data.columns import Column, Factor, Logical, as_column, as_factor, parse_number

MAX_CAUSES = 100


@dataclass(frozen=True, eq=False)
class Outcome:
    """A response whose status has been read: 0 is censored, and k is `causes[k - 1]`."""

    start: Floats | None
    time: Floats
    status: Ints
    causes: tuple[str, ...]
    note: str

    def take(self, rows: Bools | Ints) -> "Outcome":
        start = None if self.start is None else self.start[rows]
        return replace(self, start=start, time=self.time[rows], status=self.status[rows])


class Surv:
    """Survival times: `Surv(time, event)`, or `Surv(start, stop, event)` for a row at risk over (start, stop].

    `Surv(time)` has no censoring. The estimator reads the status: competing-risk functions take 0 as censored and any
    other value as a cause; the rest take 0/1, booleans, or 1/2 with 2 as the event.
    """

    def __init__(self, time: Any, time2: Any = None, event: Any = None, *, names: dict[str, str] | None = None) -> None:
        if event is None:
            time2, event = None, time2
        given = {"time": time, "event": event} if time2 is None else {"start": time, "time": time2, "event": event}
        own = {role: getattr(values, "name", None) for role, values in given.items()}
        self._names = {role: name if isinstance(name, str) and name else role for role, name in own.items()}
        self._names |= names or {}
        columns = {role: as_column(v, self._names[role]) for role, v in given.items() if v is not None}
        if "time" not in columns:
            raise InputError("Surv needs times.")
        if len({len(column.values) for column in columns.values()}) > 1:
            sizes = ", ".join(f"{self._names[role]} has {len(column.values)}" for role, column in columns.items())
            raise InputError(f"The parts of Surv differ in length: {sizes}.")
        self._missing = [columns[role].missing() for role in columns]
        self.time = self._times(columns["time"], "time")
        self.start = self._times(columns["start"], "start") if "start" in columns else None
        self._status = columns.get("event") or Logical(np.ones(len(self.time)))
        if self.start is None and np.fmin.reduce(self.time, initial=0) < 0:
            count = int((self.time < 0).sum())
            raise InputError(f"{self._names['time']} is negative in {count} rows. Follow-up starts at 0: correct them.")

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Surv({', '.join(self._names.values())}) with {len(self):,} rows"

    def missing(self) -> list[Bools | None]:
        """Masks of the rows that cannot be used. As in R, an empty interval counts as missing."""
        if self.start is None or not (empty := self.start >= self.time).any():
            return self._missing
        warn(
            f"{self._names['time']} is not after {self._names['start']} in {int(empty.sum())} rows. "
            "They are never at risk, and were left out."
        )
        return [*self._missing, empty]

    def outcome(self, *, competing: bool = False) -> Outcome:
        """Read the status, as one kind of event or as competing causes."""
        name = self._names["event"]
        if name.strip("`").upper() == "CNSR":
            raise InputError(f"In ADaM, {name} is 0 for an event and positive for censoring. Write {name} == 0.")
        return Outcome(self.start, self.time, *(_causes if competing else _binary)(self._status, name))

    def _times(self, column: Column, role: str) -> Floats:
        name = self._names[role]
        if isinstance(column, Factor):
            odd = [level for level in column.levels if np.isnan(parse_number(level))] or column.levels
            raise InputError(f"{name} must be numeric, but it holds text: {listing(odd, 4)}. Make it a number.")
        if isinstance(column, Logical) or column.values.ndim != 1:
            raise InputError(f"{name} must be one column of times. The order is Surv(time, event).")
        if not column.finite and (count := int(np.isinf(column.values).sum())):
            raise InputError(f"{name} is infinite in {count} rows. Give the time at which follow-up ended.")
        return column.values


def _binary(status: Column, name: str) -> tuple[Ints, tuple[str, ...], str]:
    if isinstance(status, Factor):
        raise InputError(
            f"The status {name} is text or a factor, with values {listing(status.levels)}. "
            f'Say which is the event, as in {name} == "{status.levels[-1] if status.levels else "dead"}".'
        )
    values = status.values
    event = 2 if np.fmax.reduce(values, initial=0) == 2 else 1
    happened = values == event
    known = len(values) if status.finite else len(values) - np.count_nonzero(np.isnan(values))
    if np.count_nonzero(happened) + np.count_nonzero(values == event - 1) != known:
        found = np.unique(values[~np.isnan(values)])
        raise InputError(
            f"The status {name} must be 0/1, true/false or 1/2, but it has the values "
            f"{', '.join(map(number_label, found[:8]))}{', ...' * (len(found) > 8)}. Say which is the event, as in "
            f"{name} == {number_label(found[-1])}, or use aalen_johansen for competing risks."
        )
    note = f"The event is {name}." if isinstance(status, Logical) else f"The event is {name} = {event}."
    return happened.view(np.int8), (str(event),), note


def _causes(status: Column, name: str) -> tuple[Ints, tuple[str, ...], str]:
    if isinstance(status, Factor) and status.text:
        raise InputError(
            f"The status {name} is text, with values {listing(status.levels)}. Code censoring as 0, or write "
            f"factor({name}, levels = c(...)) with the level for censoring first."
        )
    factor = status if isinstance(status, Factor) else as_factor(status)
    numeric = not any(np.isnan(parse_number(level)) for level in factor.levels)
    censored = "FALSE" if isinstance(status, Logical) else "0" if numeric else factor.levels[0]
    causes = tuple(level for level in factor.levels if level != censored)
    if len(causes) > MAX_CAUSES:
        raise InputError(f"The status {name} has {len(causes):,} causes, and the limit is {MAX_CAUSES}.")
    if factor.levels != (censored, *causes):
        factor = factor.with_levels((censored, *causes))
    return factor.values.astype(np.int8), causes, f"{name} = {censored} is censored, and each other value is a cause."
