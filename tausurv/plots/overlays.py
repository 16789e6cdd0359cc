"""Fitted curves over estimated ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.plots.canvas import COLOURS, DASHES, GREY, Axes, plain
from tausurv.plots.traces import line, require, split, trace

_DASHES: tuple[Any, ...] = (*DASHES[1:], (0, (7, 2)), (0, (4, 1.5, 1, 1.5, 1, 1.5)), (0, (1, 3)))
_POINTS = 300


def named(models: Any) -> dict[str, Any]:
    """One model or table, a list or a mapping of them, by name. In a list, each is named by its family."""
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    listed = list(models) if isinstance(models, list | tuple) else [models]
    names = ["Fitted" if isinstance(m, pd.DataFrame) else getattr(m, "dist", type(m).__name__) for m in listed]
    unique = [name if names.count(name) == 1 else f"{name} {k}" for k, name in enumerate(names, 1)]
    return dict(zip(unique, listed, strict=True))


def fitted_tables(models: Any, newdata: Any, quantity: str, time: Floats, *, log: bool) -> dict[str, pd.DataFrame]:
    """Each model's `predict_<quantity>` over the span of these times. A table stands for itself."""
    positive = time[time > 0] if time.max() > 0 else np.ones(1)
    end = positive.max()
    grid = np.geomspace(positive.min(), end, _POINTS) if log else np.linspace(end / _POINTS, end, _POINTS)
    tables = {}
    for name, model in named(models).items():
        if not isinstance(model, pd.DataFrame):
            if (predict := getattr(model, f"predict_{quantity}", None)) is None:
                raise InputError(f"{name} does not predict this curve. Overlay a table of time and estimate instead.")
            if newdata is None and model.recipe.terms.variables:
                raise InputError(f"{name} has covariates, so give newdata, with one row for each curve in their order.")
            model = predict(pd.DataFrame(index=[0]) if newdata is None else newdata, grid)
        tables[name] = require(model, "time", "estimate")
    return tables


def draw_overlays(ax: Axes, tables: dict[str, pd.DataFrame], colours: dict[Any, str], *, log: bool) -> None:
    """Each model has its own dashes. Its curves take the colours of the groups, by name or else in order."""
    own = list(colours.values())
    spare = [each for each in COLOURS if each not in own] + [GREY]
    for k, (name, table) in enumerate(tables.items()):
        parts, dashes = split(table), _DASHES[k % len(_DASHES)]
        paired = len(parts) == len(own) > 1
        key_colour = GREY if paired else spare[k % len(spare)]
        for j, (key, part) in enumerate(parts.items()):
            shade = (colours.get(key[0], own[j]) if "row" not in table else own[j]) if paired else key_colour
            time, estimate = trace(part, ["estimate"], log=log).values()
            line(ax, time, estimate, steps=False, log=log, color=shade, linestyle=dashes, linewidth=1.3)
        ax.plot([], [], color=key_colour, linestyle=dashes, linewidth=1.3, label=plain(name))
