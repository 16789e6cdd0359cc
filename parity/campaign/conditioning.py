"""Which problems have no answer that two correct programs must agree on.

The rules read only the data and the model matrix. They use neither side's fit, so no disagreement can cause a case to
be set aside.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from parity.analysis import Analysis
from tausurv import FitWarning, InputError
from tausurv.core.arrays import Bools, Floats
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.risksets import risk_sets

NO_ESTIMATE, ILL_CONDITIONED = "no finite estimate", "ill-conditioned"
RULES = {
    NO_ESTIMATE: "A linear program on the data finds a direction in which the model's likelihood rises for ever, as "
    "when a level has no event, or a covariate puts the events in order.",
    ILL_CONDITIONED: "With each column of the model matrix scaled to variance 1, their covariance (for Cox and "
    "Fine-Gray, within risk sets) has an eigenvalue between 1e-14 and 1e-6. Rounding alone then moves the ninth digit "
    "of a fit. Below that range a column is aliased, and the case is compared.",
}
_ALIASED, _WELL_CONDITIONED = 1e-14, 1e-6
_SLACK = 1e-6


def set_aside(analysis: Analysis, models: Sequence[str]) -> str | None:
    """The name of the rule that applies, if one does.

    A model is "cox", "censoring" (Cox's, of the censoring times), "causes" (Cox's, of each cause), "fine_gray",
    "aalen_additive", or the name of an AFT family.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)
            return next(filter(None, (_rule(analysis, model) for model in models)), None)
    except InputError:
        return None  # both sides must refuse it


def _rule(analysis: Analysis, model: str) -> str | None:
    options, data = analysis.options, analysis.data
    if every := options.get("holdout"):
        data = data[np.arange(1, len(data) + 1) % every != 0]
    extras = {key: options.get(key) for key in ("weights", "strata", "offset", "cluster", "id", "cengroup")}
    specials, competing = ("strata", "cluster", "offset"), model in ("causes", "fine_gray")
    frame = model_frame(analysis.formula, data, specials=specials, competing=competing, intervals=True, **extras)
    x = frame.design().matrix(frame.variables, frame.n)
    if frame.weights is not None:
        counted = frame.weights > 0
        frame, x = frame.take(counted), x[counted]
    x = x[:, np.ptp(x, axis=0) > 0]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    causes = dict(enumerate(frame.outcome.causes, 1))
    chosen = [code for code, name in causes.items() if name == str(options.get("cause", 1))]
    if (events := {"cox": [1], "censoring": [0], "causes": list(causes), "fine_gray": chosen}.get(model)) is not None:
        exact, linger = options.get("ties") == "exact", model == "fine_gray"
        return next(filter(None, (_partial_likelihood(frame, x, event, exact, linger) for event in events)), None)
    if _nearly_singular(x.T @ x / len(x)):
        return ILL_CONDITIONED
    return NO_ESTIMATE if model != "aalen_additive" and _unbounded(frame, x, model != "exponential") else None


def _nearly_singular(covariance: Floats) -> bool:
    eigenvalues = np.linalg.eigvalsh(covariance)
    return bool(((eigenvalues > _ALIASED) & (eigenvalues < _WELL_CONDITIONED)).any())


def _partial_likelihood(frame: ModelFrame, x: Floats, event: int, exact: bool, linger: bool) -> str | None:
    """`event` is the status that is modelled. Those with a competing event stay at risk if they `linger`."""
    sets = risk_sets(frame.outcome, frame.strata, None)
    x, failed = x[sets.order], sets.status == event
    if not failed.any() or not x.size:
        return None
    slot = sets.exit[failed, None]
    entry = sets.bounds[sets.stratum] if sets.entry is None else sets.entry
    at_risk = (entry <= slot) & ((slot <= sets.exit) | (linger & ~failed & (sets.status > 0)))  # a row per event
    size = at_risk.sum(axis=1)
    means = np.column_stack([np.einsum("ij,j->i", at_risk, column) for column in x.T]) / size[:, None]
    share = np.einsum("ij,i->j", at_risk, 1 / size)
    if _nearly_singular(((x.T * share) @ x - means.T @ means) / len(means)):
        return ILL_CONDITIONED
    if exact:  # tied events do not compete with one another
        at_risk &= ~(failed & (slot == sets.exit))
    return NO_ESTIMATE if _monotone(x, x[failed], at_risk, (x[failed] - means).sum(axis=0)) else None


def _monotone(x: Floats, events: Floats, rivals: Bools, score: Floats) -> bool:
    """Whether some b gives every event a score xb no lower than its rivals', and some a higher one.

    There is a constraint for every such pair, so they are added only as they are broken (Kelley's cutting planes).
    """
    constraints, rows = np.zeros((1, x.shape[1])), np.arange(len(events))
    while (b := _direction(score, constraints)) is not None:
        order = np.argsort(-(x @ b))
        strongest = order[rivals[:, order].argmax(axis=1)]
        gaps = (x[strongest] - events) * rivals[rows, strongest][:, None]
        if (gaps @ b).max() <= _SLACK:
            return True
        constraints = np.vstack([constraints, gaps[np.argsort(-(gaps @ b))[:20]]])
    return False


def _unbounded(frame: ModelFrame, x: Floats, free_scale: bool) -> bool:
    """In b = β/σ and c = 1/σ, a row's likelihood depends on z = c log t − xb, and on c. It never falls along a
    direction that keeps z at an event, lowers it at a lower limit, raises it at an upper one, and does not lower c."""
    outcome = frame.outcome
    if outcome.time.min() <= 0:
        return False
    z, z_upper = (
        np.column_stack([-np.ones(len(x)), -x, (np.log(t) - np.log(outcome.time).mean()) * free_scale])
        for t in (outcome.time, outcome.time if outcome.upper is None else np.fmax(outcome.upper, outcome.time))
    )
    status, scale = outcome.status, -np.eye(z.shape[1])[-1:] * free_scale
    constraints = np.vstack([z[status != 2], -z[(status == 1) | (status == 2)], -z_upper[status == 3], scale])
    return _direction(-constraints.sum(axis=0), constraints) is not None


def _direction(gain: Floats, constraints: Floats) -> Floats | None:
    """The b in the unit box with constraints · b ≤ 0 that has the highest gain · b, if that is above 0."""
    from scipy.optimize import linprog

    best = linprog(-gain, constraints, np.zeros(len(constraints)), bounds=(-1, 1))
    return best.x if best.success and gain @ np.asarray(best.x) > 100 * _SLACK else None
