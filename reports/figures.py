"""A comparison's figures, drawn by `tausurv.plots` from the evidence, as images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from reports.comparison import Drawing, Line, Models, Value
from reports.findings import moment
from tausurv import plots
from tausurv.plots.canvas import MARKERS, colour, finish, legend, plain

MOST_EFFECTS = 60
"""In one forest plot. The evidence holds them all."""
_WIDTH = 5.6


def forests(models: Models) -> list[tuple[str, list[str], str, int]]:
    """For each kind of ratio: its name, its models, the image, and how many terms are left out."""
    found = []
    for ratio in dict.fromkeys(model.ratio for model in models.models if model.effects):
        own = [model for model in models.models if model.effects and model.ratio == ratio]
        terms = list(dict.fromkeys(term for model in own for term in model.effects))
        shown = terms[: max(1, MOST_EFFECTS // len(own))]
        names = {"estimate": ratio, "lower": f"{ratio}_lower", "upper": f"{ratio}_upper"}
        tables = {
            m.name: _frame(list(m.effects.values())).rename(columns=names).assign(term=list(m.effects)) for m in own
        }
        lines = sum(term in model.effects for model in own for term in shown) + 0.7 * len(shown) * (len(own) > 1)
        height = 0.9 + 0.17 * lines + 0.25 * -(-len(own) // 3)
        image = _image(lambda ax, t=tables, s=shown: plots.forest(t, ax, term=s), height)  # type: ignore[misc]
        found.append((ratio.replace("_", " "), list(tables), image, len(terms) - len(shown)))
    return found


def fitted_curves(models: Models) -> str:
    assert models.kaplan_meier is not None
    time = models.kaplan_meier.time
    fitted = {m.name: pd.DataFrame({"time": time, "estimate": m.curve}) for m in models.models if m.curve}
    table = _table([models.kaplan_meier])
    return _image(lambda ax: plots.survival(table, ax, overlay=fitted, label="Kaplan-Meier"))


def local_explained(models: Models) -> str:
    """The periods hold equal numbers of events, so they are drawn equally wide."""

    def draw(ax: Any) -> None:
        own = [model for model in models.models if model.local]
        ax.axhline(0, color="#777777", linewidth=0.8)
        for k, model in enumerate(own):
            table = _frame(model.local).clip(-1, 1)
            x = np.arange(len(table)) + 0.5 + 0.5 * (k - (len(own) - 1) / 2) / len(own)
            look = {"color": colour(k), "marker": MARKERS[k % len(MARKERS)], "markersize": 4, "linewidth": 1}
            ax.plot(x, table["estimate"], label=plain(model.name), **look)
            ax.vlines(x, table["lower"], table["upper"], color=colour(k), linewidth=0.8, alpha=0.6)
        ax.set_xticks(range(len(models.breaks)), list(map(moment, models.breaks)))
        legend(ax, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
        finish(ax, "Time, in periods with equal numbers of events", "Local R_E")

    return _image(draw)


def drawn(drawing: Drawing) -> str:
    look: dict[str, Any] = {"ylabel": drawing.label, "initial": drawing.initial, "probability": drawing.initial == 1}
    return _image(lambda ax: plots.curves(_table(drawing.lines), ax, outline=drawing.outline, **look))


def _frame(values: list[Value]) -> pd.DataFrame:
    return pd.DataFrame([value.model_dump() for value in values])


def _table(lines: list[Line]) -> pd.DataFrame:
    table = pd.concat([pd.DataFrame({"group": line.label, "time": line.time, **line.columns}) for line in lines])
    table["group"] = pd.Categorical(table["group"], [line.label for line in lines])
    return (table if len(lines) > 1 else table.drop(columns="group")).reset_index(drop=True)


def _image(draw: Callable[[Any], object], height: float = 3.6) -> str:
    """The same evidence gives the same bytes, whatever the user's matplotlib settings."""
    import matplotlib.style
    from matplotlib.figure import Figure

    settings = {"svg.hashsalt": "tausurv", "svg.fonttype": "none", "font.size": 9.5}
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        figure = Figure((_WIDTH, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(content := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
