"""The numbers at risk, under the ticks of a time axis. Importing this imports matplotlib."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox

from tausurv.core.arrays import Floats
from tausurv.plots.canvas import Axes, plain
from tausurv.plots.traces import KEYS, split

_LINE = 1.45
"""The height of a row, in font sizes."""


class RiskTable(Artist):
    """It reads the ticks whenever it is drawn, so it follows later changes of the limits, the ticks and the size."""

    def __init__(self, ax: Axes, at: Callable[[Floats], pd.DataFrame], colours: dict[Any, str]) -> None:
        super().__init__()
        self._ax, self._at, self._colours = ax, at, colours
        self._ticks: list[float] = []
        self._texts: list[Artist] = []
        ax.add_artist(self)
        self.set_clip_on(False)
        self.set_zorder(ax.xaxis.get_zorder() + 5)  # the axis must first have put its label in place

    def get_children(self) -> list[Artist]:
        low, high = sorted(self._ax.get_xlim())
        slack = 1e-10 * (high - low)
        ticks = [float(tick) for tick in self._ax.get_xticks() if low - slack <= tick <= high + slack]
        if ticks != self._ticks:
            self._ticks, self._texts = ticks, self._write(ticks) if ticks else []
        return self._texts

    def draw(self, renderer: Any) -> None:
        for text in self.get_children() if self.get_visible() else ():
            text.draw(renderer)

    def get_window_extent(self, renderer: Any = None) -> Bbox:
        return Bbox.union([text.get_window_extent(renderer) for text in self.get_children()] or [self._ax.bbox])

    def _write(self, ticks: list[float]) -> list[Artist]:
        ax, table = self._ax, self._at(np.array(ticks))
        rows = split(table, [key for key in KEYS if key != "cause"])  # causes share one risk set
        texts = [self._text("Number at risk", 0, ax.transAxes, 0, ha="left", fontweight="bold")]
        for row, (key, part) in enumerate(rows.items(), 1):
            counts = part["n_risk"].iloc[: len(ticks)]
            numbers = [f"{n:,.{0 if n >= 100 else 1}f}".removesuffix(".0") for n in counts]
            texts += [self._text(n, x, ax.transData, row, ha="center") for n, x in zip(numbers, ticks, strict=True)]
            if key:
                name, gap = plain(", ".join(map(str, key)), 28), 1 + 0.33 * len(f"{table['n_risk'].max():,.0f}")
                texts.append(self._text(name, 0, ax.transAxes, row, gap, ha="right", color=self._colours.get(key[0])))
        return texts

    def _text(self, text: str, x: float, across: Any, row: int, gap: float = 0.0, **style: Any) -> Artist:
        # The height is measured from the axis label, which matplotlib keeps below the tick labels.
        style |= {"fontsize": "small", "va": "top", "usetex": False, "parse_math": True, "annotation_clip": False}
        place = (across, self._ax.xaxis.label)
        made = Annotation(text, (x, 0), (0, 0), xycoords=place, textcoords="offset points", **style)
        size = made.get_fontproperties().get_size_in_points()
        made.xyann = (-gap * size, -(0.3 + _LINE * row) * size)
        made.axes = self._ax
        made.set_figure(self._ax.figure)
        return made
