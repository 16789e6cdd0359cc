"""Which problems have no answer that two correct programs must agree on.

The rules read only the data and the model matrix. They use neither side's fit, so no disagreement can cause a case to
be set aside.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from parity.analysis import Analysis
from parity.campaign.peaks import peaks
from parity.tolerances import CLOSED_FORM, FIT
from tausurv import FitWarning, InputError
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.risksets import risk_sets

NO_ESTIMATE, ILL_CONDITIONED, SATURATED = "no finite estimate", "ill-conditioned", "saturated"
SEVERAL_PEAKS = "several peaks"
RULES = {
    NO_ESTIMATE: "A linear program on the data finds a direction in which the model's likelihood rises for ever, as "
    "when a level has no event, or a covariate puts the events in order. Or no covariate varies within any risk set, "
    "so that the partial likelihood is flat. Or, on up to 300 rows, hazards at its maximum differ by a factor of "
    "1e154, so that their variances overflow. Or the highest point of an AFT likelihood with delayed entry is "
    "on a ridge whose curvature is below 1e-6.",
    ILL_CONDITIONED: "A change of 1e-15 in a covariance matrix of scaled columns moves a solution by up to 1e-15 / λ, "
    "where λ is its smallest eigenvalue. That is above the tolerance if λ is below 1e-6 for a fit, or 1e-4 for "
    "Aalen's model. Below 1e-14 a column is aliased, and the case is compared. The matrix is the columns' covariance: "
    "for Cox and Fine-Gray within risk sets, and on up to 300 rows also at the maximum of Breslow's unweighted "
    "likelihood; for Aalen's model in any risk set that is used, and that of its test.",
    SATURATED: "The covariates of an AFT model fit every log time exactly. Or the variance is robust, and the "
    "clusters are so few or so placed that it is 0 for some combination of the parameters. What is reported is then "
    "rounding noise.",
    SEVERAL_PEAKS: "A log-logistic likelihood with delayed entry has local maxima of different heights, in a search "
    "from 24 fixed starts. Which of them Newton's method reaches depends on its start and its steps.",
}
ROUNDING = 1e-15
"""The relative error that a few roundings leave. A problem that magnifies it beyond its tolerance is set aside."""
_ALIASED, _WELL_CONDITIONED, _FOR_ELEVEN_DIGITS = 1e-14, ROUNDING / FIT, ROUNDING / CLOSED_FORM
_SLACK = 1e-6
_FEW_ROWS = 300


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
        held_out = data[every] == 1 if isinstance(every, str) else np.arange(1, len(data) + 1) % every == 0
        data = data[held_out == (model == "censoring")]  # a score models the censoring of the rows that it scores
    extras = {key: options.get(key) for key in ("weights", "strata", "offset", "cluster", "id", "cengroup")}
    specials, competing = ("strata", "cluster", "offset"), model in ("causes", "fine_gray")
    frame = model_frame(analysis.formula, data, specials=specials, competing=competing, intervals=True, **extras)
    x = frame.design().matrix(frame.variables, frame.n)
    if frame.weights is not None:
        counted = frame.weights > 0
        frame, x = frame.take(counted), x[counted]
    flat = bool(x.size) and not np.ptp(x, axis=0).any()
    x = x[:, np.ptp(x, axis=0) > 0]
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    causes = dict(enumerate(frame.outcome.causes, 1))
    chosen = [code for code, name in causes.items() if name == str(options.get("cause", 1))]
    if (events := {"cox": [1], "censoring": [0], "causes": list(causes), "fine_gray": chosen}.get(model)) is not None:
        if flat and np.isin(frame.outcome.status, events).any():
            return NO_ESTIMATE
        exact, linger = options.get("ties") == "exact", model == "fine_gray"
        robust = options.get("robust", frame.units is not None or frame.fractional_weights or linger)
        rules = (_partial_likelihood(frame, x, event, exact, linger, robust) for event in events)
        return next(filter(None, rules), None)
    if model == "aalen_additive":
        nmin, test = options.get("nmin", 3 * x.shape[1]), options.get("test", "aalen")
        return ILL_CONDITIONED if _fragile_regression(frame, x, nmin, test) else None
    if _nearly_singular(x.T @ x / len(x)):
        return ILL_CONDITIONED
    if _unbounded(frame, x, model != "exponential"):
        return NO_ESTIMATE
    if _saturated(frame, x, options.get("robust", frame.clustered)):
        return SATURATED
    return _uneven(frame, x, model) if model in ("weibull", "lognormal", "loglogistic") else None


def _uneven(frame: ModelFrame, x: Floats, family: str) -> str | None:
    """Whether the highest point that is found is on a flat ridge, or is one of several peaks."""
    if frame.outcome.start is None or frame.outcome.start.min() < 0 or not (found := peaks(frame, _basis(x), family)):
        return None
    highest, curvature = max(found)
    if curvature < _WELL_CONDITIONED:
        return NO_ESTIMATE
    return (
        SEVERAL_PEAKS if any(height < highest - _SLACK and bend > _WELL_CONDITIONED for height, bend in found) else None
    )


def _basis(x: Floats) -> Floats:
    """Orthonormal columns that span the intercept and those of x."""
    vectors, sizes, _ = np.linalg.svd(np.column_stack([np.ones(len(x)), x]), full_matrices=False)
    return vectors[:, sizes**2 > _ALIASED * len(x)]


def _nearly_singular(covariance: Floats, bound: float = _WELL_CONDITIONED) -> bool:
    eigenvalues = np.linalg.eigvalsh(covariance)
    return bool(((eigenvalues > _ALIASED) & (eigenvalues < bound)).any())


def _fragile_regression(frame: ModelFrame, x: Floats, nmin: float, test: str) -> bool:
    """Whether the covariance is nearly singular in some risk set that the fit uses, or that of its test is."""
    outcome, p = frame.outcome, x.shape[1]
    events = np.flatnonzero(outcome.status)
    times = outcome.time[events, None]
    weight = (times <= outcome.time) * (1.0 if frame.weights is None else frame.weights)
    if outcome.start is not None:
        weight *= outcome.start < times
    distinct, first = np.unique(times, return_index=True)
    enough = np.isin(times[:, 0], distinct[: np.count_nonzero(weight[first].sum(axis=1) >= nmin)])
    if not (p and enough.any()):
        return False
    weight, events = weight[enough] / weight[enough].sum(axis=1, keepdims=True), events[enough]
    means, squares = weight @ x, weight @ (x[:, :, None] * x[:, None]).reshape(len(x), p * p)
    covariance = squares.reshape(len(weight), p, p) - means[:, :, None] * means[:, None]
    if _nearly_singular(covariance, _FOR_ELEVEN_DIGITS):
        return True
    regular = np.linalg.eigvalsh(covariance)[:, 0] > _ALIASED
    inverse, events = np.linalg.inv(covariance[regular]), events[regular]
    steps = (inverse @ (x[events] - means[regular])[:, :, None])[:, :, 0]
    steps /= np.diagonal(inverse, axis1=1, axis2=2) if test == "aalen" else 1.0
    steps *= 1.0 if frame.weights is None else frame.weights[events, None]
    steps /= np.maximum(np.linalg.norm(steps, axis=0), _SLACK)
    return _nearly_singular(steps.T @ steps, _FOR_ELEVEN_DIGITS)


def _partial_likelihood(
    frame: ModelFrame, x: Floats, event: int, exact: bool, linger: bool, robust: bool
) -> str | None:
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
    rivals = at_risk & ~(failed & (slot == sets.exit)) if exact else at_risk  # exactly tied events do not compete
    if not any((rivals & (column != column[failed, None])).any() for column in x.T):
        return NO_ESTIMATE
    if _monotone(x, x[failed], rivals, (x[failed] - means).sum(axis=0)):
        return NO_ESTIMATE
    if len(x) > _FEW_ROWS:
        return None
    units = np.arange(len(x)) if frame.units is None else frame.units[sets.order]
    return _at_the_maximum(x, failed, at_risk, units if robust else None)


def _at_the_maximum(x: Floats, failed: Bools, at_risk: Bools, clusters: Ints | None) -> str | None:
    """Few rows can come close to having no finite estimate, which shows only at the maximum."""

    def moments(x: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's chance to be each event, the risk sets' means, and the information per event."""
        score = np.where(at_risk, x @ b, -np.inf)
        chance = np.exp(score - score.max(axis=1, keepdims=True))
        chance /= chance.sum(axis=1, keepdims=True)
        means = chance @ x
        return chance, means, ((x.T * chance.sum(axis=0)) @ x - means.T @ means) / len(means)

    values, vectors = np.linalg.eigh(moments(x, np.zeros(x.shape[1]))[2])
    x = x @ vectors[:, values > _ALIASED]
    if not x.size:
        return None
    b = np.zeros(x.shape[1])
    for _ in range(500):
        chance, means, information = moments(x, b)
        if np.linalg.eigvalsh(information).min() < _WELL_CONDITIONED:
            return ILL_CONDITIONED
        if np.ptp(x @ b) > np.log(np.finfo(float).max) / 2:
            return NO_ESTIMATE
        step = np.linalg.solve(information, (x[failed] - means).mean(axis=0))
        if (length := np.abs(x @ step).max()) < _SLACK:
            break
        b += step / max(1, length / 2)
    if clusters is None:
        return None
    scores, sums = chance.T @ means - chance.sum(axis=0)[:, None] * x, np.zeros((clusters.max() + 1, len(b)))
    scores[failed] += x[failed] - means
    np.add.at(sums, clusters, scores)
    ratios = np.linalg.eigvals(np.linalg.solve(information, sums.T @ sums / len(means)))
    return SATURATED if np.abs(ratios).min() < _SLACK else None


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


def _saturated(frame: ModelFrame, x: Floats, robust: bool) -> bool:
    if frame.outcome.time.min() <= 0:
        return False
    basis, y = _basis(x), np.log(frame.outcome.time) - (0 if frame.offset is None else frame.offset)
    if np.abs(y - basis @ (basis.T @ y)).max() < _SLACK:
        return True
    if not robust:
        return False
    # A cluster's share of the basis has an eigenvalue of 1 if the other rows leave that direction undetermined.
    units = np.arange(len(x)) if frame.units is None else frame.units
    shares = np.zeros((units.max() + 1, basis.shape[1], basis.shape[1]))
    np.add.at(shares, units, basis[:, :, None] * basis[:, None])
    return bool(len(shares) <= basis.shape[1] + 1 or np.linalg.eigvalsh(shares).max() > 1 - _SLACK)


def _direction(gain: Floats, constraints: Floats) -> Floats | None:
    """The b in the unit box with constraints · b ≤ 0 that has the highest gain · b, if that is above 0."""
    from scipy.optimize import linprog

    best = linprog(-gain, constraints, np.zeros(len(constraints)), bounds=(-1, 1))
    return best.x if best.success and gain @ np.asarray(best.x) > 100 * _SLACK else None
