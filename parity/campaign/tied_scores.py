"""Ranks that hang on rounding. Only a fit can show them, so this rule, unlike the others, reads tausurv's."""

import warnings

import numpy as np

from parity.analysis import Analysis
from parity.method import Call, method_named
from parity.tolerances import FIT
from tausurv import FitWarning, InputError
from tausurv.metrics.scoring import Scored
from tausurv.models.regression import Regression

TIED_SCORES = "tied scores"
TIED_SCORES_RULE = {
    TIED_SCORES: "A concordance or R_E ranks the scores of a Cox or AFT fit, and two rows of a stratum that differ in "
    "their covariates get scores within 1e-9, which is the tolerance of a fit. That happens where the scores are "
    "equal in exact arithmetic. Rounding then decides whether the pair is tied, concordant or discordant."
}
_METHODS = ("concordance", "explained_variation", "compare_models")


def ranks_tied_scores(analysis: Analysis) -> bool:
    make_call = method_named(analysis.method).call
    if analysis.method not in _METHODS or not make_call or {"risk", "predicted_time"} & analysis.options.keys():
        return False
    try:
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            call = make_call(analysis)
            held_out = call.keywords.get("newdata")
            newdata = held_out.run(analysis.data) if isinstance(held_out, Call) else None
            return any(_ties(Scored(fit.run(analysis.data), newdata)) for fit in call.arguments)
    except InputError:
        return False


def _ties(scored: Scored) -> bool:
    fit, rows = scored.fit, scored.rows
    if not isinstance(fit, Regression):
        return False
    stratum = np.zeros(rows.n) if rows.strata is None else rows.strata.values
    order = np.lexsort([score := fit.risk_score(rows), stratum])
    estimated = fit.coef[list(fit.recipe.design.names)].notna().to_numpy()
    differ = np.diff(rows.x[order][:, estimated], axis=0).any(axis=1)
    return bool((differ & (np.diff(score[order]) < FIT) & (np.diff(stratum[order]) == 0)).any())
