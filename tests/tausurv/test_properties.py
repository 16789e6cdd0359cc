"""What must not change an estimate: the order of rows, splitting or repeating them, the unit of time, and an origin."""

import inspect
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

import tausurv as ts

TERMS = "x + z + arm"


@dataclass(frozen=True)
class Study:
    data: pd.DataFrame
    unit: float = 1.0
    times: str = "time"
    weights: dict = field(default_factory=dict)

    def __call__(self, estimator, right="arm", status="status", **options):
        return estimator(f"Surv({self.times}, {status}) ~ {right}", self.data, **self.weights, **options)

    @property
    def grid(self):
        return np.array([2.5, 5.0, 8.0]) * self.unit

    @property
    def tau(self):
        return 8.0 * self.unit

    def cox(self, **options):
        return self(ts.cox, TERMS, ties="breslow", **options)


def read(table, unit=1.0, columns=("estimate", "std_err")):
    """Estimates, then standard errors, in the first unit of time."""
    return table[list(columns)].to_numpy().T / unit


def slopes(fit):
    return read(fit.table[fit.table["term"] != "(Intercept)"])


def last_slopes(fit):
    return read(fit.table[fit.table["term"].isin(["x", "z"])].groupby("term", observed=True).tail(1))


def standardized(s):
    fit = s(ts.standardize, TERMS, treatment="arm", times=s.grid, ties="breslow", n_boot=0)
    return read(fit.table, columns=["estimate"])


def compared(s):
    return read(ts.compare_models(s.cox(), s(ts.cox, "x")).table, columns=["harrell_c", "uno_c", "r_e", "brier"])


ESTIMATES = {
    "kaplan_meier": lambda s: read(s(ts.kaplan_meier).at(s.grid)),
    "nelson_aalen": lambda s: read(s(ts.nelson_aalen).at(s.grid)),
    "rmst": lambda s: read(s(ts.rmst, tau=s.tau, discount=0.05 / s.unit).table, s.unit),
    "logrank": lambda s: [[s(ts.logrank, "arm + strata(site)", rho=1).statistic]],
    "hazard": lambda s: read(s(ts.hazard, max_time=s.tau).at(s.grid[:2]), 1 / s.unit),
    "event_rate": lambda s: read(s(ts.event_rate, breaks=s.grid).table, 1 / s.unit),
    "mean_cumulative": lambda s: read(s(ts.mean_cumulative, id="id").at(s.grid)),
    "aalen_johansen": lambda s: read(s(ts.aalen_johansen, status="cause", id="id").at(s.grid)),
    "gray_test": lambda s: [s(ts.gray_test, status="cause").statistic],
    "multistate": lambda s: read(s(ts.multistate, status="cause", id="id").time_in_state(s.tau), s.unit),
    "cox": lambda s: read(s.cox(strata="site").table),
    "aft": lambda s: slopes(s(ts.aft, TERMS)),
    "aalen_additive": lambda s: last_slopes(s(ts.aalen_additive, TERMS, nmin=40)),
    "fine_gray": lambda s: read(s(ts.fine_gray, TERMS, "cause").table),
    "cause_specific_cox": lambda s: read(s(ts.cause_specific_cox, TERMS, "cause").table),
    "standardize": standardized,
    "concordance": lambda s: read(ts.concordance(s.cox(id="id")).table),
    "brier": lambda s: read(ts.brier(s.cox(), s.grid).table, columns=["estimate", "null"]),
    "time_error": lambda s: read(ts.time_error(s(ts.aft, TERMS), horizon=s.tau).table, s.unit, ["mae", "std_err"]),
    "explained_variation": lambda s: read(ts.explained_variation(s.cox(id="id")).table),
    "compare_models": compared,
    "peterson_bounds": lambda s: read(s(ts.peterson_bounds).at(s.grid), columns=["lower", "upper"]),
    "copula_graphic": lambda s: read(s(ts.copula_graphic, kendall_tau=0.4).at(s.grid)),
    "sensitivity_envelope": lambda s: read(s(ts.sensitivity_envelope, tau=s.tau).profile, s.unit, ["rmst"]),
    "censoring_diagnostic": lambda s: read(s(ts.censoring_diagnostic, TERMS).table),
    "ipcw_kaplan_meier": lambda s: read(s(ts.ipcw_kaplan_meier, TERMS).at(s.grid)),
}
SPLIT = (
    *("kaplan_meier", "nelson_aalen", "rmst", "hazard", "event_rate", "mean_cumulative", "aalen_johansen"),
    *("multistate", "cox", "aft", "aalen_additive", "cause_specific_cox", "concordance", "explained_variation"),
)
COUNTED = ("kaplan_meier", "nelson_aalen", "rmst", "event_rate", "cox", "aft", "cause_specific_cox")
# Their variances are by subject, and a subject of weight 2 is not two subjects.
SAMPLED = ("mean_cumulative", "aalen_johansen", "multistate", "standardize", "concordance", "brier", "time_error")
WITH_COVARIATES = (*list(ESTIMATES)[10:21], "censoring_diagnostic", "ipcw_kaplan_meier")


