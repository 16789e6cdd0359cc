"""Sorting and counting, against their definitions."""

import numpy as np
import pytest

from tausurv import InputError
from tausurv.data.columns import Factor
from tausurv.data.surv import Outcome
from tausurv.risksets import count, risk_sets
from tausurv.risksets.ordering import NEAR_TIE, merge_near_ties, sort_with_order

VALUES = {
    "distinct": lambda draw, n: draw.normal(size=n),
    "tied": lambda draw, n: draw.integers(-3, 4, n) * draw.choice([-1.0, 1.0], n),
    "a few last bits apart": lambda draw, n: draw.integers(0, 9, n) + 1 + draw.integers(0, 3, n) * 2.0**-49,
    "many last bits apart": lambda draw, n: np.append(0, 1 + draw.integers(0, n, n) * 2.0**-52),
    "of every size": lambda draw, n: draw.choice([-1, 1], n) * 10 ** draw.uniform(-320, 308.2, n),
}


@pytest.mark.parametrize("n", [1, 2, 7, 8, 3000])
@pytest.mark.parametrize("kind", VALUES)
def test_the_order_is_that_of_a_stable_sort(kind, n):
    values = VALUES[kind](np.random.default_rng(n), n)
    ordered, order = sort_with_order(values)
    assert np.array_equal(order, np.argsort(values, kind="stable"))
    assert np.array_equal(ordered, values[order])


@pytest.mark.parametrize("kind", VALUES)
def test_runs_are_sorted_apart(kind):
    values = VALUES[kind](np.random.default_rng(0), 4095)[:4095]
    bounds = np.array([0, 0, 1, 3, 6, 6, 15, 2064, 4094, 4095])
    ordered, order = sort_with_order(values, bounds)
    assert np.array_equal(order, np.lexsort((values, np.arange(9).repeat(np.diff(bounds)))))
    assert np.array_equal(ordered, values[order])


def test_near_ties_are_judged_by_the_mean_distinct_time():
    draw = np.random.default_rng(0)
    times = np.sort(np.append(1000 + np.cumsum(draw.exponential(1000 * NEAR_TIE, 2000)), np.ones(700)))
    opens = np.diff(times, prepend=-np.inf) > NEAR_TIE * np.unique(times).mean()
    expected = times[opens][np.cumsum(opens) - 1]
    merge_near_ties(times)
    assert 500 < opens.sum() < 1000
    assert np.array_equal(times, expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("n_strata", [1, 4])
def test_the_life_table_counts_those_with_start_before_and_stop_from_each_time(n_strata, delayed, weighted):
    draw, n = np.random.default_rng(1), 200
    start = draw.integers(0, 12, n).astype(float)
    stop, status, stratum = start + draw.integers(1, 4, n), draw.integers(0, 4, n), draw.integers(0, n_strata, n)
    weight = draw.integers(0, 8, n) / 4 if weighted else np.ones(n)
    outcome = Outcome(start if delayed else None, stop, status.astype(np.int8), ("1", "2", "3"), "")
    strata = Factor(stratum, tuple("abcd")) if n_strata > 1 else None
    counts = count(sets := risk_sets(outcome, strata, weight if weighted else None), 3)

    time, within = counts.time[:, None], np.arange(n_strata).repeat(np.diff(counts.bounds))[:, None] == stratum
    at_risk, leaving = within & (time <= stop) & ((start < time) | (not delayed)), within & (time == stop)
    assert np.array_equal(counts.n_risk, at_risk @ weight)
    assert np.array_equal(counts.n_left, (at_risk & ~(leaving & (status > 0))) @ weight)
    assert np.array_equal(counts.exits, [(leaving & (status == k)) @ weight for k in range(4)])
    if delayed:
        entrants, entered = sets.entering
        assert np.array_equal(sets.unsort(sets.start), start)
        assert np.array_equal(sets.unsort(sets.entry), at_risk.argmax(axis=0))
        assert np.array_equal(np.sort(entrants), np.arange(n))
        assert np.array_equal(sets.entry[entrants], np.arange(len(time)).repeat(np.diff(entered)))


@pytest.mark.parametrize("stratum", [[0, 0, 0], [0, 1, 0], [1, 0, 1]])
def test_a_row_that_merging_empties_is_refused(stratum):
    outcome = Outcome(np.array([0, 0, 3 - 1e-12]), np.array([1.0, 3, 3]), np.ones(3, np.int8), ("1",), "")
    with pytest.raises(InputError, match="In 1 rows"):
        risk_sets(outcome, Factor(np.array(stratum), ("a", "b")).used())
