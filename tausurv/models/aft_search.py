"""Where the search for an accelerated failure time model's maximum starts."""

import contextlib
from dataclasses import replace

import numpy as np

from tausurv.core.arrays import Bools, Floats
from tausurv.core.errors import InputError
from tausurv.data.surv import EXACT, RIGHT
from tausurv.models.families import ExtremeValue, Logistic, Normal
from tausurv.models.full_likelihood import ENTRY, FullLikelihood
from tausurv.models.newton import Bend, Solution, Terrain, maximize
from tausurv.models.normal_events import SummedEvents

_NESTED = ((Normal(), 0.0), (ExtremeValue(), 1.0))  # the families inside the generalized gamma, with their shapes
_LARGE, _THINNING = 30_000, 13  # a prime, so that rows in regular groups are all represented
_SHARP = 0.3  # a standard error, in natural units, below which one peak is taken for granted
_DISTANCES = (1, 2, 4, 8, 16, 32)
_REACHES = np.linspace(1, 6, 32)  # how far each further start is scattered, in scales over a column's range
_HOPELESS = 3.0  # a fall in the profile log-likelihood past which it is not followed


def search(likelihood: FullLikelihood, *, intercept: bool, fixed_scale: bool = False, rough: bool = False) -> Solution:
    """Climb from least squares. The generalized gamma climbs from the fits that it contains, and so ends above them.

    Large data starts from the maximum for a part of its rows, if that part determines every parameter.
    """
    if likelihood.n >= _LARGE:
        with contextlib.suppress(InputError):  # a row outside the part may overflow at the part's maximum
            if (solution := _from_part(likelihood, intercept, fixed_scale, rough)) and solution.converged:
                return solution
    beta, spread, free = likelihood.least_squares(intercept)
    scale = 1.0 if fixed_scale or not spread > 1e-8 else spread
    theta, free = np.append(beta, np.log(scale)), np.append(free, not fixed_scale)
    if not likelihood.family.has_shape:
        solution = _climb(likelihood, _tamed(likelihood, theta, free), free, scale, rough=rough)
        uneven = isinstance(likelihood.family, Logistic) and ENTRY in likelihood.spans
        return _scattered(likelihood, solution, theta, scale) if uneven else solution
    starts = []
    for family, shape in _NESTED:
        inner = replace(likelihood, family=family)
        solution = _climb(inner, _tamed(inner, theta, free), free, scale)
        starts.append((solution.point.loglik, np.append(solution.estimate, shape)))
    solution = _climb(likelihood, max(starts, key=lambda start: start[0])[1], np.append(free, True), scale)
    return _highest(likelihood, solution, scale)


def _from_part(likelihood: FullLikelihood, intercept: bool, fixed_scale: bool, rough: bool) -> Solution | None:
    """The part also tells the third derivatives well enough for Chebyshev's correction, which saves an iteration."""
    part = likelihood.thinned(_THINNING)
    if not part.spans.keys() - {RIGHT, ENTRY}:
        return None
    pilot = search(part, intercept=intercept, fixed_scale=fixed_scale, rough=True)
    if not pilot.converged or pilot.infinite.any() or pilot.aliased.sum() != fixed_scale + (not intercept):
        return None

    def bend(theta: Floats, step: Floats) -> Floats:
        with np.errstate(all="ignore"):
            here = pilot.point if np.array_equal(theta, pilot.estimate) else part(theta)
            return _THINNING * (part(theta + step).score - here.score + here.information @ step)

    scale = np.exp(pilot.estimate[len(likelihood.reach)])
    return _climb(likelihood, pilot.estimate, ~pilot.aliased, scale, rough=rough, bend=bend)


