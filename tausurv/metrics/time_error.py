"""The error of predicted times."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.curves.life_table import ratio
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.metrics.scoring import Influence, Score, refuse_intervals, to_score, uncensored, weighted_mean
from tausurv.models.model import Model
from tausurv.risksets import count, risk_sets
from tausurv.risksets.ordering import NEAR_TIE


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TimeError(Score):
    """`estimate` is the mean absolute error."""

    rmse: float
    horizon: float
    resolution = NEAR_TIE  # predictions that are nearly tied are the same time

    @property
    def mae(self) -> float:
        return self.estimate

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame([{"mae": self.mae, "std_err": self.std_err, "rmse": self.rmse, "horizon": self.horizon}])

    def _heading(self) -> str:
        return "Mean absolute and root mean squared error of predicted times"


def time_error(
    subject: Model | Surv | str,
    data: Any = None,
    *,
    newdata: Any = None,
    predicted_time: Any = None,
    horizon: float | None = None,
    weights: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
) -> TimeError:
    """How far min(predicted time, horizon) is from min(event time, horizon). A fit predicts its median.

    A time censored before the horizon says nothing of the error, so that row gets no weight, and the others are
    weighted by 1/G, the inverse chance of being followed that long. The horizon is by default the last event time. With
    no censoring, and a prediction for every row, there is none.

    Graf et al., Statistics in Medicine 18 (1999), with the absolute and the squared loss in time.
    """
    critical_value(conf_level)
    if isinstance(subject, str | Surv):
        if predicted_time is None or newdata is not None:
            raise InputError("Without a fit, give predicted_time=, and no newdata.")
        extras = {"predicted_time": predicted_time, "weights": weights, "cluster": cluster}
        frame = model_frame(subject, data, specials=("cluster",), **extras)
        if isinstance(subject, str) and frame.terms.covariates:
            raise InputError("The prediction goes in predicted_time=. The formula's right side is 1.")
        outcome, about, predicted = frame.outcome, frame.about(), frame.numbers("predicted_time")
        refuse_intervals(outcome, "The time error")
        sets, clusters = risk_sets(outcome, None, frame.weights), frame.units
        counts = count(sets)
    elif data is None and predicted_time is None and weights is None and cluster is None:
        scored = to_score(subject, newdata, "The time error")
        refuse_intervals(outcome := scored.outcome, "The time error")
        (sets, counts), clusters, about = scored.pooled, scored.clusters, scored.about
        predicted = subject.predicted_time(scored.rows)
    else:
        raise InputError("A fit brings its own data, predictions, weights and clusters. Score others with newdata=.")

    predicted, followed = predicted[sets.order], np.append(1.0, uncensored(counts))
    if horizon is not None:
        horizon = options.number("horizon", horizon, 0)
        last = np.count_nonzero(counts.n_risk) - 1  # rows of weight 0 may follow
        if horizon > counts.time[last] and counts.n_left[last] > 0:
            if horizon - counts.time[last] > NEAR_TIE * max(1, horizon):
                raise InputError(f"The horizon {horizon:g} is past the last follow-up, {counts.time[last]:g}.")
            horizon = float(counts.time[last])  # it is the last follow-up, but for rounding
    elif not counts.n_event.any():
        raise InputError("There are no events to take a horizon from. Give one.")
    else:
        whole = not counts.n_censor.any() and np.isfinite(predicted).all()
        horizon = np.inf if whole else float(counts.time[counts.n_event > 0][-1])

    before = np.searchsorted(counts.time, horizon)
    known = ratio((sets.status > 0) | (sets.exit >= before), followed[np.minimum(sets.exit, before)])
    known = known if sets.weight is None else known * sets.weight
    error = np.fmin(predicted, horizon) - np.minimum(counts.time, horizon)[sets.exit]  # no median means beyond it
    mae, influence = weighted_mean(np.abs(error), known)
    return TimeError(
        **about,
        assumptions=(assumptions.INDEPENDENT_CENSORING, "Censoring does not depend on the covariates."),
        estimate=mae,
        influence=Influence(influence, sets, clusters),
        conf_level=conf_level,
        rmse=float(np.sqrt(error**2 @ known / known.sum())),
        horizon=horizon,
    )
