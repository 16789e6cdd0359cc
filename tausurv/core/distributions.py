"""The tail areas and quantiles behind p-values and intervals. SciPy is imported late, because it is slow to load."""

from statistics import NormalDist
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats


def critical_value(conf_level: float) -> float:
    """The normal quantile for a two-sided interval."""
    return -NormalDist().inv_cdf((1 - options.number("conf_level", conf_level, 0, 1)) / 2)


def normal_p_value(statistic: Floats) -> Floats:
    """The two-sided tail area of a standard normal statistic."""
    with np.errstate(over="ignore"):
        return chi_square_p_value(np.square(statistic), 1)


def chi_square_p_value(statistic: Any, df: Any) -> Any:
    """The upper tail area of a chi-square statistic."""
    from scipy.special import chdtrc, gammaln, hyperu

    p = chdtrc(df, statistic)
    if not (lost := (p < 1e-300) & (statistic < 1e6)).any():
        return p
    a, x = np.divide(df, 2), np.where(lost, statistic, 1e3) / 2  # SciPy flushes the smallest doubles to 0
    return np.where(lost, np.exp(a * np.log(x) - x - gammaln(a) + np.log(hyperu(1, 1 + a, x))), p)[()]
