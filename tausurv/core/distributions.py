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
    from scipy.special import ndtr

    return 2 * ndtr(-np.abs(statistic))


def chi_square_p_value(statistic: Any, df: Any) -> Any:
    """The upper tail area of a chi-square statistic."""
    from scipy.special import chdtrc

    return chdtrc(df, statistic)
