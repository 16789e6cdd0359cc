"""What every result has."""

import html
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.text import printable
from tausurv.core.threads import hold_members


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """An immutable result. A subclass gives `table` and `_heading`, and may print a shorter `_summary`."""

    n: int
    """The rows used."""
    n_dropped: int
    """The rows left out for a missing value."""
    assumptions: tuple[str, ...]
    """What must hold for the estimate to mean what it says."""
    notes: tuple[str, ...] = ()
    """How the input was read: which status is the event, and which levels are the reference."""

    def __init_subclass__(cls) -> None:
        hold_members(cls)

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), np.ndarray):
                value.flags.writeable = False

    @property
    def table(self) -> pd.DataFrame:
        """The result as a tidy frame. It is the caller's own copy."""
        raise TypeError(f"{type(self).__name__} has no table")

    def _heading(self) -> str:
        return type(self).__name__

    def _summary(self) -> pd.DataFrame:
        return self.table

    def _footer(self) -> tuple[str, ...]:
        return ()

    def _lines(self) -> list[str]:
        dropped = f" ({self.n_dropped:,} more dropped for missing values)" if self.n_dropped else ""
        return [*self._footer(), f"n = {self.n:,}{dropped}.", *self.notes]

    def __repr__(self) -> str:
        style: dict[str, Any] = {"index": False, "float_format": "{:.5g}".format, "max_rows": 60}
        return printable("\n".join([self._heading(), self._summary().to_string(**style), *self._lines()]))

    def _repr_html_(self) -> str:
        table = self._summary().to_html(index=False, float_format="{:.5g}".format, max_rows=60)
        lines = "<br>".join(html.escape(line) for line in self._lines())
        return f"<div><b>{html.escape(self._heading())}</b>{table}<p>{lines}</p></div>"
