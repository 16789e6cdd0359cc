"""The transforms that learn from the data: `poly`, `ns`, `scale` and `cut`.

Each has a learning step, whose outcome a fit keeps, and a step that applies it to the same or to new data.
"""

from itertools import pairwise

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError


def learn_polynomial(x: Floats, degree: int) -> tuple[Floats, Floats]:
    """The three-term recurrence of the polynomials that are orthogonal over x: its centres and squared norms."""
    if np.isnan(x).any():
        raise InputError("poly() cannot take missing values. Drop those rows first, or use raw = TRUE.")
    if degree >= len(np.unique(x)):
        raise InputError(f"poly() of degree {degree} needs more than {degree} distinct values.")
    centres, norms = np.zeros(degree), np.full(degree + 1, float(len(x)))
    last = np.ones(len(x))
    for k in range(degree):
        centres[k] = (x * last) @ last / norms[k]
        last = _monic(x, centres[: k + 1], norms)[:, -1]
        norms[k + 1] = last @ last
    return centres, norms


def polynomial(x: Floats, centres: Floats, norms: Floats) -> Floats:
    return _monic(x, centres, norms) / np.sqrt(norms[1:])


def _monic(x: Floats, centres: Floats, norms: Floats) -> Floats:
    columns = [np.zeros(len(x)), np.ones(len(x))]
    for k, centre in enumerate(centres):
        columns.append((x - centre) * columns[-1] - norms[k] / norms[max(k - 1, 0)] * columns[-2])
    return np.column_stack(columns[2:])


def learn_knots(x: Floats, df: int, knots: Floats | None, boundary: Floats | None) -> Floats:
    """All knots of a natural spline, boundary included. By default they are quantiles of x."""
    x = x[~np.isnan(x)]
    low, high = (x.min(), x.max()) if boundary is None else (boundary.min(), boundary.max())
    if knots is None:
        inside = x[(x >= low) & (x <= high)]
        knots = np.quantile(inside, np.linspace(0, 1, df + 1)[1:-1]) if len(inside) else np.array([low])
    if not (low < high and ((low < knots) & (knots < high)).all()):
        raise InputError("The knots of ns() must lie strictly inside its boundary. Lower df, or give knots = c(...).")
    return np.concatenate([[low], np.sort(knots), [high]])


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """Cubic B-splines without the first, rotated onto those with no curvature at the boundary, and linear beyond it."""
    from scipy.interpolate import BSpline

    padded = np.concatenate([knots[:1].repeat(3), knots, knots[-1:].repeat(3)])
    splines = BSpline(padded, np.eye(len(padded) - 4)[:, 1:], 3)
    inside = np.clip(x, knots[0], knots[-1])
    basis = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    rotation, _ = np.linalg.qr(splines(knots[[0, -1]], 2).T, mode="complete")
    return basis @ rotation[:, 2:]


def learn_scale(x: Floats, center: bool | float, scale: bool | float) -> tuple[float, float]:
    x = x[~np.isnan(x)]
    shift = float(x.mean()) if center is True else float(center)
    if scale is True:
        return shift, float(np.sqrt(np.sum((x - shift) ** 2) / max(1, len(x) - 1)))
    return shift, float(scale) or 1.0


def learn_breaks(x: Floats, count: int) -> Floats:
    """Equal intervals over the range of x, widened by a thousandth so that the extremes fall inside."""
    low, high = np.nanmin(x), np.nanmax(x)
    if not 0 < high - low < np.inf:
        raise InputError("cut() into a number of intervals needs finite values that vary.")
    breaks = np.linspace(low, high, count + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    return breaks


def interval_labels(breaks: Floats, right: bool, include_lowest: bool) -> list[str]:
    """`(a,b]`, with three digits or as many more as tell the breaks apart."""
    for digits in range(3, 18):
        ends = [f"{value + 0.0:.{digits}g}".replace("inf", "Inf") for value in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf" and ends[-1] == "Inf":
        ends[-1] = " Inf"  # R pads it to the width of the other
    labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if include_lowest and right:
        labels[0] = "[" + labels[0][1:]
    elif include_lowest:
        labels[-1] = labels[-1][:-1] + "]"
    return labels
