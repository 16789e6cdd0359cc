"""Predictions are checked for the first few rows that a fit used."""

import numpy as np
import pandas as pd

from tausurv.core.arrays import Ints

COUNT = 5


def first_rows(predictions: pd.DataFrame, position: Ints) -> pd.DataFrame:
    return predictions[np.isin(predictions["row"], position[:COUNT])]
