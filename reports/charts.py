"""The geometry of a report's inline SVG charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from reports.evidence import Efficacy, Overlay, Series

LEFT, RIGHT = 62, 630
_BRIEF_POINTS = 72  # in one drawing of a long report


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `begin` to `end`."""

    low: float
    high: float
    begin: float
    end: float

    def __call__(self, value: float) -> float:
        return round(self.begin + (value - self.low) / (self.high - self.low) * (self.end - self.begin), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """A few round values, as pixel and label."""
        return [(self(value), f"{value:.6g}") for value in round_values(self.low, self.high, 6)]


def round_values(low: float, high: float, most_steps: int) -> list[float]:
    """The multiples, from `low` to `high`, of 1, 2, 2.5 or 5 times a power of ten."""
    rough = max(high / most_steps - low / most_steps, 1e-300)
    power = 10.0 ** math.floor(math.log10(rough))
    step = next((power * k for k in (1, 2, 2.5, 5) if power * k >= rough), power * 10)
    return [float(f"{k * step:.12g}") for k in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def axis(values: Sequence[float], begin: float, end: float) -> Axis:
    """An axis over zero and the finite values."""
    finite = [0.0, *filter(math.isfinite, values)]
    return Axis(min(finite), max(finite) if max(finite) > min(finite) else 1.0, begin, end)


def path(xs: Sequence[float], ys: Sequence[float], x: Axis, y: Axis, *, steps: bool) -> str:
    """SVG path data, broken where a value is missing."""
    parts, drawing = [], False
    for a, b in zip(xs, ys, strict=True):
        if math.isfinite(a) and math.isfinite(b):
            parts.append(f"H{x(a):g}V{y(b):g}" if drawing and steps else f"{'ML'[drawing]}{x(a):g} {y(b):g}")
        drawing = math.isfinite(a) and math.isfinite(b)
    return "".join(parts)


@dataclass(frozen=True)
class OverlayChart:
    x: Axis
    y: Axis
    gap: Axis
    largest: float
    lines: list[tuple[str, str, str]]
    """Per series: the paths of our curve, the reference's and their difference."""


def overlay_chart(overlay: Overlay, brief: bool = False) -> OverlayChart:
    series = [_thinned(each, _BRIEF_POINTS // len(overlay.series)) if brief else each for each in overlay.series]
    x = axis([t for s in series for t in s.time], LEFT, RIGHT)
    y = axis([v for s in series for v in (*s.ours, *s.reference)], 190, 10)
    gaps = [[a - b for a, b in zip(s.ours, s.reference, strict=True)] for s in series]
    largest = max((abs(v) for each in gaps for v in each if math.isfinite(v)), default=0.0)
    gap = Axis(-(largest or 1), largest or 1, 270, 214)
    lines = [
        (
            path(s.time, s.ours, x, y, steps=overlay.steps),
            path(s.time, s.reference, x, y, steps=overlay.steps),
            path(s.time, each, x, gap, steps=overlay.steps),
        )
        for s, each in zip(series, gaps, strict=True)
    ]
    return OverlayChart(x, y, gap, largest, lines)


def _thinned(series: Series, most: int) -> Series:
    """Fewer points, among them the first, the last and that of the largest difference."""
    gaps = [abs(a - b) if math.isfinite(a - b) else 0 for a, b in zip(series.ours, series.reference, strict=True)]
    keep = sorted({*range(0, len(gaps), math.ceil(len(gaps) / most)), len(gaps) - 1, gaps.index(max(gaps))})
    points = {name: [getattr(series, name)[i] for i in keep] for name in ("time", "ours", "reference")}
    return series.model_copy(update=points)


@dataclass(frozen=True)
class SurvivalChart:
    x: Axis
    y: Axis
    lines: list[tuple[str, str]]
    """Per arm: the paths of its curve and of its marks for censoring."""


def survival_chart(efficacy: Efficacy) -> SurvivalChart:
    left = max(130, 50 + round(7.4 * min(max(map(len, efficacy.arms)), 40)))  # room for the arms' names
    x, y = axis([curve.time[-1] for curve in efficacy.curves], left, 880), Axis(0, 1, 290, 12)
    lines = [
        (
            path(curve.time, curve.estimate, x, y, steps=True),
            "".join(f"M{x(time):g} {y(value) - 4:g}v8" for time, value in curve.censored),
        )
        for curve in efficacy.curves
    ]
    return SurvivalChart(x, y, lines)
