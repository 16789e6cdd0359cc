"""The log-rank test and its weighted forms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import chi_square_p_value
from tausurv.core.errors import InputError, listing
from tausurv.core.kernels import kernel
from tausurv.core.linalg import quadratic_form
from tausurv.core.result import Result
from tausurv.curves.curve import labels
from tausurv.curves.kaplan_meier import product_limit
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts, count, risk_sets
from tausurv.risksets.counts import add_exactly

MAX_GROUPS = 1_000
WEIGHTINGS = {
    "logrank": "Log-rank test",
    "gehan-breslow": "Gehan-Breslow test",
    "tarone-ware": "Tarone-Ware test",
    "peto-peto": "Peto-Peto test",
    "modified-peto-peto": "Modified Peto-Peto test",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogRank(Result):
    name: str
    statistic: float
    df: int
    groups: tuple[str, ...]
    size: Ints
    observed: Floats
    expected: Floats
    vcov: Floats
    """The covariance of observed − expected."""

    @property
    def p_value(self) -> float:
        return float(chi_square_p_value(self.statistic, self.df)) if self.df else 1.0

    @property
    def table(self) -> pd.DataFrame:
        group = labels(np.arange(len(self.groups)), self.groups)
        return pd.DataFrame({"group": group, "n": self.size, "observed": self.observed, "expected": self.expected})

    def _heading(self) -> str:
        return self.name

    def _footer(self) -> tuple[str, ...]:
        return (f"Chi-square = {self.statistic:.5g} on {self.df} degrees of freedom, p = {self.p_value:.4g}.",)


def logrank(
    response: str | Surv,
    data: Any = None,
    *,
    strata: Any = None,
    rho: float = 0,
    gamma: float = 0,
    weighting: str = "logrank",
) -> LogRank:
    """Test whether groups share one hazard, within strata, by comparing observed and expected events.

    Each time is weighted by S^rho (1 − S)^gamma, where S is its stratum's pooled Kaplan-Meier estimate just before it.
    `rho=1` stresses early differences, and `gamma=1` late ones.

    `weighting` chooses one of SAS's other weights instead, from the n at risk in the stratum: "gehan-breslow" (n; SAS's
    Wilcoxon test), "tarone-ware" (√n), "peto-peto" (S̃ = Π (1 − d/(n + 1)) up to and including the time) or
    "modified-peto-peto" (S̃ n/(n + 1)).

    Mantel, Cancer Chemotherapy Reports 50 (1966); Harrington and Fleming, Biometrika 69 (1982); Klein and
    Moeschberger, Survival Analysis (2003), section 7.3. R: `survival::survdiff`.
    """
    rho, gamma = options.number("rho", rho), options.number("gamma", gamma, 0, closed=True)
    if options.choice("weighting", weighting, WEIGHTINGS) != "logrank" and (rho or gamma):
        raise InputError(f"weighting={weighting!r} sets the weights, so it cannot be combined with rho or gamma.")
    frame = model_frame(response, data, specials=("strata",), strata=strata)
    groups = frame.groups()
    if groups is None or len(groups.levels) < 2:
        found = f"only {listing(groups.levels)}" if groups else "none"
        raise InputError(f"The log-rank test compares two groups or more, and there is {found}.")
    if (k := len(groups.levels)) > MAX_GROUPS:
        raise InputError(f"There are {k:,} groups, and the limit is {MAX_GROUPS:,}. Is the variable continuous?")
    if frame.outcome.start is not None:
        raise InputError("The log-rank test takes Surv(time, status). For (start, stop] rows, use cox.")
    if not frame.outcome.status.any():
        raise InputError("There are no events, so the groups cannot be compared.")

    sets = risk_sets(frame.outcome, frame.strata)
    weight = _weights(count(sets), weighting, rho, gamma) if rho or gamma or weighting != "logrank" else None
    size, observed, expected, vcov = np.zeros(k, np.int64), np.zeros(k), np.zeros(k), np.zeros((k, k))
    group = groups.values.astype(np.int16).take(sets.order)
    _compare(sets.status, group, sets.first, sets.bounds, weight, size, observed, expected, vcov)
    # The scores sum to 0, so the last is left out. If that were a small group's, the others would be nearly collinear.
    rising = vcov.diagonal().argsort()
    statistic, df = quadratic_form((observed - expected)[rising], vcov[rising][:, rising])
    if df < np.count_nonzero(expected) - 1:
        raise InputError(
            "Some groups cannot be compared with the others: no event in one stratum finds both at risk and leaves "
            "anyone at risk. Use fewer strata, or test only the groups that share them."
        )
    name = f"Fleming-Harrington test (rho = {rho:g}, gamma = {gamma:g})" if rho or gamma else WEIGHTINGS[weighting]
    return LogRank(
        **frame.about(),
        assumptions=(
            assumptions.INDEPENDENT_CENSORING,
            assumptions.INDEPENDENT_ROWS,
            "The test can miss a difference when the hazards cross.",
        ),
        name=name + ", stratified" * (frame.strata is not None),
        statistic=statistic,
        df=df,
        groups=groups.levels,
        size=size,
        observed=observed,
        expected=expected,
        vcov=vcov,
    )


def _weights(counts: Counts, weighting: str, rho: float, gamma: float) -> Floats:
    n = counts.n_risk
    match weighting:
        case "logrank":
            before = counts.previous(product_limit(counts)[0], 1.0)
            return before**rho * (1 - before) ** gamma
        case "gehan-breslow":
            return n
        case "tarone-ware":
            return np.sqrt(n)
    survival = counts.accumulate((counts.n_left + 1) / (n + 1), product=True)
    return survival if weighting == "peto-peto" else survival * n / (n + 1)


@kernel
def _compare(
    status: Ints,
    group: Ints,
    first: Ints,
    bounds: Ints,
    weight: Floats | None,
    size: Ints,
    observed: Floats,
    expected: Floats,
    vcov: Floats,
) -> None:
    # With C the running sum of the hypergeometric spread, the covariance of two groups is −Σ C(the earlier exit) over
    # the pairs of their rows. So each row meets the groups once as it leaves, and the cost is n·k, not n·k².
    k = len(size)
    # Observed − expected cancels to about √n of n, so both sums carry their rounding error.
    n_risk, events, errors = np.zeros(k, np.int64), np.zeros(k, np.int64), np.zeros((2, k))
    for stratum in range(len(bounds) - 1):
        end, hazard, hazard_error, spread = first[bounds[stratum + 1]], 0.0, 0.0, 0.0
        for a in group[first[bounds[stratum]] : end]:
            n_risk[np.uint64(a)] += 1
        for a in range(k):
            size[a] += n_risk[a]
        for j in range(bounds[stratum], bounds[stratum + 1]):
            rows = range(np.uint64(first[np.uint64(j)]), np.uint64(first[np.uint64(j + 1)]))
            w, d, n = 1.0 if weight is None else weight[j], 0, end - first[np.uint64(j)]
            for i in rows:
                d += status[i]
            rate = w * d / n
            hazard, hazard_error = add_exactly(hazard, hazard_error, rate)
            spread += rate * w * (n - d) / (n * max(n - 1.0, 1.0))
            for i in rows:
                own = np.uint64(group[i])
                if weight is None:
                    events[own] += status[i]
                else:
                    observed[own], errors[0, own] = add_exactly(observed[own], errors[0, own], w * status[i])
                expected[own], errors[1, own] = add_exactly(expected[own], errors[1, own], hazard + hazard_error)
                if k == 2:  # the loop would cost more than its work
                    vcov[own, own ^ np.uint64(1)] -= spread * n_risk[own ^ np.uint64(1)]
                else:
                    for b in range(k):
                        vcov[own, b] -= spread * n_risk[b]
                n_risk[own] -= 1
    # Each row sums to zero, which gives the diagonal without cancellation.
    for a in range(k):
        observed[a] += errors[0, a] + events[a]
        expected[a], vcov[a, a] = expected[a] + errors[1, a], 0.0
        for b in range(a):
            vcov[b, a] = vcov[a, b] = vcov[a, b] + vcov[b, a]
            vcov[a, a] -= vcov[a, b]
            vcov[b, b] -= vcov[a, b]
