"""Figures with a panel for each group or term."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.data.bases import natural_spline
from tausurv.plots import canvas
from tausurv.plots.canvas import COLOURS, GREY, Axes, Panels, colour, plain
from tausurv.plots.lines import curves
from tausurv.plots.traces import EXACT_ROWS, band, layer_key, require, select, split, thin

_HATCHES = ("", "//", "..", "xx")
_CHOOSE_TERMS = "Choose some with term=[...]."


def stacked(
    table: pd.DataFrame, ax: Panels = None, *, only: Any = None, xlabel: str = "Time", ylabel: str = "Probability"
) -> Panels:
    """The `estimate` of each `cause` or `state`, or of `only` some, stacked in a panel for each `group`."""
    key = layer_key(require(table, "time", "estimate"))
    groups = split(select(require(table, key), key, only), ["group"])
    axes = canvas.several_axes(ax, len(groups), "Draw lines instead, with stacked=False.")
    for panel, (group, rows) in zip(axes, groups.items(), strict=True):
        layers = split(rows, [key])
        time = next(iter(layers.values()))["time"].to_numpy(float)
        if not all(np.array_equal(part["time"], time) for part in layers.values()):
            raise InputError(f"To be stacked, each {key} of a group needs the same times.")
        tops = np.cumsum([np.zeros(len(time)), *(part["estimate"].to_numpy(float) for part in layers.values())], axis=0)
        kept = thin(time, *tops[1:])
        for k, (name,) in enumerate(layers):
            look: dict[str, Any] = {
                "facecolor": colour(k),
                "alpha": 0.85,
                "hatch": _HATCHES[k // len(COLOURS) % len(_HATCHES)],
            }
            band(panel, time[kept], tops[k, kept], tops[k + 1, kept], steps=True, label=plain(name), **look)
        span = min(table["time"].min(), 0) if key == "cause" else table["time"].min(), table["time"].max()
        panel.set(ylim=(0, 1), xlim=span if span[0] < span[1] else None)
        if panel is axes[-1]:
            canvas.legend(panel, outside=True, reverse=True, title=key.capitalize())
        canvas.finish(panel, xlabel, ylabel, title=group[0] if group else None)
    return canvas.as_panels(axes)


def terms(table: pd.DataFrame, ax: Panels = None, *, term: Any = None, **look: Any) -> Panels:
    """A curve in a panel for each `term`, or for those chosen. `look` goes to `curves`."""
    parts = split(select(require(table, "term"), "term", term), ["term"])
    return side_by_side({name: part for (name,), part in parts.items()}, ax, **look)


def side_by_side(tables: Mapping[str, pd.DataFrame], ax: Panels = None, **look: Any) -> Panels:
    """Each table's curves in a panel, under its name. `look` goes to `curves`."""
    axes = canvas.several_axes(ax, len(tables), _CHOOSE_TERMS)
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        curves(table, panel, **canvas.defaults(look, title=name))
    return canvas.as_panels(axes)


def schoenfeld(
    residuals: pd.DataFrame,
    ax: Panels = None,
    *,
    variance: Mapping[Any, float],
    level: Mapping[Any, float],
    p_value: Mapping[Any, float],
    term: Any = None,
    points: bool = True,
) -> Panels:
    """Each term's scaled Schoenfeld residuals against transformed time, with a smooth that estimates β(t).

    The smooth is a natural spline with four degrees of freedom, and its band is two standard errors wide on each side,
    as in R's `plot.cox.zph`. `variance` is that of one residual, and `level` the constant effect that was fitted.
    """
    require(residuals, "term", "time", "transformed", "residual")
    parts = split(select(residuals, "term", term).dropna(subset="residual"), ["term"])
    axes = canvas.several_axes(ax, len(parts), _CHOOSE_TERMS)
    for panel, ((name,), part) in zip(axes, parts.items(), strict=True):
        x, y, time = (part[column].to_numpy(float) for column in ("transformed", "residual", "time"))
        if points:
            shown = np.union1d(np.arange(0, len(x), -(-len(x) // EXACT_ROWS)), [y.argmin(), y.argmax()])
            size = 6 if len(shown) < 500 else 3
            panel.plot(x[shown], y[shown], linestyle="", marker=".", markersize=size, color=GREY, alpha=0.6, mew=0)
        grid, smooth, leverage = _smooth(x, y)
        width = 2 * np.sqrt(variance[name] * leverage)
        panel.plot(grid, smooth, color=COLOURS[0], linewidth=1.8)
        band(panel, grid, smooth - width, smooth + width, steps=False, color=COLOURS[0])
        panel.axhline(level[name], color=COLOURS[1], linestyle="--", linewidth=1.1)
        if not np.array_equal(x, time):
            _time_ticks(panel, np.sort(x), np.sort(time))
        canvas.finish(panel, "Time", "β(t)", title=f"{name}, p = {p_value[name]:.2g}")
    return canvas.as_panels(axes)


def _smooth(x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """A grid, the least-squares spline on it, and its variance there for residuals of variance 1."""
    grid = np.linspace(x.min(), x.max(), 40)
    both, distinct = np.append(grid, x), len(np.unique(x))
    basis = np.ones((len(both), 1))
    if distinct > 1:
        knots = np.unique(np.quantile(both, np.linspace(0, 1, min(distinct, 4))))
        basis = np.column_stack([basis, natural_spline(both, knots)])
    shown, seen = basis[: len(grid)], basis[len(grid) :]
    weights = shown @ np.linalg.pinv(seen.T @ seen, hermitian=True)
    return grid, weights @ (y @ seen), (weights * shown).sum(axis=1)


def _time_ticks(ax: Axes, x: Floats, time: Floats) -> None:
    """Label an axis of transformed time with round times. The transform rises, so both arrays are sorted alike."""
    even = np.interp(np.linspace(x[0], x[-1], 11)[1::2], x, time)
    rounded = np.unique([float(f"{each:.2g}") for each in even])
    rounded = rounded[(time[0] <= rounded) & (rounded <= time[-1])]
    ticks = rounded if len(rounded) > 1 else np.unique(even)
    ax.set_xticks(np.interp(ticks, time, x), [f"{each:g}" for each in ticks])
