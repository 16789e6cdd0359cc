"""The Newton-Raphson solver that the likelihood models share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tausurv.core.arrays import Bools, Floats
from tausurv.core.errors import InputError, listing, warn
from tausurv.core.linalg import independent_columns, inverse

MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
_SETTLED = 1e-11  # a step this small, in a parameter's natural unit, changes nothing that is reported
_FLAT = 1e-11  # twice the gain in log-likelihood that is still to be had, per unit of weight
_RUNAWAY = 1e-3
_LONGEST = 2.0  # in natural units, the longest first step on a likelihood that is not concave; later ones may grow

Bend = Callable[[Floats, Floats], Floats]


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
    iterations: int
    converged: bool
    step: Floats
    """The step that was still to be taken when iteration stopped."""
    noticeable: Floats
    """A step that is this long at a flat point shows a parameter on its way to infinity."""
    adrift: Bools | bool = False
    """Which parameters the likelihood no longer depends on, once others have gone that way."""
    surpassed: bool = False
    """This is a local maximum, and the likelihood was found to be higher towards the edge of the model."""

    @property
    def infinite(self) -> Bools:
        return (np.abs(self.step) > self.noticeable) | self.adrift

    def mapped(self, matrix: Floats, rows: Bools) -> Solution:
        """The solution for some `rows` of matrix @ θ. Its two points stay those of θ."""
        matrix, aliased = matrix[rows], self.aliased[rows]
        estimate, variance = matrix @ self.estimate, matrix @ self.variance @ matrix.T
        steps: dict[str, Any] = {"step": matrix @ self.step, "noticeable": self.noticeable[rows]}
        return replace(self, estimate=estimate, variance=variance, aliased=aliased, **steps)

    def warn_if_unsafe(self, names: Sequence[str]) -> None:
        if not self.converged:
            warn(f"The fit did not converge in {self.iterations} iterations, so its estimates cannot be trusted.")
        elif self.infinite.any():
            warn(
                f"The coefficient of {listing(np.array(names)[self.infinite].tolist())} may be infinite: the "
                "likelihood keeps rising along it, as when a group has no events. Its estimate and test mean nothing."
            )


@dataclass(frozen=True, eq=False)
class Terrain:
    """What the information cannot tell about a likelihood that is not concave."""

    free: Bools
    """Which parameters to estimate."""
    unit: Floats
    """The reciprocal of a change in each parameter that alters the fit by a fair amount."""
    bend: Bend | None = None
    """Given θ and a step, a cheap guess at what the score will be after it, beyond what the information foretells."""


def maximize(
    evaluate: Callable[[Floats], Point],
    start: Floats,
    weight: float,
    mean_weight: float = 1.0,
    *,
    gradient_rule: bool = False,
    terrain: Terrain | None = None,
    rough: bool = False,
) -> Solution:
    """Climb by Newton steps, bent by a guess at the third derivatives, and halved until the likelihood rises.

    `weight` is the total weight of the events. With the information at the start it gives each parameter a natural
    unit, so that convergence does not depend on the covariates' units. Iteration goes on to full precision,
    unless SAS's `gradient_rule` takes plain steps and stops once gᵀH⁻¹g falls below 1e-8 of the log-likelihood.
    A `rough` search, for a start, stops as soon as no parameter can be running away.

    A likelihood that is not concave comes with its `terrain`. Where its information is indefinite the step uses the
    absolute eigenvalues, and so still goes uphill. Such a point never counts as a maximum.
    """
    with np.errstate(all="ignore"):
        estimate, first = start.copy(), evaluate(start)
    if not (np.isfinite(first.loglik) and np.isfinite(first.information).all()):
        raise InputError("The likelihood overflows. Rescale the covariates, the offset or the weights.")
    if terrain is None:
        free = independent_columns(first.information, first.gross)
        unit = np.sqrt(np.abs(first.information.diagonal()) / weight)
    else:
        free, unit = terrain.free, terrain.unit
    point, block, definite = first, np.ix_(free, free), True
    variance, step = np.zeros_like(first.information), np.zeros_like(start)
    last_gain, converged, iterations = np.inf, False, 0
    last: tuple[Floats, Point] | None = None
    while True:
        try:
            variance[block], definite = inverse(point.information[block]), True
        except np.linalg.LinAlgError:
            # Along a runaway direction, the information has sunk into rounding noise.
            converged = definite and last_gain < np.sqrt(_FLAT)
            if converged or terrain is None:
                break
            variance[block], definite = _absolute_inverse(point.information[block], unit[free]), False
        step = variance @ point.score
        gain = float(step @ point.score) / mean_weight
        if gradient_rule and iterations and gain * mean_weight < 1e-8 * (abs(point.loglik) + 1e-6):
            converged = True
            break
        length = np.abs(step * unit).max(initial=0)
        # Near a maximum the gain falls quadratically. If it is tiny and falls slowly, there is only noise or a runaway.
        # The variance is from before the last step. Where the likelihood is flat, a step changes it by more.
        flatness = (variance.diagonal() * unit**2).max(initial=1)
        if length < (_RUNAWAY if rough else _SETTLED / flatness) or last_gain / 100 < gain < _FLAT:
            converged = definite
            break
        move = step if terrain is None else step * min(1, (_LONGEST + iterations) / length)
        if terrain is not None and terrain.bend and _bend_pays(length):
            move = move + _modest(variance @ terrain.bend(estimate, move), unit, length)
        elif last is not None and definite and not gradient_rule and np.sqrt(_SETTLED) < length < 1:
            move = move + _modest(variance @ _bend_from(last[1], point, estimate - last[0], move), unit, length)
        if iterations == MAX_ITERATIONS or (climbed := _climb(evaluate, estimate, point, move)) is None:
            break
        last, (estimate, point), last_gain, iterations = (estimate, point), climbed, gain, iterations + 1
    with np.errstate(divide="ignore"):
        noticeable = _RUNAWAY * np.maximum(1 / unit, np.abs(estimate) / 100)
    if not definite:
        variance[block] = np.nan
    solution = Solution(estimate, variance, first, point, ~free, iterations, bool(converged), step, noticeable)
    if gradient_rule and solution.infinite.any():  # an early stop can leave a long step towards a finite maximum
        runs_on = maximize(evaluate, start, weight, mean_weight, terrain=terrain).infinite
        return replace(solution, noticeable=np.where(runs_on, noticeable, np.inf))
    polish = converged and not solution.infinite.any() and not gradient_rule and not rough
    return replace(solution, estimate=estimate + step) if polish else solution


def _bend_pays(length: float) -> bool:
    """The error is about squared by each step, and a bend divides it by 30 or so. That may save the last iteration."""
    return 1e-2 < length < 1 or np.sqrt(_SETTLED) < length < np.sqrt(100 * _SETTLED)


def _bend_from(before: Point, point: Point, moved: Floats, step: Floats) -> Floats:
    """The bend, from the third derivatives along the last move, which its two ends tell.

    Steps from β = 0 keep much the same direction, so this usually saves an iteration. It is 0 unless the steps are
    shrinking fast, as they do not on the way to infinity. Schnabel and Chow, SIAM Journal on Optimization 1 (1991).
    """
    pull = point.information @ moved
    if not abs(along := pull @ step) < 0.3 * (whole := pull @ moved):
        return np.zeros_like(step)
    share, change = along / whole, point.information - before.information
    cubic = before.score - point.score - pull + change @ moved / 2  # what the trapezoid rule misses of the scores
    return 3 * share**2 * cubic - change @ (share * step - share**2 / 2 * moved)


def _modest(correction: Floats, unit: Floats, length: float) -> Floats | float:
    """A correction to a step counts only if it is much the shorter."""
    return correction if np.abs(correction * unit).max() < length / 4 else 0.0


def _absolute_inverse(information: Floats, unit: Floats) -> Floats:
    """The inverse of the positive definite matrix that has the same eigenvectors and the absolute eigenvalues."""
    values, vectors = np.linalg.eigh(information / unit / unit[:, None])
    vectors /= unit[:, None]
    return vectors / np.maximum(np.abs(values), 1e-10 * np.abs(values).max(initial=1e-100)) @ vectors.T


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
