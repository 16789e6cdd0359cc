"""The cumulative incidence that cause-specific Cox models imply, with its delta-method variance."""

from collections.abc import Sequence

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError
from tausurv.core.kernels import kernel
from tausurv.data.recipe import Rows
from tausurv.models.baseline import Baseline

MAX_STEPS = 2 * 10**9
"""The limit on rows × event times × causes. Unlike a survival curve, each row's incidence is a sum of its own."""


def implied_incidence(
    baselines: Sequence[Baseline], covariance: Floats, rows: Rows, times: Floats
) -> tuple[Floats, Floats]:
    """Estimates and standard errors, each with a line per row, and a column per cause and time.

    At a time with increments hₖ that add up to h, Fₖ grows by S hₖ (1 − e⁻ʰ) / h and S shrinks by e⁻ʰ. That is the
    matrix exponential of R's `survfit`, and it keeps S + ΣFₖ = 1 however large the increments are.

    The variance adds the noise of each increment to that of β (Cheng, Fine and Wei, Biometrics 54, 1998).
    """
    first, n_causes = baselines[0], len(baselines)
    steps = np.stack([each.steps.T for each in baselines], axis=1)
    slots = np.flatnonzero(steps[:, :, 0].any(axis=1))
    bounds, stratum = np.searchsorted(slots, first.bounds), first.stratum(rows)
    if (work := int(np.diff(bounds)[stratum].sum()) * n_causes) > MAX_STEPS:
        raise InputError(
            f"The incidence of {rows.n:,} rows takes {work:.1e} steps, and the limit is {MAX_STEPS:.0e}. "
            "Predict for fewer rows at a time."
        )
    drift = np.stack([each.likelihood.drift(each.beta)[slots] for each in baselines], axis=1)
    x = np.stack([each.centred(rows) for each in baselines], axis=1)
    risk = np.minimum(np.column_stack([each.relative_risk(rows) for each in baselines]), 1e100)
    estimate, variance = np.zeros((2, rows.n, n_causes, len(times)))
    fitted = (first.time[slots], bounds, steps[slots], drift, covariance.copy())
    _incidence(x, risk, stratum, *fitted, times, np.argsort(times), estimate, variance)
    return np.minimum(estimate, 1).reshape(rows.n, -1), np.sqrt(np.maximum(variance, 0)).reshape(rows.n, -1)


@kernel
def _incidence(
    x: Floats,
    risk: Floats,
    stratum: Ints,
    time: Floats,
    bounds: Ints,
    steps: Floats,
    drift: Floats,
    covariance: Floats,
    times: Floats,
    order: Ints,
    estimate: Floats,
    variance: Floats,
) -> None:
    """Carry each row's state (F₁ … Fₖ, S) forward, with its gradient in β and its noise for a known β.

    Each F's noise is a multiple of the noise in H = −log S, plus a part of its `own`. Their variances are sums of
    positive terms, whereas a covariance matrix would cancel as F nears 1, and leave 1e-9 in its standard error.
    """
    n_causes, p = x.shape[1], x.shape[2]
    incidence, own, multiple = np.zeros(n_causes), np.zeros(n_causes), np.zeros(n_causes)
    gradient, free_gradient = np.zeros((n_causes, n_causes * p)), np.zeros(n_causes * p)
    for i in range(len(x)):
        incidence[:], own[:], multiple[:] = 0.0, 0.0, 0.0
        gradient[:], free_gradient[:] = 0.0, 0.0
        free, hazard_variance, j = 1.0, 0.0, bounds[stratum[i]]
        for t in order:
            while j < bounds[stratum[i] + 1] and time[j] <= times[t]:
                total = 0.0
                for m in range(n_causes):
                    total += risk[i, m] * steps[j, m, 0]
                stay = np.exp(-total)
                share = -np.expm1(-total) / total if total > 0 else 1.0
                bend = (stay - share) / total if total > 1e-5 else total / 3 - 0.5  # the derivative of share
                for k in range(n_causes):
                    hazard = risk[i, k] * steps[j, k, 0]
                    leave = hazard * share
                    incidence[k] += free * leave
                    multiple[k] -= free * leave
                    for a in range(n_causes * p):
                        gradient[k, a] += leave * free_gradient[a]
                    for m in range(n_causes):
                        if steps[j, m, 0] > 0:
                            slope = free * risk[i, m] * (share * (k == m) + hazard * bend)
                            for a in range(p):
                                gradient[k, m * p + a] += slope * (x[i, m, a] * steps[j, m, 0] - drift[j, m, a])
                for m in range(n_causes):
                    noise = risk[i, m] ** 2 * steps[j, m, 1]
                    if noise > 0:
                        old, new = hazard_variance / (hazard_variance + noise), noise / (hazard_variance + noise)
                        hazard_variance += noise
                        for k in range(n_causes):
                            effect = free * (share * (k == m) + risk[i, k] * steps[j, k, 0] * bend)
                            own[k] += (effect - multiple[k]) ** 2 * noise * old
                            multiple[k] = old * multiple[k] + new * effect
                free *= stay
                for m in range(n_causes):
                    slope = free * risk[i, m]
                    for a in range(p):
                        change = x[i, m, a] * steps[j, m, 0] - drift[j, m, a]
                        free_gradient[m * p + a] = stay * free_gradient[m * p + a] - slope * change
                j += 1
            for k in range(n_causes):
                estimate[i, k, t], variance[i, k, t] = incidence[k], own[k] + multiple[k] ** 2 * hazard_variance
                for a in range(n_causes * p):
                    for b in range(n_causes * p):
                        variance[i, k, t] += gradient[k, a] * covariance[a, b] * gradient[k, b]