def _scattered(likelihood: FullLikelihood, solution: Solution, theta: Floats, scale: float) -> Solution:
    """With delayed entry, a log-logistic row's term levels off as its location falls, since its tail tends to Pareto's.

    So there can be several peaks, and climbs from fixed starts around `theta` look for the highest. If only a ridge
    is higher, the peak is kept.
    """
    free, unit = ~solution.aliased, np.append(likelihood.reach / scale, 6)
    if solution.converged and (solution.variance.diagonal() * unit**2)[:-1].max() < _SHARP**2:
        return solution
    top = solution.point.loglik
    for shift in np.random.default_rng(0).normal(size=(len(_REACHES), len(theta))) * _REACHES[:, None]:
        with contextlib.suppress(InputError):  # the likelihood there is 0 to machine precision
            other = _climb(likelihood, theta + np.divide(shift, unit, np.zeros_like(shift), where=free), free, scale)
            top = max(top, other.point.loglik)
            if _is_peak(other) and other.point.loglik > solution.point.loglik + 1e-6:
                solution = other
    return replace(solution, surpassed=_is_peak(solution) and top > solution.point.loglik + 1e-6)


def _is_peak(solution: Solution) -> bool:
    return solution.converged and not solution.infinite.any()


def _highest(likelihood: FullLikelihood, solution: Solution, scale: float) -> Solution:
    """Where Q is poorly determined its profile likelihood can dip and rise again, so follow it out on both sides.

    If it only rises towards an infinite Q, the peak is kept, since no other point could serve as an estimate.
    """
    if not solution.converged or solution.variance[-1, -1] < _SHARP**2:
        return solution
    peak, free = solution, ~solution.aliased
    for side in (-1, 1):
        theta = peak.estimate
        for distance in _DISTANCES:
            start = np.append(theta[:-1], peak.estimate[-1] + side * distance)
            try:
                profile = _climb(likelihood, start, np.append(free[:-1], False), scale)
            except InputError:  # the likelihood there is 0 to machine precision
                break
            theta, gain = profile.estimate, profile.point.loglik - solution.point.loglik
            if gain > 1e-6:
                higher = _climb(likelihood, theta, free, scale)
                solution = higher if higher.converged else replace(solution, surpassed=True)
            if not -_HOPELESS * likelihood.weight / likelihood.n < gain <= 1e-6:
                break
    return solution


def _climb(
    likelihood: FullLikelihood,
    theta: Floats,
    free: Bools,
    scale: float,
    *,
    rough: bool = False,
    bend: Bend | None = None,
) -> Solution:
    """A `bend` comes with a start that is near the maximum."""
    unit = np.ones(len(theta))
    unit[: len(likelihood.reach)] = likelihood.reach / scale
    terrain = Terrain(free, unit, bend)
    summed = bend and isinstance(likelihood.family, Normal) and EXACT in likelihood.spans
    evaluate = SummedEvents(likelihood, theta) if summed else likelihood
    solution = maximize(
        evaluate, theta, likelihood.weight, likelihood.weight / likelihood.n, terrain=terrain, rough=rough
    )
    # A scale or a shape that runs away leads out of the family, so that no estimate has a meaning.
    return replace(solution, converged=False) if solution.infinite[len(likelihood.reach) :].any() else solution


def _tamed(likelihood: FullLikelihood, theta: Floats, free: Bools) -> Floats:
    """Move the intercept to where Σ exp(z) is the number of events, which is a Weibull model's own maximum.

    From there no row is far into the doubly exponential tail, out of which Newton's method only crawls.
    """
    if not (free[0] and isinstance(likelihood.family, ExtremeValue)):
        return theta
    z = likelihood.standardized(theta, exits := slice(0, likelihood.n), likelihood.y)
    weights = 1 if likelihood.weights is None else likelihood.weights[exits]
    total = z.max() + np.log((weights * np.exp(z - z.max())).sum())
    events = sum(map(likelihood.weight_of, likelihood.spans.keys() - {RIGHT, ENTRY}))
    return np.append(theta[0] + np.exp(theta[-1]) * (total - np.log(events)), theta[1:])
