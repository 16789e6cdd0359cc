"""What the Wald and likelihood-ratio tests of all regression models share."""

from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats, Ints
from tausurv.core.distributions import chi_square_p_value
from tausurv.core.errors import InputError
from tausurv.core.linalg import quadratic_form

_OUTSIDE = 1e-7  # the share of a column's length that may lie outside the larger model, for rounding

NOT_NESTED = "The models are not nested: neither is a special case of the other. Compare their AICs."


def chi_square_table(key: dict[str, Any], statistic: Any, df: Any) -> pd.DataFrame:
    """Tests as a tidy frame. One without degrees of freedom has no p-value."""
    statistic, df = np.maximum(np.asarray(statistic, float), 0), np.asarray(df, int)
    p_value = np.where(df > 0, chi_square_p_value(statistic, df), np.nan)
    return pd.DataFrame(key | {"statistic": statistic, "df": df, "p_value": p_value})


def wald(vector: Floats, variance: Floats) -> float:
    """vᵀV⁻¹v, or NaN where V is singular, as a robust variance from too few clusters is."""
    statistic, rank = quadratic_form(vector, variance)
    return statistic if rank == len(vector) else np.nan


def spans(outer: Floats, inner: Floats) -> bool:
    """Whether each column of `inner` is a combination of those of `outer`, which are independent."""
    inner, basis = _unit_columns(inner), np.linalg.qr(_unit_columns(outer))[0]
    return bool((np.linalg.norm(inner - basis @ (basis.T @ inner), axis=0) <= _OUTSIDE).all())


def require_same_rows(small: Ints, large: Ints) -> None:
    if not np.array_equal(small, large):
        raise InputError(
            f"The fits use different rows ({len(small):,} and {len(large):,}). Drop the rows with a missing value in "
            "any variable of the larger model, then fit both."
        )


def require_independent_rows(*clusters: Ints | None) -> None:
    if any(each is not None for each in clusters):
        raise InputError(
            "A likelihood-ratio test assumes independent rows, but this fit has a robust variance. Use term_tests."
        )


def _unit_columns(matrix: Floats) -> Floats:
    length = np.linalg.norm(matrix, axis=0)
    return matrix[:, length > 0] / length[length > 0]
