"""Where the search for an accelerated failure time model's maximum starts."""

from dataclasses import replace

import numpy as np

from tausurv.core.arrays import Bools, Floats
from tausurv.core.errors import InputError
from tausurv.data.surv import RIGHT
from tausurv.models.families import ExtremeValue, Normal
from tausurv.models.full_likelihood import ENTRY, FullLikelihood
from tausurv.models.newton import Solution, Terrain, maximize

_NESTED = ((Normal(), 0.0), (ExtremeValue(), 1.0))  # the families inside the generalized gamma, with their shapes
_LARGE, _THINNING = 30_000, 13  # a prime, so that rows in regular groups are all represented
_SHARP = 0.3  # a standard error of Q below which one peak is taken for granted
_DISTANCES = (1, 2, 4, 8, 16, 32)
_HOPELESS = 3.0  # a fall in the profile log-likelihood past which it is not followed


def search(likelihood: FullLikelihood, *, intercept: bool, fixed_scale: bool = False) -> Solution:
    """Climb from least squares. The generalized gamma climbs from the fits that it contains, and so ends above them.

    Large data starts from the maximum for a part of its rows, if that part determines every parameter.
    """
    part = likelihood.thinned(_THINNING) if likelihood.n >= _LARGE else None
    if part and any(block.kind not in (RIGHT, ENTRY) for block in part.blocks):
        pilot = search(part, intercept=intercept, fixed_scale=fixed_scale)
        if pilot.converged and not pilot.infinite.any() and pilot.aliased.sum() == fixed_scale + (not intercept):
            scale = np.exp(pilot.estimate[len(likelihood.reach)])
            solution = _climb(likelihood, pilot.estimate, ~pilot.aliased, scale)
            if solution.converged:
                return solution
    beta, spread, free = likelihood.least_squares(intercept)
    scale = 1.0 if fixed_scale or not spread > 1e-8 else spread
    theta, free = np.append(beta, np.log(scale)), np.append(free, not fixed_scale)
    if not likelihood.family.has_shape:
        return _climb(likelihood, _tamed(likelihood, theta, free), free, scale)
    starts = []
    for family, shape in _NESTED:
        inner = replace(likelihood, family=family)
        solution = _climb(inner, _tamed(inner, theta, free), free, scale)
        starts.append((solution.point.loglik, np.append(solution.estimate, shape)))
    solution = _climb(likelihood, max(starts, key=lambda start: start[0])[1], np.append(free, True), scale)
    return _highest(likelihood, solution, scale)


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


def _climb(likelihood: FullLikelihood, theta: Floats, free: Bools, scale: float) -> Solution:
    unit = np.ones(len(theta))
    unit[: len(likelihood.reach)] = likelihood.reach / scale
    terrain = Terrain(free, unit)
    solution = maximize(likelihood, theta, likelihood.weight, likelihood.weight / likelihood.n, terrain=terrain)
    # A scale or a shape that runs away leads out of the family, so that no estimate has a meaning.
    return replace(solution, converged=False) if solution.infinite[len(likelihood.reach) :].any() else solution


def _tamed(likelihood: FullLikelihood, theta: Floats, free: Bools) -> Floats:
    """Move the intercept to where Σ exp(z) is the number of events, which is a Weibull model's own maximum.

    From there no row is far into the doubly exponential tail, out of which Newton's method only crawls.
    """
    if not (free[0] and isinstance(likelihood.family, ExtremeValue)):
        return theta
    total, events = -np.inf, 0.0
    for block in likelihood.blocks:
        if block.kind != ENTRY:
            z = block.standardized(theta)[0]
            total = np.logaddexp(total, z.max() + np.log(block.weighted(np.exp(z - z.max())).sum()))
            events += block.weighted(np.full(len(z), block.kind != RIGHT)).sum()
    return np.append(theta[0] + np.exp(theta[-1]) * (total - np.log(events)), theta[1:])
