"""The Newton-Raphson solver that the likelihood models share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Bools, Floats
from tausurv.core.errors import InputError, listing, warn
from tausurv.core.linalg import independent_columns, inverse

MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
_SETTLED = 1e-11  # a step this small, in a parameter's natural unit, changes nothing that is reported
_FLAT = 1e-11  # twice the gain in log-likelihood that is still to be had, per unit of weight
_RUNAWAY = 1e-3


@dataclass(frozen=True, eq=False)
class Point:
    """A log-likelihood with its gradient and its negative Hessian."""

    loglik: float
    score: Floats
    information: Floats
    gross: Floats | None = None
    """The information's diagonal before anything was subtracted from it, which sets its rounding noise."""


@dataclass(frozen=True, eq=False)
class Solution:
    """An aliased parameter stays at its start, with zero variance. An infinite one stays where iteration stopped."""

    estimate: Floats
    variance: Floats
    start: Point
    point: Point
    aliased: Bools
    infinite: Bools
    iterations: int
    converged: bool

    def warn_if_unsafe(self, names: Sequence[str]) -> None:
        if not self.converged:
            warn(f"The fit did not converge in {self.iterations} iterations, so its estimates cannot be trusted.")
        elif self.infinite.any():
            warn(
                f"The coefficient of {listing(np.array(names)[self.infinite].tolist())} may be infinite: the "
                "likelihood keeps rising along it, as when a group has no events. Its estimate and test mean nothing."
            )


def maximize(
    evaluate: Callable[[Floats], Point],
    start: Floats,
    weight: float,
    mean_weight: float = 1.0,
    *,
    gradient_rule: bool = False,
) -> Solution:
    """Climb by Newton steps, halving any step that does not raise the likelihood.

    `weight` is the total weight of the events. With the information at the start it gives each parameter a natural
    unit, so that convergence does not depend on the covariates' units. Iteration goes on to full precision,
    unless SAS's `gradient_rule` stops it once gᵀH⁻¹g falls below 1e-8 of the log-likelihood.
    """
    with np.errstate(all="ignore"):
        estimate, first = start.copy(), evaluate(start)
    if not (np.isfinite(first.loglik) and np.isfinite(first.information).all()):
        raise InputError("The likelihood overflows. Rescale the covariates, the offset or the weights.")
    point, free = first, independent_columns(first.information, first.gross)
    block, unit = np.ix_(free, free), np.sqrt(np.abs(first.information.diagonal()) / weight)
    variance, step = np.zeros_like(first.information), np.zeros_like(start)
    last_gain, converged, iterations = np.inf, False, 0
    while True:
        try:
            variance[block] = inverse(point.information[block])
        except np.linalg.LinAlgError:  # along a runaway direction, the information has sunk into rounding noise
            converged = last_gain < np.sqrt(_FLAT)
            break
        step = variance @ point.score
        gain = float(step @ point.score) / mean_weight
        if gradient_rule and iterations and gain * mean_weight < 1e-8 * (abs(point.loglik) + 1e-6):
            converged = True
            break
        # Near a maximum the gain falls quadratically. If it is tiny and falls slowly, there is only noise or a runaway.
        if np.abs(step * unit).max(initial=0) < _SETTLED or last_gain / 100 < gain < _FLAT:
            converged = True
            break
        if iterations == MAX_ITERATIONS or (climbed := _climb(evaluate, estimate, point, step)) is None:
            break
        (estimate, point), last_gain, iterations = climbed, gain, iterations + 1
    infinite = np.abs(step * unit) > _RUNAWAY * np.maximum(1, np.abs(estimate * unit) / 100)
    if converged and not infinite.any() and not gradient_rule:
        estimate = estimate + step
    return Solution(estimate, variance, first, point, ~free, infinite, iterations, bool(converged))


def _climb(
    evaluate: Callable[[Floats], Point], estimate: Floats, point: Point, step: Floats
) -> tuple[Floats, Point] | None:
    floor = point.loglik - 1e-12 * (1 + abs(point.loglik))  # rounding may hide the last gains
    for halvings in range(_MAX_HALVINGS):
        moved = estimate + step / 2**halvings
        with np.errstate(all="ignore"):
            trial = evaluate(moved)
        if floor <= trial.loglik < np.inf and np.isfinite(trial.information).all():
            return moved, trial
    return None
