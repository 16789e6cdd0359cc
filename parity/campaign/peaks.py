"""The peaks of a log-logistic likelihood with delayed entry, by a search that shares nothing with either side's.

Without entry, that likelihood is concave in β/σ and 1/σ. With it, a row's term levels off as its location falls, since
its tail tends to Pareto's. So there can be several peaks, and a ridge that rises for ever.
"""

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.data.frame import ModelFrame

_STARTS, _STEP = 24, 1e-5


def peaks(frame: ModelFrame, basis: Floats) -> list[tuple[float, float]]:
    """Where climbs from fixed, scattered starts end: each height, and the information's smallest eigenvalue there.

    Both are per unit of weight. `basis` has orthonormal columns that span the model matrix with its intercept.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    outcome, x = frame.outcome, basis * np.sqrt(frame.n)
    assert outcome.start is not None
    weight = np.ones(frame.n) if frame.weights is None else frame.weights
    weight, late, offset = weight / weight.sum(), outcome.start > 0, 0 if frame.offset is None else frame.offset
    y = np.log([outcome.time, np.where(late, outcome.start, outcome.time)]) - offset
    y = (y - y[0].mean()) / y[0].std()
    linear, logs = weight * [outcome.status, 0 * late], weight * [1 + outcome.status, -1 * late]

    def descent(theta: Floats) -> tuple[float, Floats]:
        """Minus the log-likelihood and its gradient, in β/σ and −log σ."""
        z = y * np.exp(theta[-1]) - x @ theta[:-1]
        slope = linear - logs * expit(z)
        loglik = (linear * z - logs * np.logaddexp(0, z)).sum() + linear.sum() * theta[-1]
        return -loglik, np.append(slope.sum(axis=0) @ x, -(slope * y).sum() * np.exp(theta[-1]) - linear.sum())

    found, size = [], x.shape[1] + 1
    for start in np.random.default_rng(0).normal(size=(_STARTS, size)) * np.linspace(0, 6, _STARTS)[:, None]:
        start[-1] = 0.7 + start[-1] / 6
        with np.errstate(all="ignore"):
            end = minimize(descent, start, jac=True, method="BFGS", options={"gtol": 1e-10})
            bend = np.array([descent(end.x + step)[1] - descent(end.x - step)[1] for step in _STEP * np.eye(size)])
        if np.isfinite(bend).all() and np.abs(end.jac).max() < 1e-5:
            found.append((-float(end.fun), float(np.linalg.eigvalsh(bend + bend.T)[0] / (4 * _STEP))))
    return found
