"""A log-normal likelihood whose exact times are summed once, since their terms depend only on sums of squares."""

from dataclasses import replace

import numpy as np

from tausurv.core.arrays import Floats
from tausurv.data.surv import EXACT
from tausurv.models.full_likelihood import FullLikelihood
from tausurv.models.newton import Point
from tausurv.models.normal_tail import LOG_ROOT_TWO_PI


class SummedEvents:
    """The sums are of the residuals at `near`, which must be close to the maximum, so that nothing cancels there."""

    def __init__(self, likelihood: FullLikelihood, near: Floats) -> None:
        self._others = replace(likelihood, spans={k: span for k, span in likelihood.spans.items() if k != EXACT})
        self._near, self._weight = near[:-1], likelihood.weight_of(EXACT)
        self._squares = likelihood.squares(self._near, likelihood.spans[EXACT])

    def __call__(self, theta: Floats) -> Point:
        others, precision = self._others(theta), np.exp(-2 * theta[-1])
        residual = np.append(self._near - theta[:-1], 1)  # as a combination of the columns and the residual at `near`
        score, information = precision * self._squares @ residual, precision * self._squares
        score[-1] = squares = score @ residual
        information[-1] = information[:, -1] = 2 * score
        score[-1] -= self._weight
        loglik = -squares / 2 - self._weight * (theta[-1] + LOG_ROOT_TWO_PI)
        return Point(others.loglik + float(loglik), others.score + score, others.information + information)
