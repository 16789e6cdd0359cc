"""The data that every side is timed on. The peers' environment imports this too, so it needs only NumPy and pandas."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Workload:
    """Weibull proportional hazards on normal covariates, a third censored. Tied times are rounded to 0.1 of 1,000."""

    n: int
    tied: bool
    p: int = 10
    n_strata: int = 1
    seed: int = 0

    @cached_property
    def arrays(self) -> dict[str, Any]:
        draw = np.random.RandomState(self.seed)
        x = draw.standard_normal((self.n, self.p))
        score = (x * np.linspace(-1, 1, self.p)).sum(axis=1) * 1.5 / np.sqrt(self.p)
        event = 1000 * (draw.standard_exponential(self.n) / np.exp(score)) ** (1 / 1.5)
        followed = draw.exponential(2400, self.n)
        time, share = np.minimum(event, followed), draw.uniform(0, 0.5, self.n)
        time = np.round(time, 1) + 0.1 if self.tied else time + 0.01
        status = (event <= followed).astype(np.int64)
        return {
            "x": x,
            "time": time,
            "start": np.floor(time * share * 10) / 10 if self.tied else time * share,
            "status": status,
            "cause": status * draw.randint(1, 3, self.n),
            "group": draw.randint(0, 2, self.n),
            "stratum": draw.randint(0, self.n_strata, self.n),
            "cluster": np.arange(self.n) // 2,
            "weight": draw.uniform(0.5, 2, self.n),
            "score": score,
        }

    def __getattr__(self, name: str) -> Any:
        return self.arrays[name]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The arrays as columns, with the covariates x1, x2, ... and the text factor `arm`."""
        columns = {name: values for name, values in self.arrays.items() if name != "x"}
        columns |= {f"x{j + 1}": self.x[:, j] for j in range(self.p)}
        return pd.DataFrame(columns | {"arm": np.array(["placebo", "treated"], dtype=object)[self.group]})

    @property
    def covariates(self) -> str:
        """The right side of a formula, with a strata() term if there are strata."""
        return " + ".join([*(f"x{j + 1}" for j in range(self.p)), *["strata(stratum)"] * (self.n_strata > 1)])

    @property
    def strata(self) -> Any:
        return self.stratum if self.n_strata > 1 else None
