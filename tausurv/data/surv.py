"""The response: when each row's follow-up ended, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError, listing, warn
from tausurv.data.collation import number_label
from tausurv.data.columns import Column, Factor, Logical, Numeric, as_column, as_factor, as_given, parse_number

MAX_CAUSES = 100
RIGHT, EXACT, LEFT, INTERVAL = range(4)
"""R's codes for what is known of an event: it came after the time, at it, before it, or between two times."""

_ROLES = {
    "right": (("time",), ("time", "event")),
    "counting": (("start", "time", "event"),),
    "left": (("time", "event"),),
    "interval": (("time", "time2", "event"),),
    "interval2": (("time", "time2"),),
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A response whose status has been read: 0 is censored, and k is `causes[k - 1]`.

    Only an estimator that asks for them gets left or interval censoring. Then `upper` is set, and the status is one of
    RIGHT, EXACT, LEFT and INTERVAL.
    """

    start: Floats | None
    time: Floats
    status: Ints
    causes: tuple[str, ...]
    note: str
    upper: Floats | None = None
    """Where the status is INTERVAL, the event came after `time` and no later than this."""

    def take(self, rows: Bools | Ints) -> Outcome:
        start, upper = (None if values is None else values[rows] for values in (self.start, self.upper))
        return replace(self, start=start, time=self.time[rows], status=self.status[rows], upper=upper)


class Surv:
    """Survival times: `Surv(time, event)`, or `Surv(start, stop, event)` for a row at risk over (start, stop].

    `Surv(time)` has no censoring. The estimator reads the status: competing-risk functions take 0 as censored and any
    other value as a cause; the rest take 0/1, booleans, or 1/2 with 2 as the event.

    `aft` also takes R's other types. `Surv(time, event, type="left")` censors on the left. In
    `Surv(lower, upper, type="interval2")` a missing or infinite end is open, and equal ends are an exact time.
    `Surv(time, time2, event, type="interval")` has the status 0 (right), 1 (exact), 2 (left) or 3 (interval).
    """

    def __init__(
        self, time: Any, time2: Any = None, event: Any = None, type: str | None = None, *, names: Sequence[str] = ()
    ) -> None:
        if time is None:
            raise InputError("Surv needs times.")
        parts = [time, *(part for part in (time2, event) if part is not None)]
        usual = "counting" if len(parts) == 3 else "right"
        self.type = usual if type is None else options.choice("The type of Surv", type, _ROLES)
        if not (roles := next((roles for roles in _ROLES[self.type] if len(roles) == len(parts)), None)):
            raise InputError(f'This type is written Surv({", ".join(_ROLES[self.type][-1])}, type="{self.type}").')
        given = dict(zip(roles, parts, strict=True))
        own = {role: getattr(values, "name", None) for role, values in given.items()}
        self._names = {role: name if isinstance(name, str) and name else role for role, name in own.items()}
        self._names |= dict(zip(roles, names, strict=False))
        columns = {role: as_column(v, self._names[role]) for role, v in given.items()}
        if len({len(column) for column in columns.values()}) > 1:
            sizes = ", ".join(f"{self._names[role]} has {len(column)}" for role, column in columns.items())
            raise InputError(f"The parts of Surv differ in length: {sizes}.")
        self.upper: Floats | None = None
        self._reversed: Bools | None = None
        if "time2" in columns:
            columns = self._read_intervals(columns)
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
        kind = "" if self.type in ("right", "counting") else f', type="{self.type}"'
        return f"Surv({', '.join(self._names.values())}{kind}) with {len(self):,} rows"

    def missing(self) -> list[Bools | None]:
        """Masks of the rows that cannot be used. As in R, an empty interval counts as missing."""
        if self._reversed is not None and (count := int(self._reversed.sum())):
            warn(f"{self._names['time2']} is before {self._names['time']} in {count} rows, which were left out.")
            return [*self._missing, self._reversed]
        if self.start is None or not (empty := self.start >= self.time).any():
            return self._missing
        warn(
            f"{self._names['time']} is not after {self._names['start']} in {int(empty.sum())} rows. "
            "They are never at risk, and were left out."
        )
        return [*self._missing, empty]

    def outcome(self, *, competing: bool = False, intervals: bool = False) -> Outcome:
        """Read the status, as one kind of event or as competing causes. `intervals` admits every type of censoring."""
        if self.type not in ("right", "counting") and not intervals:
            raise InputError(
                f'This needs right-censored times, and the response has type="{self.type}". '
                "Only fitting with aft takes left or interval censoring."
            )
        name = self._names.get("event", "event")
        if name.strip("`").upper() == "CNSR":
            raise InputError(f"In ADaM, {name} is 0 for an event and positive for censoring. Write {name} == 0.")
        if self.upper is not None:
            status = np.nan_to_num(self._status.values).astype(np.int8)
            return Outcome(None, self.time, status, ("1",), "The times are interval-censored.", self.upper)
        status, causes, note = (_causes if competing else _binary)(self._status, name)
        if self.type == "left":
            return Outcome(None, self.time, LEFT - status, causes, f"{note} Other rows are left-censored.", self.time)
        return Outcome(self.start, self.time, status, causes, note)

    def _read_intervals(self, columns: dict[str, Column]) -> dict[str, Column]:
        """Set the upper ends, and return a time and one of the four codes for each row."""
        time, upper = (self._times(columns[role], role, open_ended=True) for role in ("time", "time2"))
        if "event" in columns:
            status = columns["event"].values.astype(float)
            if isinstance(columns["event"], Factor) or not np.isin(status[~np.isnan(status)], range(4)).all():
                raise InputError(
                    f"The status {self._names['event']} must be 0 (right-censored), 1 (exact), 2 (left-censored) or "
                    '3 (in the interval). For two ends and no status, write type="interval2".'
                )
            time, upper = np.where(status == LEFT, np.nan, time), np.where(status == INTERVAL, upper, time)
            unknown = np.isnan(status) | np.isnan(upper) | ((status == INTERVAL) & np.isnan(time))
            time, upper = np.where(unknown, np.nan, time), np.where(unknown | (status == RIGHT), np.nan, upper)
        below, above = np.isfinite(time), np.isfinite(upper)
        self.upper, self._reversed = upper, time > upper
        status = np.select(
            [below & (time == upper), below & above, below, above], [EXACT, INTERVAL, RIGHT, LEFT], np.nan
        )
        return {"time": Numeric(np.where(below, time, np.where(above, upper, np.nan))), "event": Numeric(status)}

    def _times(self, column: Column, role: str, *, open_ended: bool = False) -> Floats:
        name = self._names[role]
        if isinstance(column, Factor):
            odd = [level for level in column.levels if np.isnan(parse_number(level))] or column.levels
            raise InputError(f"{name} must be numeric, but it holds text: {listing(odd, 4)}. Make it a number.")
        if isinstance(column, Logical) or column.values.ndim != 1:
            raise InputError(f"{name} must be one column of times. The order is Surv(time, event).")
        if not (open_ended or column.finite) and (count := int(np.isinf(column.values).sum())):
            raise InputError(f"{name} is infinite in {count} rows. Give the time at which follow-up ended.")
        return column.values


def _binary(status: Column, name: str) -> tuple[Ints, tuple[str, ...], str]:
    if isinstance(status, Factor):
        raise InputError(
            f"The status {name} is text or a factor, with values {listing(status.levels)}. "
            f'Say which is the event, as in {name} == "{status.levels[-1] if status.levels else "dead"}".'
        )
    values = as_given(status)
    event = 2 if (values.max(initial=0) if status.finite else np.fmax.reduce(values, initial=0)) == 2 else 1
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
