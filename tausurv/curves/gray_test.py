"""Gray's test of equal cumulative incidence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core import assumptions, options
from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import chi_square_p_value
from tausurv.core.errors import InputError, listing, warn
from tausurv.core.kernels import kernel
from tausurv.core.linalg import independent_columns, quadratic_form
from tausurv.core.result import Result
from tausurv.curves.curve import labels
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import risk_sets

MAX_GROUPS = 100


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GrayTest(Result):
    name: str
    groups: tuple[str, ...]
    causes: tuple[str, ...]
    statistic: Floats
    """One for each cause. It is missing where the scores' covariance is singular."""

    @property
    def table(self) -> pd.DataFrame:
        df, cause = len(self.groups) - 1, labels(np.arange(len(self.causes)), self.causes)
        p_value = chi_square_p_value(self.statistic, df)
        return pd.DataFrame({"cause": cause, "statistic": self.statistic, "df": df, "p_value": p_value})

    def _heading(self) -> str:
        return self.name


def gray_test(response: str | Surv, data: Any = None, *, strata: Any = None, rho: float = 0) -> GrayTest:
    """Test, for each cause, whether groups share one cumulative incidence, within strata.

    A group's score is Σ (1 − F)^rho (dₖ − d Rₖ/ΣR), where F is the pooled incidence just before each time, and
    Rₖ = nₖ (1 − Fₖ)/Sₖ is the group's risk set with those who failed from other causes kept in it.

    Gray, Annals of Statistics 16 (1988). R: `cmprsk::cuminc`.
    """
    rho = options.number("rho", rho)
    frame = model_frame(response, data, specials=("strata",), competing=True, strata=strata)
    groups, causes = frame.groups(), frame.outcome.causes
    if groups is None or not 1 < len(groups.levels) <= MAX_GROUPS:
        found = len(groups.levels) if groups else 1
        raise InputError(f"Gray's test compares from 2 to {MAX_GROUPS} groups, but the right side gives {found:,}.")
    if frame.outcome.start is not None:
        raise InputError("Gray's test takes Surv(time, status), without delayed entry.")
    if not frame.outcome.status.any():
        raise InputError("Every row is censored, so there is no incidence to compare.")

    sets, size = risk_sets(frame.outcome, frame.strata), len(groups.levels)
    # The last group's score is left out. If that group were small, the others' would be nearly collinear.
    by_size = np.bincount(groups.values).argsort().argsort().astype(np.int8)
    group, statistic = by_size.take(groups.values).take(sets.order), np.full(len(causes), np.nan)
    for k in range(len(causes)):
        score, vcov = np.zeros(size - 1), np.zeros((size - 1, size - 1))
        _scores(sets.status, group, sets.first, sets.bounds, k + 1, rho, score, vcov)
        if not np.isfinite(vcov).all():
            raise InputError(
                f"The variance for cause {causes[k]!r} is undefined, because too few are left at risk at its last "
                "events. Merge small groups or strata, or censor follow-up earlier."
            )
        if (vcov.diagonal() > 0).all() and independent_columns(vcov).all():
            statistic[k] = quadratic_form(score, vcov)[0]
    if untested := [cause for cause, value in zip(causes, statistic, strict=True) if np.isnan(value)]:
        warn(
            f"There is no test for the causes {listing(untested)}: too few were at risk in some group at their events."
        )
    return GrayTest(
        **frame.about(),
        assumptions=(
            assumptions.INDEPENDENT_CENSORING,
            assumptions.INDEPENDENT_ROWS,
            "The test can miss a difference when the incidence curves cross.",
        ),
        name="Gray's test" + f" (rho = {rho:g})" * (rho != 0) + ", stratified" * (frame.strata is not None),
        groups=groups.levels,
        causes=causes,
        statistic=statistic,
    )


