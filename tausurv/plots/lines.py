"""Curves of time, with bands, censoring marks and the numbers at risk."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.plots import canvas
from tausurv.plots.canvas import COLOURS, DASHES, GREY, MAX_NAMED, Axes, colour, plain
from tausurv.plots.overlays import draw_overlays, fitted_tables
from tausurv.plots.traces import (
    KEYS,
    Trace,
    as_steps,
    band,
    layer_key,
    line,
    named_level,
    require,
    select,
    split,
    thin,
    trace,
)

_MAX_BANDS, _MAX_MARKS, _MAX_RISK_ROWS, _MAX_DOTS = 4, 1000, 8, 15
"""Past these, a part of the figure would hide more than it shows, and is drawn only on request."""
_UNNAMED = "_curve"


def curves(
    table: pd.DataFrame,
    ax: Axes | None = None,
    *,
    bands: bool | None = None,
    marks: bool | None = None,
    at_risk: bool | None = None,
    overlay: Any = None,
    newdata: Any = None,
    only: Any = None,
    label: str | None = None,
    xlabel: str = "Time",
    ylabel: str = "",
    log: bool = False,
    steps: bool = True,
    initial: float | None = None,
    probability: bool = False,
    reference: float | None = None,
    at: Callable[[Floats], pd.DataFrame] | None = None,
    quantity: str = "survival",
    outline: Mapping[str, Sequence[str]] | None = None,
    shade_to: float | None = None,
    remarks: Sequence[str] = (),
    title: str | None = None,
) -> Axes:
    """Draw `estimate` against `time`, with a curve for each `group`, `cause`, `state`, transition or `row`.

    A table of intervals has `start` and `stop` in place of `time`.

    bands, marks, at_risk: whether to show `lower` to `upper`, the times with `n_censor` above 0, and the `n_risk` that
        `at(times)` gives. By default each is shown while it stays legible.
    overlay: fitted models or tables of their curves: one, a list, or a mapping from names. A model is asked for
        `predict_<quantity>` at the rows of `newdata`.
    only: the causes or states to draw.
    label: names the curves in the legend, to tell several results on one Axes apart. `remarks` follow the names.
    log: both axes are logarithmic.
    steps, initial: the curve is a step function, which has this value from time 0 to its first row.
    probability, reference: the vertical axis runs from 0 to 1; a level to rule a line at.
    outline: further columns, drawn dotted, under their name in the legend.
    shade_to: the area under each curve is shaded up to this time.
    """
    table = require(as_steps(require(table, "estimate")), "time")
    table, keys = select(table, layer_key(table), only), [key for key in KEYS if key in table]
    count = table.groupby(keys, observed=True, dropna=False).ngroups if keys else 1
    few, censored = count <= _MAX_RISK_ROWS, int((table["n_censor"] > 0).sum()) if "n_censor" in table else 0
    bands = _wanted("bands", bands, count <= _MAX_BANDS) and {"lower", "upper"} <= set(table)
    marks = _wanted("marks", marks, few and censored <= _MAX_MARKS) and censored > 0
    if _wanted("at_risk", at_risk, False) and (at is None or count > MAX_NAMED):
        raise InputError(f"Numbers at risk need a result that counts them, with at most {MAX_NAMED} curves.")
    time = table["time"].to_numpy(float)
    fitted = {} if overlay is None else fitted_tables(overlay, newdata, quantity, time, log=log)
    if log and not ((time > 0) & (table["estimate"] > 0)).any():
        raise InputError("The curve is never above 0 at a time above 0, so logarithmic axes would be empty.")
    at = at if _wanted("at_risk", at_risk, few and ax is None) else None
    risk_rows = 0 if at is None else 1 + count // (table["cause"].nunique() if "cause" in table else 1)
    ax = canvas.one_axes(ax, 4.2 + 0.17 * risk_rows, 6.8 + 1.5 * (8 < count <= MAX_NAMED))
    if log:
        ax.set(xscale="log", yscale="log")

    colours: dict[Any, str] = {}
    if count > MAX_NAMED:
        _crowd(ax, table, keys, count, steps=steps, initial=initial, log=log)
    else:
        parts, dotted = split(table), [name for names in (outline or {}).values() for name in names]
        for k, ((key, part), style) in enumerate(zip(parts.items(), _styles(ax, list(parts)), strict=True)):
            shade = colours[key[0] if key else None] = style["color"]
            shown = trace(part, ["estimate", *["lower", "upper"] * bands, *dotted], initial=initial, log=log)
            names = ([] if label is None else [label]) + list(map(named_level, keys, key, strict=True))
            name = ": ".join([", ".join(names)] * bool(names) + list(remarks[k : k + 1]))
            dots = {"marker": "o", "markersize": 3.5} if not steps and len(part) <= _MAX_DOTS else {}
            look = style | dots | {"label": plain(name) if names or name else _UNNAMED}
            line(ax, shown["time"], shown["estimate"], steps=steps, log=log, **look)
            if bands:
                _band(ax, shown, shade, steps=steps, log=log)
            if marks:
                _marks(ax, part[part["n_censor"] > 0], shade)
            for column in dotted:
                line(ax, shown["time"], shown[column], steps=steps, color=shade, linestyle=":", linewidth=1.1)
            if shade_to is not None:
                _area(ax, shown, shade_to, shade)
        for name in outline or {}:
            ax.plot([], [], color=GREY, linestyle=":", label=plain(name))
    draw_overlays(ax, fitted, colours, log=log)
    if shade_to is not None:
        ax.axvline(shade_to, color=GREY, linewidth=0.8, linestyle="--")
    if reference is not None:
        ax.axhline(reference, color=GREY, linewidth=0.8, zorder=1)
    if probability:
        ax.set_ylim(-0.02, 1.02)
    if log:
        canvas.number_ticks(ax.xaxis)
        canvas.number_ticks(ax.yaxis)
    canvas.legend(ax, loc="best")
    canvas.finish(ax, xlabel, ylabel, title=title)
    if at is not None:
        from tausurv.plots.risk_table import RiskTable

        with canvas.room(ax):
            RiskTable(ax, at, colours if keys[:1] != ["cause"] else {})
    return ax


def _wanted(name: str, given: bool | None, default: bool) -> bool:
    return default if given is None else options.flag(name, given)


def _styles(ax: Axes, keys: list[tuple[Any, ...]]) -> list[dict[str, Any]]:
    """Colours go on from those already on the Axes. Under two keys, the first has the colour and the second dashes."""
    used = {each.get_color() for each in ax.lines if each.get_label() == _UNNAMED or str(each.get_label())[0] != "_"}
    taken = len(used & set(COLOURS))
    first, last = (list(dict.fromkeys(key[side] for key in keys if key)) for side in (0, -1))
    if len(keys[0]) == 2 and len(first) <= len(COLOURS) and len(last) <= len(DASHES):
        codes = [(taken + first.index(a), last.index(b)) for a, b in keys]
    else:
        codes = [(k, k // len(COLOURS)) for k in range(taken, taken + len(keys))]
    return [{"color": colour(hue), "linestyle": DASHES[dashes % len(DASHES)]} for hue, dashes in codes]


def _band(ax: Axes, shown: Trace, shade: str, *, steps: bool, log: bool) -> None:
    time, lower, upper = shown["time"], shown["lower"], shown["upper"]
    if log:  # a lower limit of 0 lies below any axis, so the band stops at the lowest value that can be shown
        values = np.concatenate([lower, shown["estimate"]])
        lower = np.where(lower <= 0, values[values > 0].min(initial=np.inf), lower)
        upper = np.where(upper > 0, upper, np.nan)
    if len(time) == 1:
        ax.vlines(time, lower, upper, color=shade)
    else:
        band(ax, time, lower, upper, steps=steps, color=shade)


def _marks(ax: Axes, censored: pd.DataFrame, shade: str) -> None:
    time, estimate = (censored[name].to_numpy(float) for name in ("time", "estimate"))
    kept = thin(time)
    kept = kept[(time[kept] > 0) & (estimate[kept] > 0)] if ax.get_yscale() == "log" else kept
    ax.plot(time[kept], estimate[kept], linestyle="", marker="|", markersize=6, markeredgewidth=0.9, color=shade)


def _area(ax: Axes, shown: Trace, end: float, shade: str) -> None:
    passed = int(np.searchsorted(shown["time"], end, "right"))
    time, height = np.append(shown["time"][:passed], end), shown["estimate"][[*range(passed), passed - 1]]
    band(ax, time, np.zeros_like(height), height, steps=True, color=shade)


def _crowd(
    ax: Axes, table: pd.DataFrame, keys: list[str], count: int, *, steps: bool, initial: float | None, log: bool
) -> None:
    """More curves than can be told apart, as one faint line that is broken between them."""
    code = table.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()
    order = np.argsort(code, kind="stable")
    time, estimate = (table[name].to_numpy(float)[order] for name in ("time", "estimate"))
    ends = np.cumsum(np.bincount(code))
    starts = np.append(0, ends[:-1])
    kept = np.zeros(len(time), bool)
    kept[:: 1 + len(time) // 50_000] = kept[starts] = kept[ends - 1] = True
    places = np.searchsorted(np.flatnonzero(kept), starts).repeat(2)
    first = [np.nan, np.nan if initial is None or log else initial]
    origins = np.column_stack([np.full(count, np.nan), np.minimum(time[starts], 0)]).ravel()
    x, y = np.insert(time[kept], places, origins), np.insert(estimate[kept], places, np.tile(first, count))
    line(ax, x, y, steps=steps, log=log, color=COLOURS[0], alpha=0.4, linewidth=0.6, label=f"{count:,} curves")
