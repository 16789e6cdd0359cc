"""Concordance: how often a score puts two subjects' events in the right order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import critical_value
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.metrics.pairs import KINDS, count_pairs
from tausurv.models.cox import Cox
from tausurv.risksets import RiskSets, risk_sets


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Concordance(Result):
    estimate: float
    std_err: float
    pairs: Floats
    conf_level: float

    @property
    def counts(self) -> "pd.Series[float]":
        """The pairs that are concordant, discordant, tied in the score, tied in time, and tied in both."""
        return pd.Series(self.pairs, KINDS, name="pairs", copy=True)

    @property
    def table(self) -> pd.DataFrame:
        width = critical_value(self.conf_level) * self.std_err
        lower, upper = np.clip([self.estimate - width, self.estimate + width], 0, 1)
        return pd.DataFrame([{"estimate": self.estimate, "std_err": self.std_err, "lower": lower, "upper": upper}])

    def _heading(self) -> str:
        return "Harrell's concordance"

    def _footer(self) -> tuple[str, ...]:
        return ("Pairs: " + ", ".join(f"{count:,.10g} {kind}" for kind, count in self.counts.items()) + ".",)


def concordance(
    subject: Cox | Surv | str,
    data: Any = None,
    *,
    risk: Any = None,
    predicted_time: Any = None,
    weighting: str = "harrell",
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    conf_level: float = 0.95,
) -> Concordance:
    """The share of comparable pairs in which the subject who failed first had the higher risk. A tie counts half.

    Give a fit, or a response with one of `risk` (high means early) and `predicted_time` (high means late). Pairs are
    compared within strata. The standard error is the infinitesimal jackknife's.

    Harrell et al., JAMA 247 (1982). R: `survival::concordance`.
    """
    options.choice("weighting", weighting, ("harrell",))
    critical_value(conf_level)
    extras = {"risk": risk, "predicted_time": predicted_time, "weights": weights, "strata": strata, "cluster": cluster}
    if isinstance(subject, Cox):
        if given := [key for key, value in (extras | {"data": data}).items() if value is not None]:
            raise InputError(f"The concordance of a fit takes its data from the fit, so {given[0]} cannot be given.")
        about = {"n": subject.n, "n_dropped": subject.n_dropped, "notes": subject.notes[:1]}
        return _concordance(subject.likelihood.sets, subject.sorted_risk_score(), subject.clusters, about, conf_level)
    if (risk is None) == (predicted_time is None):
        raise InputError("State the score's direction: give risk= (high means early) or predicted_time=, but not both.")
    frame = model_frame(subject, data, specials=("strata", "cluster"), **extras)
    if isinstance(subject, str) and frame.terms.covariates:
        raise InputError("The score goes in risk= or predicted_time=. The formula's right side is 1, or strata().")
    score = frame.numbers("risk") if predicted_time is None else -frame.numbers("predicted_time")
    sets, clusters = risk_sets(frame.outcome, frame.strata, frame.weights), frame.codes("cluster")
    clusters = None if clusters is None else clusters[sets.order]
    return _concordance(sets, score[sets.order], clusters, frame.about(), conf_level)


def _concordance(
    sets: RiskSets, risk: Floats, clusters: Ints | None, about: dict[str, Any], level: float
) -> Concordance:
    pairs = count_pairs(sets, risk)
    concordant, discordant, tied = pairs.counts[:3]
    if not (total := concordant + discordant + tied) > 0:
        raise InputError("No pair is comparable: no event happens while another subject is still at risk.")
    influence = pairs.balance - (concordant - discordant) / total * pairs.comparable
    if sets.weight is not None:
        influence *= sets.weight
    if clusters is not None:
        influence = np.bincount(clusters, influence)
    return Concordance(
        **about,
        assumptions=(
            assumptions.INDEPENDENT_CENSORING,
            "Harrell's C depends on the censoring: shorter follow-up weights early events more.",
        ),
        estimate=float((concordant + tied / 2) / total),
        std_err=float(np.sqrt(influence @ influence) / (2 * total)),
        pairs=pairs.counts,
        conf_level=level,
    )