@kernel
def _scores(
    status: Ints, group: Ints, first: Ints, bounds: Ints, cause: int, rho: float, score: Floats, vcov: Floats
) -> None:
    # Under the null hypothesis the scores are a sum of uncorrelated steps, one for each group, time and kind of event.
    # An event of the cause in group k moves the scores at once by a multiple of line k of the contrast, which is
    # total × diag(full) − full fullᵀ. Any event also changes the group's later risk sets, and so moves the scores by a
    # multiple of that line at each later time. The covariance is quadratic in those moves, so each group's slope and
    # curvature carry it forward. The contrast is diagonal but for one product, so a time costs groups², not groups³.
    size = len(score) + 1
    n, own, other, curvature = np.empty(size), np.zeros(size), np.zeros(size), np.empty(size)
    survival, incidence, full, pulled = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    slope, half = np.empty((size, size - 1)), np.empty((size, size - 1))
    for stratum in range(len(bounds) - 1):
        pooled, followed = 0.0, 0
        for k in range(size):
            n[k], survival[k], incidence[k], curvature[k] = 0.0, 1.0, 0.0, 0.0
            for i in range(size - 1):
                slope[k, i] = 0.0
        for i in range(first[bounds[stratum]], first[bounds[stratum + 1]]):
            followed += int(n[np.uint8(group[i])] == 0)
            n[np.uint8(group[i])] += 1.0
        for j in range(bounds[stratum], bounds[stratum + 1]):
            if followed < 2:  # nothing is left to compare, and the pooled incidence may now pass 1
                break
            d = events = 0.0
            rows = range(np.uint64(first[np.uint64(j)]), np.uint64(first[np.uint64(j + 1)]))
            for row in rows:
                hit, failed = status[row] == cause, status[row] > 0
                own[np.uint8(group[row])] += hit
                other[np.uint8(group[row])] += failed - hit
                d, events = d + hit, events + failed

            total = exposed = direct = later = 0.0
            if d > 0:
                for k in range(size):
                    full[k] = n[k] / survival[k] if n[k] > 0 else 0.0  # the group's size, less its censored share
                    total, exposed = total + full[k], exposed + full[k] * (1 - incidence[k])
                pooled = pooled if abs(1 - pooled) > 1e-13 else np.nan  # no rounding error stands in for a 0
                weight = (1 - pooled) ** rho if rho != 0 else 1.0
                direct, later = weight / total, weight * d / (total * total * (1 - pooled))
                for i in range(size - 1):
                    score[i] += weight * (own[i] - d * full[i] * (1 - incidence[i]) / exposed)
                    pulled[i] = 0.0
                pooled += d / total

            for k in range(size if events > 0 else 0):
                spread = lasting = rivals = 0.0
                if n[k] > 0:
                    share = survival[k] / n[k]
                    incidence[k] += share * own[k]
                    survival[k] = share * (n[k] - own[k] - other[k])
                    odds = (1 - pooled) / survival[k] if survival[k] > 0 else 0.0
                    ties = 1 - (d - 1) / (total * share * n[k] - 1) if d > 1 else 1.0
                    spread, lasting = ties * share * d / total if d > 0 else 0.0, 1 - odds
                    rivals = other[k] * ((n[k] - other[k]) / (n[k] - 1) if other[k] > 1 else 1.0) * (share * odds) ** 2
                if d > 0:
                    square = (later * later * curvature[k] + spread * direct * direct) / 2
                    rise, size_k = later * curvature[k] + spread * lasting * direct, full[k]
                    for i in range(size - 1):
                        contrast = full[i] * ((i == k) * total - size_k)
                        half[k, i] = later * slope[k, i] + square * contrast
                        slope[k, i] += rise * contrast
                        pulled[i] += size_k * half[k, i]
                curvature[k] += spread * lasting * lasting + rivals
                own[k] = other[k] = 0.0
            for k in range(size - 1 if d > 0 else 0):
                size_k = full[k]
                for i in range(size - 1):
                    vcov[k, i] += size_k * (total * half[k, i] - pulled[i])
            for row in rows:
                n[np.uint8(group[row])] -= 1.0
                followed -= int(n[np.uint8(group[row])] == 0)
    for k in range(size - 1):
        for i in range(k + 1):
            vcov[i, k] = vcov[k, i] = vcov[k, i] + vcov[i, k]
