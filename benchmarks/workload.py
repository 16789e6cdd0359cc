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
    n_groups: int = 2
    text: bool = False
    """The last covariate has two values, and the frame holds it, the groups and the strata as text."""
    seed: int = 0

    @cached_property
    def arrays(self) -> dict[str, Any]:
        draw = np.random.RandomState(self.seed)
        x = draw.standard_normal((self.n, self.p))
        if self.text:
            x[:, -1] = x[:, -1] > 0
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
            "group": draw.randint(0, self.n_groups, self.n),
            "stratum": draw.randint(0, self.n_strata, self.n),
            "id": np.arange(self.n),
            "cluster": np.arange(self.n) // 2,
            "matched": np.arange(self.n) // 10,
            "weight": draw.uniform(0.5, 2, self.n),
            "score": score,
        }

    def __getattr__(self, name: str) -> Any:
        """A side that takes arrays must code text groups itself, as one that takes the frame does."""
        return self.frame[name].factorize(sort=True)[0] if self.text and name == "group" else self.arrays[name]

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The arrays as columns, with the covariates x1, x2, ... and the text factor `arm`."""
        columns = {name: values for name, values in self.arrays.items() if name != "x"}
        columns |= {f"x{j + 1}": self.x[:, j] for j in range(self.p)}
        for name in ("group", "stratum", f"x{self.p}") if self.text else ():
            codes = columns[name].astype(int)
            columns[name] = np.array([f"level {k:05}" for k in range(codes.max() + 1)], dtype=object)[codes]
        arm = np.array(["placebo", "treated"], dtype=object)[self.arrays["group"] % 2]
        return pd.DataFrame(columns | {"arm": arm})

    @cached_property
    def horizon(self) -> float:
        """800, or less if some group is not followed that long."""
        return min(800.0, float(self.frame.groupby("group")["time"].max().min()))

    @property
    def plausible(self) -> bool:
        """Ten rows to a level, and no more than ten covariates past 100,000 rows."""
        return self.n >= 10 * max(self.n_strata, self.n_groups) and (self.p <= 10 or self.n <= 10**5)

    @property
    def covariates(self) -> str:
        """The right side of a formula, with a strata() term if there are strata."""
        return " + ".join([*(f"x{j + 1}" for j in range(self.p)), *["strata(stratum)"] * (self.n_strata > 1)])

    @property
    def strata(self) -> Any:
        return self.stratum if self.n_strata > 1 else None
