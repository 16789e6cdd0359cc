"""One curve of a tidy table: found, thinned to what a figure can show, and drawn with its band."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError, listing
from tausurv.plots.canvas import Axes

KEYS = ("group", "cause", "state", "transition", "from", "to", "row")
"""The columns that tell a table's curves apart."""
EXACT_ROWS = 4000
"""A curve is drawn point for point up to this length."""
_STRIPS = 800

Trace = dict[str, Floats]


def require(table: Any, *columns: str) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Give a data frame, such as a result's .table, not {type(table).__name__}.")
    if absent := [name for name in columns if name not in table]:
        raise InputError(f"The table needs the columns {listing(columns)}, and lacks {listing(absent)}.")
    if table.empty:
        raise InputError("The table has no rows, so there is nothing to draw.")
    return table


def split(table: pd.DataFrame, keys: Iterable[str] = KEYS) -> dict[tuple[Any, ...], pd.DataFrame]:
    """The rows of each combination of those keys that the table has, in the table's order."""
    found = [key for key in keys if key in table]
    return dict(iter(table.groupby(found, sort=False, observed=True, dropna=False))) if found else {(): table}


def layer_key(table: pd.DataFrame) -> str:
    return "state" if "state" in table else "cause"


def named_level(key: str, level: object) -> str:
    """A group, cause or state by its name. A cause that is only a number says what it is."""
    return f"cause {level}" if key == "cause" and str(level).isdigit() else str(level)


def as_steps(table: pd.DataFrame) -> pd.DataFrame:
    """A table of adjoining intervals as a step function. An open last interval is a fifth as long as all the rest."""
    if "time" in table or not {"start", "stop"} <= set(table):
        return table
    last = table[table["stop"] == table["stop"].max()]
    start, stop = last["start"].iloc[0], last["stop"].iloc[0]
    end = stop if np.isfinite(stop) else start + (0.2 * (start - table["start"].min()) or 1.0)
    return pd.concat([table.assign(time=table["start"]), last.assign(time=end)])


def select(table: pd.DataFrame, key: str, wanted: Any) -> pd.DataFrame:
    """The rows with one of some labels, or all rows for None."""
    if wanted is None:
        return table
    names, known = [str(each) for each in np.atleast_1d(wanted)], list(require(table, key)[key].unique())
    if not names or not set(names) <= set(known):
        raise InputError(f"{key} must be among {listing(known, 20)}, not {wanted!r}.")
    return table[table[key].isin(names)]


def trace(part: pd.DataFrame, columns: Sequence[str], *, initial: float | None = None, log: bool = False) -> Trace:
    """Time and some columns, in order of time and thinned. With `initial`, the curve starts there at time 0."""
    if not part["time"].is_monotonic_increasing:
        part = part.sort_values("time", kind="stable")
    if log:
        part = part[part["time"] > 0]
    time, *values = (part[name].to_numpy(float) for name in ("time", *columns))
    kept = thin(np.log(time) if log else time, *values)
    found = {name: column[kept] for name, column in zip(("time", *columns), (time, *values), strict=True)}
    if initial is not None and not log:
        first = dict.fromkeys(columns, initial) | {"time": min(time[0], 0.0)}
        found = {name: np.append(first[name], column) for name, column in found.items()}
    for name in columns:
        found[name] = np.where(np.isfinite(found[name]), found[name], np.nan)
    return found


def thin(x: Floats, *values: Floats) -> Ints:
    """The rows that a picture needs: the first, last, lowest and highest in each of many narrow strips of sorted x.

    There are strips of equal width and strips of equal count, so that a crowded stretch keeps detail when enlarged.
    """
    n = len(x)
    if n <= EXACT_ROWS:
        return np.arange(n)
    by_width = np.searchsorted(x, np.linspace(x[0], x[-1], _STRIPS, endpoint=False))
    starts = np.union1d(by_width, np.arange(0, n, 4 * n // _STRIPS))
    sizes = np.diff(starts, append=n)
    kept = [starts, starts + sizes - 1]
    for column in values:
        for extreme in (np.fmin, np.fmax):
            hits = np.append(np.flatnonzero(column == extreme.reduceat(column, starts).repeat(sizes)), n - 1)
            kept.append(hits[np.searchsorted(hits, starts)])
    return np.unique(np.concatenate(kept))


def line(ax: Axes, time: Floats, value: Floats, *, steps: bool, log: bool = False, **style: Any) -> None:
    shown = np.where(value > 0, value, np.nan) if log else value
    style.setdefault("linewidth", 1.5)
    ax.plot(time, shown, drawstyle="steps-post" if steps else "default", **style)


def band(
    ax: Axes, time: Floats, lower: Floats, upper: Floats, *, steps: bool, alpha: float = 0.18, **style: Any
) -> None:
    """Shade between two curves. A step whose limits are known is shaded up to the next time, whatever comes then."""
    if steps:
        time, lower, upper = time.repeat(2)[1:], lower.repeat(2)[:-1], upper.repeat(2)[:-1]
    ax.fill_between(time, lower, upper, linewidth=0, alpha=alpha, **style)
