"""Awkward data, and the parts from which an analysis of it is drawn."""

from typing import Any

import numpy as np
import pandas as pd

from tausurv.core.arrays import Floats

MOST_ROWS = 5_000
_LABELS = ("placebo", "Treated", "b", "low dose", "B2")  # whose order by locale is not that by code point
_COVARIATES = {
    "x": 6, "age": 3, "flag": 3, "arm": 4, "factor(grade)": 2, "huge": 1.5, "tiny": 1.5, "year": 1, "log(age)": 1,
    "x:flag": 0.7, "I(x^2)": 0.7, "ns(age, df = 2)": 0.5, "I(age > 60)": 0.7,
}  # fmt: skip


class Sample:
    """One analysis while it is drawn. Each method adds columns and options, and returns its part of the formula."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self.columns: dict[str, Any] = {}
        self.options: dict[str, Any] = {}
        self.n, self.n_events, self.delayed, self._fitted = 0, 0, False, False

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def pick[T](self, *choices: T) -> T:
        return choices[self.rng.integers(len(choices))]

    def option(self, key: str, *choices: Any, chance: float = 0.5) -> Any:
        """Set an option to one of the choices, or leave it at its default. Returns None then."""
        if self.chance(chance):
            self.options[key] = self.pick(*choices)
        return self.options.get(key)

    def response(
        self,
        *,
        fitted: bool = False,
        entry: float = 0,
        recurrent: float = 0,
        causes: int = 1,
        zeros: float = 0.12,
        most_rows: int = MOST_ROWS,
    ) -> str:
        """Draw the number of rows and the outcome. This comes first.

        `entry`, `recurrent` and `zeros` are the chances of delayed entry, of several rows per `subject`, and of times
        of 0. Data that is to be `fitted` is less often tiny, since most models of it would have no finite estimate.
        """
        sizes = [(2, 8), (8, 40), (40, 300), (300, MOST_ROWS)]
        low, high = sizes[self.rng.choice(4, p=[0.03, 0.27, 0.65, 0.05] if fitted else [0.2, 0.4, 0.35, 0.05])]
        self.n = n = min(int(np.exp(self.rng.uniform(np.log(low), np.log(high + 1)))), most_rows)
        self._fitted = fitted
        self.columns["x"] = self.rng.normal(size=n)
        raw = self.rng.weibull(self.pick(0.7, 1, 2), n) * np.exp(-self.pick(0, 0.3, 0.8) * self.columns["x"])
        grid = self.pick(0, 0, 2, 5, 30)
        time = np.ceil(raw * grid) if grid else raw + 1e-3
        censored = self.pick(0, 0.2, 0.2, 0.5, 0.5, 0.95 if n > 150 or not fitted else 0.3)
        status = (self.rng.random(n) >= censored) * self.rng.integers(1, causes + 1, n)

        start = None
        if self.chance(recurrent):
            self.columns["subject"] = subject = np.sort(self.rng.integers(1, n // 2 + 2, n))
            time = pd.Series(time).groupby(subject).cumsum().to_numpy()
            start = pd.Series(time).groupby(subject).shift(fill_value=0).to_numpy()
            if self.chance(0.3):  # one event at most, at the end of a subject's rows
                status[:-1] *= subject[:-1] != subject[1:]
        elif self.chance(entry):
            start = time * self.rng.random(n) * (self.rng.random(n) < self.pick(0.3, 1))
            start = np.floor(start) if grid else start
        elif self.chance(zeros):
            time[self.rng.random(n) < max(0.1, 1 / n)] = 0
        if grid and "subject" not in self.columns and self.chance(0.2):  # closer than R's 1.5e-8, so merged
            time = time * (1 + self.pick(2e-16, 1e-12, 1e-10) * self.rng.integers(-1, 2, n))
        unit = self.pick(1, 1, 1, 0.1, 1 / 365.25, 86_400)
        self.columns |= {"time": time * unit, "status": status}
        self.n_events, self.delayed = int(np.count_nonzero(status)) // causes, start is not None
        if start is not None:
            self.columns["start"] = start * unit
        event = "status" if causes > 1 else self.pick("status", "status", "status == 1", "status + 1")
        return f"Surv({'start, ' * self.delayed}time, {event})"

    def censored_otherwise(self) -> str:
        """The response, censored on the left or to intervals instead."""
        if self.chance(0.3):
            return 'Surv(time, status, type = "left")'
        time, censored = self.columns["time"], self.columns["status"] == 0
        self.columns["lower"] = np.where(~censored & (self.rng.random(self.n) < 0.1), np.nan, time)
        self.columns["upper"] = np.where(censored, np.nan, time * self.rng.choice([1, 1.5, 3], self.n))
        return 'Surv(lower, upper, type = "interval2")'

    def factor(self, name: str, fewest: int = 1) -> str:
        """Text with a few levels, of which one may be rare, and one empty."""
        labels = list(_LABELS[: self.rng.integers(fewest, 5)])
        shares = np.ones(len(labels))
        if self.chance(0.08 if self._fitted else 0.25):
            shares[-1] = max(2 * len(labels) / self.n, 0.02)
        values = self.rng.choice(labels, self.n, p=shares / shares.sum()).astype(object)
        if self.chance(0.25):
            levels = [*labels, _LABELS[-1]] if self.chance(0.3 if self._fitted else 0.7) else labels
            self.columns[name] = pd.Categorical(values, self.rng.permutation(levels).tolist())
        else:
            self.columns[name] = values
        return name

    def groups(self, fewest: int = 1) -> str:
        """The right side for a curve or a test."""
        if fewest == 1 and self.chance(0.35):
            return "1"
        self.columns["flag"] = self.rng.integers(0, 2, self.n)
        return self.pick(*[self.factor("arm", fewest)] * 3, "flag", "arm + flag")

    def covariates(self) -> str:
        """The right side of a model: about one term per twelve events, some badly scaled or collinear."""
        n, rng = self.n, self.rng
        self.factor("arm", 2)
        self.columns |= {"age": np.round(rng.normal(60, 10, n)), "flag": rng.integers(0, 2, n)}
        self.columns |= {"huge": rng.lognormal(14, 0.5, n), "tiny": rng.normal(0, 1e-6, n)}
        self.columns |= {"year": rng.integers(1995, 2010, n), "grade": rng.integers(1, 4, n)}
        numeric = self.n_events < 12 and self.chance(0.85)
        shares = np.array([w * (not numeric or k in ("x", "age", "huge", "tiny")) for k, w in _COVARIATES.items()])
        count = rng.integers(1, min(self.n_events // 12 + 1, 4) + 1)
        terms = rng.choice(list(_COVARIATES), count, replace=False, p=shares / shares.sum()).tolist()
        if self.n_events >= 12 and self.chance(0.08):
            self.columns["both"] = self.columns["age"] + 2 * self.columns["flag"]
            if self.chance(0.1):
                self.columns["both"] = self.columns["both"] + rng.normal(0, 1e-4, n)
            terms = list(dict.fromkeys([*terms, "age", "flag", "both"]))
        return " + ".join(terms)

    def special(self, key: str, chance: float, *, keyword: bool = True, term: bool = True) -> str:
        """Perhaps strata, clusters or an offset, as an option or as a term. Returns what the right side gains."""
        if not self.chance(chance):
            return ""
        name = {"strata": "site", "cluster": "family", "offset": "shift"}[key]
        if key == "strata":
            self.factor(name)
        elif key == "offset":
            self.columns[name] = self.rng.normal(0, 0.5, self.n)
        else:  # a subject's rows stay in one cluster
            self.columns[name] = self.columns.get("subject", np.arange(self.n)) % max(self.n // 3, 2)
        if keyword and not (term and self.chance(0.5)):
            self.options[key] = name
            return ""
        return f" + {key}({name})"

    def weights(self, chance: float = 0.3, zeros: float = 0.25, fractions: float = 0.5) -> None:
        if self.chance(chance):
            values = self.rng.lognormal(0, 0.7, self.n) if self.chance(fractions) else self.rng.integers(1, 5, self.n)
            self.columns["w"] = values * (self.rng.random(self.n) > 0.15 * self.chance(zeros))
            self.options["weights"] = "w"

    def subjects(self, chance: float = 0.8) -> None:
        """Perhaps name the subjects, where they have several rows. A subject then stays in one group."""
        if "subject" in self.columns and self.chance(chance):
            self.options["id"] = "subject"
            first = np.searchsorted(self.columns["subject"], self.columns["subject"])
            self.columns |= {key: self.columns[key][first] for key in ("arm", "flag", "w") if key in self.columns}

    def time(self, low: float = 0.3, high: float = 0.9) -> float:
        """A time between two quantiles of follow-up: one that was observed, or one between."""
        times: Floats = self.columns["time"]
        return float(np.quantile(times, self.rng.uniform(low, high), method=self.pick("nearest", "linear")))

    def times(self) -> list[float]:
        """A few increasing times, which may include 0 and one past the end of follow-up."""
        ends = [0.0] * self.chance(0.2) + [float(self.columns["time"].max() * 1.5)] * self.chance(0.2)
        return sorted({*ends, *(self.time(0, 1) for _ in range(self.rng.integers(1, 4)))})

    def level(self) -> None:
        self.option("conf_level", 0.8, 0.9, 0.99, chance=0.25)

    def frame(self) -> pd.DataFrame:
        """The data, perhaps shuffled, and perhaps with values missing."""
        frame = pd.DataFrame(self.columns)
        if self.chance(0.2):
            for name in frame.columns:
                if self.chance(0.4) and "subject" not in frame:
                    frame[name] = frame[name].mask(self.rng.random(self.n) < 0.07)
        return frame.iloc[self.rng.permutation(self.n)].reset_index(drop=True) if self.chance(0.5) else frame
