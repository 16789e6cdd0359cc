"""What all figures share: their axes, colours, labels and legends."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from tausurv.core.errors import InputError
from tausurv.core.text import printable

if TYPE_CHECKING:
    import matplotlib.axes

type Axes = matplotlib.axes.Axes
type Panels = Any
"""One Axes for one panel, and a flat array of them for several."""

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
"""Okabe and Ito's colours, which stay apart in each kind of colour blindness. Their yellow is too pale for a line."""
DASHES = ("-", "--", ":", "-.")
MARKERS = ("o", "s", "D", "^", "v", "P", "X", "*")
GREY = "#777777"
MAX_NAMED = len(COLOURS) * len(DASHES)
MAX_PANELS = 36


def defaults(look: dict[str, Any], **values: Any) -> dict[str, Any]:
    """A result's own choices for its figure, but for those that the caller made."""
    return values | look


def colour(k: int) -> str:
    return COLOURS[k % len(COLOURS)]


def plain(label: object, width: int = 60) -> str:
    """A user's label as matplotlib will show it literally: `$` starts no formula, and a leading `_` hides nothing."""
    text = printable(str(label)).replace("\n", " ")
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[1 - width // 2 :]}"
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def one_axes(ax: Axes | None, height: float = 4.2, width: float = 6.8) -> Axes:
    """The given Axes, or that of a new figure with this size in inches."""
    return _axes(ax, 1, width, height)[0]


def several_axes(ax: Panels, count: int, cure: str) -> list[Axes]:
    """An Axes for each panel: the given ones, the parts of a single given one, or those of a new figure."""
    if count > MAX_PANELS:
        raise InputError(f"{count:,} panels are more than the limit of {MAX_PANELS}. {cure}")
    return _axes(ax, count, *((6.8, 4.2) if count == 1 else (4.0, 3.1)))


def as_panels(axes: list[Axes]) -> Panels:
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def finish(ax: Axes, xlabel: str, ylabel: str, *, title: object = None) -> None:
    """Label the axes, once everything is drawn."""
    from matplotlib.text import Text

    ax.set_xlabel(plain(xlabel))
    ax.set_ylabel(plain(ylabel))
    if title is not None:
        ax.set_title(plain(title), fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)
    for text in ax.findobj(Text):  # the escapes of `plain` hold under these settings, whatever the user's are
        text.set(usetex=False, parse_math=True)


def legend(ax: Axes, *, outside: bool = False, **style: Any) -> None:
    """Name what has a label. A long legend goes beside the Axes, where it hides nothing."""
    count = len(ax.get_legend_handles_labels()[1])
    style = {"frameon": False, "fontsize": "small", "title_fontsize": "small"} | style
    if count > 8 or (count and outside):
        with room(ax):
            ax.legend(**style | {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "ncols": -(-count // 16)})
    elif count:
        ax.legend(**style)


def number_ticks(axis: Any) -> None:
    """Label a logarithmic axis with ordinary numbers, more densely the fewer decades it spans."""
    from matplotlib import ticker

    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1.0, 1.5, 2.0, 3.0, 5.0, 7.0) if decades < 1.1 else (1.0, 2.0, 5.0) if decades < 3 else (1.0,)
    even = ticker.MaxNLocator(6, steps=[1, 2, 5, 10])
    axis.set_major_locator(even if decades < 0.5 else ticker.LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(ticker.NullLocator())


@contextmanager
def room(ax: Axes) -> Iterator[None]:
    """Shrink the Axes by as much as is added around it, unless the figure has a layout engine to do that."""
    figure = ax.figure.figure
    before = None if figure.get_layout_engine() else ax.get_tightbbox()
    yield
    if before is not None and (after := ax.get_tightbbox()) is not None:
        box = ax.get_window_extent()
        growth = np.clip(np.subtract(after.extents, before.extents) * [-1, -1, 1, 1], 0, 0.45 * np.tile(box.size, 2))
        corners = (box.extents + growth * [1, 1, -1, -1]).reshape(2, 2)
        (left, bottom), (right, top) = ax.figure.transSubfigure.inverted().transform(corners)
        ax.set_position((left, bottom, right - left, top - bottom))
        ax.set_in_layout(True)


def _axes(ax: Panels, count: int, width: float, height: float) -> list[Axes]:
    import matplotlib.axes

    columns = count if count <= 3 else int(np.ceil(np.sqrt(count)))
    rows = -(-count // columns)
    if ax is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained")
        return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
    given = list(np.ravel(np.array(ax, dtype=object)))
    if not all(isinstance(each, matplotlib.axes.Axes) for each in given):
        raise InputError(f"ax must be a matplotlib Axes, or several for several panels, not {type(ax).__name__}.")
    if len(given) == 1 < count and (cell := given[0].get_subplotspec()) is not None:
        gaps = {} if given[0].figure.get_layout_engine() else {"wspace": 0.45, "hspace": 0.6}
        grid = cell.subgridspec(rows, columns, **gaps)
        given[0].set_subplotspec(grid[0])
        given += [given[0].figure.add_subplot(grid[k]) for k in range(1, count)]
    if len(given) < count:
        raise InputError(f"This figure has {count} panels, but ax holds {len(given)}. Give one Axes for each, or none.")
    return given[:count]
