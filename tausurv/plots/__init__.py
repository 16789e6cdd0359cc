"""Figures drawn from tidy tables. Each function takes `ax`, and returns the Axes or, for several panels, an array.

matplotlib is imported at the first drawing, and pyplot only when no Axes is given. No global setting is changed.
"""

from tausurv.plots.canvas import Axes, Panels, defaults
from tausurv.plots.lines import curves
from tausurv.plots.panels import schoenfeld, side_by_side, stacked, terms
from tausurv.plots.ratios import forest
from tausurv.plots.scales import survival
from tausurv.plots.subjects import swimmer

__all__ = [
    "Axes",
    "Panels",
    "curves",
    "defaults",
    "forest",
    "schoenfeld",
    "side_by_side",
    "stacked",
    "survival",
    "swimmer",
    "terms",
]
