"""What every fitted model offers to predictions and to scores."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.data.recipe import Recipe, Rows

MAX_PREDICTIONS = 10**8


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(Result, ABC):
    recipe: Recipe

    def rows(self, newdata: Any = None, *, response: bool = False) -> Rows:
        """The rows of new data, or else those of the fit, which always have their response. `Rows` pass through."""
        if isinstance(newdata, Rows):
            return newdata
        return self._own_rows() if newdata is None else self.recipe.read(newdata, response=response)

    @abstractmethod
    def _own_rows(self) -> Rows: ...

    def risk_score(self, rows: Rows) -> Floats:
        """A number per row, offset included, that is high where the event is expected early."""
        raise InputError(f"{type(self).__name__} has no single risk score.")

    def cumulative_hazard(self, rows: Rows, times: Floats) -> Floats:
        """The cumulative hazard, with a line per row and a column per time."""
        raise InputError(f"{type(self).__name__} has no single cumulative hazard.")

    def predicted_time(self, rows: Rows, prob: float = 0.5) -> Floats:
        """When each row's probability of the event reaches `prob`, or NaN if it never does."""
        raise InputError(f"{type(self).__name__} predicts no single time.")


def check_prediction_size(rows: Rows, points: int) -> None:
    if rows.n_given * points > MAX_PREDICTIONS:
        raise InputError(
            f"{rows.n_given:,} rows at {points:,} points are more than the limit of {MAX_PREDICTIONS:,} predictions. "
            "Predict for part of the rows at a time."
        )


def prediction_frame(rows: Rows, key: dict[str, Any], **columns: Floats) -> pd.DataFrame:
    """A tidy frame from matrices with a line per row and a column per key, such as {"time": times}.

    `row` is the position in the user's data, from 0. A row with a missing covariate gets missing predictions.
    """
    width = len(next(iter(key.values()))) if key else 1
    frame = {"row": np.arange(rows.n_given * width) // width} | {k: np.tile(v, rows.n_given) for k, v in key.items()}
    for name, values in columns.items():
        full = values
        if rows.n < rows.n_given:
            full = np.full((rows.n_given, width), np.nan)
            full[rows.position] = values.reshape(rows.n, width)
        frame[name] = full.ravel()
    return pd.DataFrame(frame, copy=False)
