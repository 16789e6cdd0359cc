"""Sort once, count once: the at-risk bookkeeping that every estimator shares."""

from tausurv.risksets.counts import Counts, count
from tausurv.risksets.sets import RiskSets, risk_sets

__all__ = ["Counts", "RiskSets", "count", "risk_sets"]
