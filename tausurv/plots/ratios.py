"""The forest plot."""

from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.plots import canvas
from tausurv.plots.canvas import GREY, MARKERS, Axes, colour, plain
from tausurv.plots.overlays import named
from tausurv.plots.traces import named_level, require, select, split

MAX_ROWS = 300
_RATIOS = {"hazard_ratio": "hazard ratio", "time_ratio": "time ratio"}
_VALUES = ["estimate", "lower", "upper"]
_WIDEST = 1e3
"""A ratio beyond this, or its inverse, does not stretch the axis. Its interval ends in an arrow."""


def forest(
    models: Any, ax: Axes | None = None, *, term: Any = None, numbers: bool = True, xlabel: str | None = None
) -> Axes:
    """The hazard or time ratios of some models, with their intervals, on a logarithmic axis.

    `models` is a fit or its table, a list of them, or a mapping from names. Terms of one name share a line, and the
    intercept is left out. Tables with only `term`, `estimate`, `lower` and `upper` are drawn on a linear axis.
    `term` chooses some terms, and `numbers` prints the values beside the plot.
    """
    tables = _effects(named(models))
    kinds = list(dict.fromkeys(kind for kind, _ in tables.values()))
    if not kinds or ("estimate" in kinds and len(kinds) > 1):
        raise InputError("Give at least one model, and either ratios for all of them or plain estimates for all.")
    rows = pd.concat([table.assign(model=k) for k, (_, table) in enumerate(tables.values())], ignore_index=True)
    rows = select(rows, "term", term)
    if not 0 < len(rows) <= MAX_ROWS:
        cure = "Choose some with term=[...]." if len(rows) else "Fit a model with covariates."
        raise InputError(f"A forest plot takes 1 to {MAX_ROWS} effects, and there are {len(rows):,}. {cure}")
    place, names = pd.factorize(rows["term"])
    rows = rows.assign(place=place).sort_values(["place", "model"])
    rows["y"] = np.arange(len(rows)) + 0.7 * rows["place"] * (len(tables) > 1)
    log, numbers, depth = kinds != ["estimate"], options.flag("numbers", numbers), rows["y"].max()
    ax = canvas.one_axes(ax, 1.3 + 0.25 * (depth + 1) + 0.3 * (len(tables) > 1), 7.2)
    ax.set_xscale("log" if log else "linear")
    ax.axvline(float(log), color=GREY, linewidth=0.8)
    low, high = _view(rows[_VALUES].to_numpy(float), log=log)
    for k, (name, (kind, _)) in enumerate(tables.items()):
        own = rows[rows["model"] == k]
        y, (estimate, lower, upper) = own["y"].to_numpy(), own[_VALUES].to_numpy(float).T
        label = None if len(tables) == 1 else plain(f"{name} ({kind})" if len(kinds) > 1 else name)
        look: dict[str, Any] = {"color": colour(k), "linestyle": "", "markersize": 5}
        inside = np.where((low <= estimate) & (estimate <= high), estimate, np.nan)
        ax.plot(inside, y, marker=MARKERS[k % len(MARKERS)], label=label, **look)
        ax.hlines(y, lower.clip(low, high), upper.clip(low, high), color=colour(k), linewidth=1.5)
        for beyond, edge, arrow in ((lower < low, low, "<"), (upper > high, high, ">")):
            if beyond.any():
                ax.plot(np.full(beyond.sum(), edge), y[beyond], marker=arrow, clip_on=False, **look)
    ax.set(xlim=(low, high), ylim=(depth + 0.7, -0.7))
    if log:
        canvas.number_ticks(ax.xaxis)
    with canvas.room(ax):
        ax.set_yticks(rows.groupby("place")["y"].mean(), [plain(name, 40) for name in names])
        for y, *values in rows[["y", *_VALUES]].to_numpy(float) if numbers else ():
            ax.text(1.04, y, _printed(*values), transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        if len(tables) > 1:
            columns = 2 if len(kinds) > 1 else 3
            ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False, fontsize="small")
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    canvas.finish(ax, " or ".join(kinds).capitalize() if xlabel is None else xlabel, "")
    return ax


def _effects(models: dict[str, Any]) -> dict[str, tuple[str, pd.DataFrame]]:
    """For each model, and each cause that it has: its kind of effect, and its terms' values of that."""
    found = {}
    for name, model in models.items():
        table = model if isinstance(model, pd.DataFrame) else getattr(model, "table", None)
        if not isinstance(table, pd.DataFrame) or "time" in table:
            raise InputError(f"A forest plot needs models with one effect for each term, not {type(model).__name__}.")
        ratio = next((column for column in _RATIOS if column in table), "")
        columns = ["term", *([ratio, f"{ratio}_lower", f"{ratio}_upper"] if ratio else _VALUES)]
        for key, part in split(table if ratio else require(table, *columns), ["cause"]).items():
            words = [name] * (len(models) > 1) + [named_level("cause", cause) for cause in key]
            effects = part[columns].set_axis(["term", *_VALUES], axis=1).astype({"term": str})
            found[", ".join(words)] = _RATIOS.get(ratio, "estimate"), effects[effects["term"] != "(Intercept)"]
    return found


def _view(values: Floats, *, log: bool) -> tuple[float, float]:
    """The limits of an axis that shows the line of no effect, and all values but the wild ones."""
    shown = np.log(values[(values >= 1 / _WIDEST) & (values <= _WIDEST)]) if log else values[np.isfinite(values)]
    low, high = shown.min(initial=0), shown.max(initial=0)
    ends = np.array([low, high]) + np.array([-1, 1]) * (0.08 * (high - low) or 1.0)
    low, high = np.exp(ends) if log else ends
    return low, high


def _printed(estimate: float, lower: float, upper: float) -> str:
    if np.isnan(estimate):
        return "not estimable"
    # A narrow interval, as of an effect per day or per unit of a large measure, needs more digits to show its ends.
    digits = next((k for k in range(3, 8) if len({f"{x:.{k}g}" for x in (estimate, lower, upper)}) == 3), 3)
    centre, low, high = (
        f"{x:#.{digits}g}".removesuffix(".").replace("inf", "∞") if x else "0" for x in (estimate, lower, upper)
    )
    return centre if np.isnan(lower) or np.isnan(upper) else f"{centre} ({low} to {high})"
