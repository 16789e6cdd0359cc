"""The peaks of an AFT likelihood with delayed entry, by a search that shares nothing with either side's.

Without entry, that likelihood is concave in β/σ and 1/σ. With it, the rows' terms can level off as their tails tend to
Pareto's. So there can be a ridge that rises for ever, and in the log-logistic family several peaks.
"""

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.data.frame import ModelFrame

_STARTS, _STEP = 24, 1e-5


def _tail(family: str, z: Floats) -> tuple[Floats, Floats, Floats]:
    """The error's cumulative hazard, its log hazard, and the slope of that."""
    from scipy.special import expit, log_ndtr

    if family == "loglogistic":
        return np.logaddexp(0, z), -np.logaddexp(0, -z), expit(-z)
    if family == "lognormal":
        log_hazard = -(z**2 + np.log(2 * np.pi)) / 2 - log_ndtr(-z)
        return -log_ndtr(-z), log_hazard, np.exp(log_hazard) - z
    return np.exp(z), z, np.ones_like(z)


def peaks(frame: ModelFrame, basis: Floats, family: str) -> list[tuple[float, float]]:
    """Where climbs from fixed, scattered starts end: each height, and the information's smallest eigenvalue there.

    Both are per unit of weight. `basis` has orthonormal columns that span the model matrix with its intercept.
    """
    from scipy.optimize import minimize

    outcome, x = frame.outcome, basis * np.sqrt(frame.n)
    assert outcome.start is not None
    weight = np.ones(frame.n) if frame.weights is None else frame.weights
    weight, late, offset = weight / weight.sum(), outcome.start > 0, 0 if frame.offset is None else frame.offset
    y = np.log([outcome.time, np.where(late, outcome.start, outcome.time)]) - offset
    y = (y - y[0].mean()) / y[0].std()
    events, ends = weight * [outcome.status, 0 * late], weight * [np.ones(frame.n), -1 * late]

    def descent(theta: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood and its gradient, in β/σ and −log σ."""
        z = y * np.exp(theta[-1]) - x @ theta[:-1]
        cumulative, log_hazard, rise = _tail(family, z)
        slope = events * rise - ends * np.exp(log_hazard)
        loglik = (events * log_hazard - ends * cumulative).sum() + events.sum() * theta[-1]
        return -loglik, np.append(slope.sum(axis=0) @ x, -(slope * y).sum() * np.exp(theta[-1]) - events.sum())

    found, size = [], x.shape[1] + 1
    reaches = np.linspace(0, 6, _STARTS if family == "loglogistic" else 1)
    for start in np.random.default_rng(0).normal(size=(len(reaches), size)) * reaches[:, None]:
        start[-1] = 0.7 + start[-1] / 6
        with np.errstate(all="ignore"):
            end = minimize(descent, start, jac=True, method="BFGS", options={"gtol": 1e-10})
            bend = np.array([descent(end.x + step)[1] - descent(end.x - step)[1] for step in _STEP * np.eye(size)])
        if np.isfinite(bend).all() and np.abs(end.jac).max() < 1e-5:
            found.append((-float(end.fun), float(np.linalg.eigvalsh(bend + bend.T)[0] / (4 * _STEP))))
    return found
