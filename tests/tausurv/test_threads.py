"""Results are the same, bit for bit, for any number of threads."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.linalg  # noqa: F401  (its BLAS must be loaded to be set)
from threadpoolctl import threadpool_info, threadpool_limits

import tausurv as ts

DRAW = np.random.default_rng(0)
# OpenBLAS threads a dot product from 10,000 values, and a matrix product once it is wide.
LONG, WIDE = DRAW.standard_normal((30_000, 1)), DRAW.standard_normal((3_000, 100))


def surv(x, kinds=2):
    draw = np.random.default_rng(1)
    return ts.Surv(draw.exponential(np.exp(-x[:, 0] / 2)).round(2) + 0.01, draw.integers(0, kinds, len(x)))


def on_one_and_two(work):
    found = []
    for count in (1, 2):
        with threadpool_limits(count):
            found.append(work())
    return found


def threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture(scope="module", autouse=True)
def blas_really_threads():
    if np.array_equal(*on_one_and_two(lambda: [part @ part for part in LONG.reshape(2, -1)] + [*(WIDE.T @ WIDE)[0]])):
        pytest.skip("this BLAS gives the same sums on one thread and on two")


WORK = {
    "cox": lambda x: [(fit := ts.cox(surv(x), x)).table, fit.ph_test().table, fit.residuals("dfbeta")],
    "aft": lambda x: [(fit := ts.aft(surv(x), x)).table, fit.predict_quantile(x), fit.tests],
    "fine_gray": lambda x: [(fit := ts.fine_gray(surv(x, 3), x)).table, fit.predict_incidence(x, [1])],
    "aalen_additive": lambda x: [ts.aalen_additive(surv(x), x).tests],
    "scores": lambda x: [
        (found := ts.compare_models([ts.cox(surv(x), x), ts.aft(surv(x), x)])).table,
        found.differences,
    ],
    "ipcw_kaplan_meier": lambda x: [ts.ipcw_kaplan_meier(surv(x), x).table],
    "logrank": lambda x: [pd.DataFrame(ts.logrank(surv(x), np.arange(len(x)) % 100).vcov)],
}


@pytest.mark.parametrize("x", [LONG, WIDE], ids=["long", "wide"])
@pytest.mark.parametrize("name", WORK)
def test_the_number_of_threads_changes_no_bit(name, x):
    for one, two in zip(*on_one_and_two(lambda: WORK[name](x)), strict=True):
        pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_the_users_setting_is_back_after_errors_and_overlapping_calls():
    with threadpool_limits(2):
        with pytest.raises(ts.InputError):
            ts.cox("time")
        with ThreadPoolExecutor(3) as pool:
            tables = list(pool.map(lambda _: ts.cox(surv(LONG), LONG).table, range(6)))
        assert threads() == {2}
    assert all(table.equals(tables[0]) for table in tables)


def test_an_estimator_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(ts.cox)) is ts.cox
