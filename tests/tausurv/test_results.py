"""What the manual promises of every result."""

import dataclasses
import inspect
import pickle

import pandas as pd
import polars as pl
import pytest

import tausurv as ts

ONE, CAUSES = "Surv(time, status == 2) ~ ", "Surv(time, status) ~ "
CALLS = {
    **{name: lambda f, d: f(ONE + "sex", d) for name in ("kaplan_meier", "nelson_aalen", "logrank", "hazard")},
    **{name: lambda f, d: f(ONE + "sex", d) for name in ("event_rate", "peterson_bounds")},
    **{name: lambda f, d: f(ONE + "sex + age", d) for name in ("cox", "aft", "aalen_additive", "censoring_diagnostic")},
    **{name: lambda f, d: f(CAUSES + "sex", d) for name in ("aalen_johansen", "gray_test")},
    **{name: lambda f, d: f(CAUSES + "sex + age", d) for name in ("fine_gray", "cause_specific_cox")},
    **{name: lambda f, d: f(ts.cox(ONE + "sex", d)) for name in ("concordance", "brier", "time_error")},
    **{name: lambda f, d: f(ts.cox(ONE + "sex", d)) for name in ("explained_variation", "compare_models")},
    **{name: lambda f, d: f(ONE + "sex", d, tau=2000) for name in ("rmst", "sensitivity_envelope")},
    "mean_cumulative": lambda f, d: f(ONE + "sex", d, id="id"),
    "multistate": lambda f, d: f(CAUSES + "sex", d, id="id"),
    "copula_graphic": lambda f, d: f(ONE + "sex", d, kendall_tau=0.3),
    "ipcw_kaplan_meier": lambda f, d: f(ONE + "age + strata(sex)", d),
    "standardize": lambda f, d: f(ONE + "sex + age", d, treatment="sex", n_boot=3),
}


@pytest.fixture
def data():
    pbc = ts.datasets.load("pbc")[["id", "time", "status", "age", "sex"]].astype({"time": float})
    pbc["sex"] = pbc["sex"].replace("m", "<b>m\x1b[31m").mask(pbc["id"] == 1)
    return pbc


def test_every_estimator_is_here():
    assert set(CALLS) == {name for name in ts.__all__ if inspect.isfunction(getattr(ts, name))} - {"read_data"}


@pytest.mark.parametrize("name", CALLS)
def test_a_result_prints_pickles_and_keeps_to_itself(name, data):
    result, from_polars = (CALLS[name](getattr(ts, name), d) for d in (data, pl.from_pandas(data)))
    data.loc[:, ["time", "age"]] = 1.0
    table = result.table
    table.loc[:, table.select_dtypes(float).columns] = -1.0
    pd.testing.assert_frame_equal(result.table, from_polars.table)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).table, from_polars.table)
    assert (result.n, result.n_dropped) == (417, 1)
    assert result.assumptions
    assert all(sentence.endswith(".") for sentence in result.assumptions)
    assert "n = 417" in repr(result)
    assert "\x1b" not in repr(result)
    assert "<b>m" not in result._repr_html_()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n = 0