@pytest.fixture(scope="module", params=["tied", "untied"])
def study(request):
    rng, n = np.random.default_rng(7), 160
    x, z, arm = rng.normal(size=n), rng.integers(0, 4, n), rng.integers(0, 2, n)
    event, end = 9 * rng.weibull(1.3, n) * np.exp(0.3 * arm - 0.4 * x), rng.exponential(20, n) * np.exp(0.2 * x)
    time, status = np.minimum(event, end), (event <= end).astype(int)
    columns = {"time": np.ceil(time) if request.param == "tied" else time, "status": status, "x": x, "z": z}
    columns |= {"cause": status * rng.integers(1, 3, n), "arm": np.array(["a", "b"])[arm], "id": np.arange(n)}
    return Study(pd.DataFrame(columns | {"site": rng.integers(0, 3, n), "w": rng.integers(1, 4, n)}))


def assert_same(name, study, changed, rows=slice(None)):
    expected, found = (np.asarray(ESTIMATES[name](each))[rows] for each in (study, changed))
    assert expected.size
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


def test_every_estimator_is_here():
    assert set(ESTIMATES) == {name for name in ts.__all__ if inspect.isfunction(getattr(ts, name))} - {"read_data"}


@pytest.mark.parametrize("name", ESTIMATES)
def test_order_of_rows(name, study):
    assert_same(name, study, replace(study, data=study.data.sample(frac=1, random_state=1)))


@pytest.mark.parametrize("name", ESTIMATES)
def test_unit_of_time(name, study):
    assert_same(name, study, replace(study, data=study.data.assign(time=study.data["time"] * 365.25), unit=365.25))


@pytest.mark.parametrize("name", WITH_COVARIATES)
def test_origin_of_covariates(name, study):
    assert_same(name, study, replace(study, data=study.data.assign(x=study.data["x"] + 2000, z=study.data["z"] - 50)))


@pytest.mark.parametrize("name", SPLIT)
def test_splitting_rows(name, study):
    """Cuts fall both on other rows' times and between them."""
    data = study.data
    cut = np.minimum(np.random.default_rng(2).permutation(data["time"]), 0.7 * data["time"])
    pieces = pd.concat([data.assign(start=0.0, time=cut, status=0, cause=0), data.assign(start=cut)])
    assert_same(name, study, replace(study, data=pieces, times="start, time"))


@pytest.mark.parametrize("name", [*COUNTED, *SAMPLED])
def test_whole_weights_against_repeated_rows(name, study):
    repeated = study.data.loc[study.data.index.repeat(study.data["w"])].assign(id=lambda d: np.arange(len(d)))
    rows = slice(None) if name in COUNTED else slice(1)
    assert_same(name, replace(study, data=repeated), replace(study, weights={"weights": "w"}), rows)
