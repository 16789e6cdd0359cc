"""The geometry of a report's inline SVG charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from reports.evidence import Overlay

LEFT, RIGHT = 62, 630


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
        rough = (self.high - self.low) / 6
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * k for k in (1, 2, 5, 10) if power * k >= rough)
        steps = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [(self(k * step), f"{k * step:.6g}") for k in steps]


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


def overlay_chart(overlay: Overlay) -> OverlayChart:
    series = overlay.series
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
