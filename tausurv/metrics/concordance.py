"""Concordance: how often a score puts two subjects' events in the right order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.metrics.pairs import KINDS, count_pairs
from tausurv.metrics.scoring import Influence, Score, to_score, uncensored
from tausurv.models.model import Model
from tausurv.risksets import Counts, RiskSets, count, risk_sets

_CAVEATS = {
    "harrell": "Harrell's C depends on the censoring: shorter follow-up weights early events more.",
    "uno": "Censoring does not depend on the score. Late events get large weights, which a horizon limits.",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Concordance(Score):
    is_share = True

    weighting: str
    horizon: float | None
    pairs: Floats

    @property
    def counts(self) -> "pd.Series[float]":
        """The pairs that are concordant, discordant, tied in the score, tied in time, and tied in both."""
        return pd.Series(self.pairs, KINDS, name="pairs", copy=True)

    @property
    def table(self) -> pd.DataFrame:
        width = critical_value(self.conf_level) * (std_err := self.std_err)
        lower, upper = np.clip([self.estimate - width, self.estimate + width], 0, 1)
        return pd.DataFrame([{"estimate": self.estimate, "std_err": std_err, "lower": lower, "upper": upper}])

    def _heading(self) -> str:
        until = "" if self.horizon is None else f", for events up to {self.horizon:g}"
        return f"{self.weighting.capitalize()}'s concordance{until}"

    def _footer(self) -> tuple[str, ...]:
        return ("Pairs: " + ", ".join(f"{count:,.10g} {kind}" for kind, count in self.counts.items()) + ".",)


def concordance(
    subject: Model | Surv | str,
    data: Any = None,
    *,
    newdata: Any = None,
    risk: Any = None,
    predicted_time: Any = None,
    weighting: str = "harrell",
    horizon: float | None = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
) -> Concordance:
    """The share of comparable pairs in which the subject who failed first had the higher risk. A tie counts half.

    Give a fit, with `newdata` for a validation set, or a response with one of `risk` (high means early) and
    `predicted_time` (high means late). Pairs are compared within strata, and only if the first event is at or before
    `horizon`. `weighting="uno"` weights a pair by 1/G(t−)², where G is the chance of still being followed. The standard
    error is the infinitesimal jackknife's, with G taken as known.

    Harrell et al., JAMA 247 (1982); Uno et al., Statistics in Medicine 30 (2011). R: `survival::concordance`.
    """
    options.choice("weighting", weighting, _CAVEATS)
    horizon = None if horizon is None else options.number("horizon", horizon)
    critical_value(conf_level)
    extras = {"risk": risk, "predicted_time": predicted_time, "weights": weights, "strata": strata, "cluster": cluster}
    if isinstance(subject, str | Surv):
        if (risk is None) == (predicted_time is None) or newdata is not None:
            raise InputError("Without a fit, give one of risk= (high means early) and predicted_time=, and no newdata.")
        frame = model_frame(subject, data, specials=("strata", "cluster"), **extras)
        if isinstance(subject, str) and frame.terms.covariates:
            raise InputError("The score goes in risk= or predicted_time=. The formula's right side is 1, or strata().")
        score = frame.numbers("risk") if predicted_time is None else -frame.numbers("predicted_time")
        sets, clusters, about = risk_sets(frame.outcome, frame.strata, frame.weights), frame.units, frame.about()
        counts, score = count(sets), score.take(sets.order)
    else:
        if given := [key for key, value in (extras | {"data": data}).items() if value is not None]:
            raise InputError(
                f"A fit brings its own data, so {given[0]} cannot be given. Score other rows with newdata=."
            )
        scored = to_score(subject, newdata, "Concordance")
        sets, counts, score, clusters, about = scored.sets, scored.counts, scored.risk, scored.clusters, scored.about

    time_weights = _time_weights(sets, counts, weighting, horizon)
    if not (total := counts.n_event @ (counts.n_left if time_weights is None else counts.n_left * time_weights)) > 0:
        until = "" if horizon is None else f" up to the horizon {horizon:g}"
        raise InputError(f"No pair is comparable: no event{until} happens while another subject is still at risk.")
    pairs = count_pairs(sets, counts, score, time_weights)
    concordant, discordant, tied = pairs.counts[:3]
    influence = pairs.balance  # in place, since fresh memory costs more than the arithmetic
    influence -= np.multiply(pairs.comparable, (concordant - discordant) / total, out=pairs.comparable)
    influence *= 0.5 / total if sets.weight is None else sets.weight * (0.5 / total)
    return Concordance(
        **about,
        assumptions=(assumptions.INDEPENDENT_CENSORING, _CAVEATS[weighting]),
        estimate=float((concordant + tied / 2) / (concordant + discordant + tied)),
        influence=Influence(influence, sets, clusters),
        conf_level=conf_level,
        weighting=weighting,
        horizon=horizon,
        pairs=pairs.counts,
    )


def _time_weights(sets: RiskSets, counts: Counts, weighting: str, horizon: float | None) -> Floats | None:
    if weighting == "harrell":
        return None if horizon is None else (sets.time <= horizon).astype(np.float64)
    if sets.start is not None:
        raise InputError("Uno's weights need follow-up from time 0, not (start, stop] rows. Use Harrell's.")
    weights = counts.previous(uncensored(counts), 1.0)
    np.divide(1, np.square(weights, out=weights), out=weights, where=weights > 0)
    counted = sets.status if sets.weight is None else sets.status * (sets.weight > 0)
    events = np.add.reduceat(counted, sets.first[sets.bounds[:-1]], dtype=np.int32)
    weights[np.repeat(events < 2, np.diff(sets.bounds))] = 1.0  # as in R, a stratum's only event is not weighted
    return weights if horizon is None else weights * (sets.time <= horizon)
