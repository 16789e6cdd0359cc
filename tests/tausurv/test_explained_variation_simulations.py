"""Seeded simulations: R_E estimates what it claims to, and its intervals cover."""

import functools

import numpy as np
import pytest

import tausurv as ts


def draw(rng, n):
    x = rng.normal(size=n)
    return x, rng.exponential(np.exp(-x))


def censored(time, end, grid=None):
    """On a grid, events come before censoring."""
    if grid:
        time, end = np.ceil(time / grid), np.ceil(end / grid)
    return ts.Surv(np.minimum(time, end), time <= end)


def followed(rng, n):
    """Random censoring, and an end of study at time 2."""
    return np.minimum(rng.exponential(3, n), 2)


@functools.cache
def truth(grid=None):
    """The measure over the same follow-up, from a large sample that nobody leaves early."""
    x, time = draw(np.random.default_rng(0), 300_000)
    return ts.explained_variation(censored(time, np.full(len(x), 2), grid), risk=x).estimate


@pytest.mark.parametrize("grid", [None, 0.05, 0.25], ids=["untied", "40 distinct times", "8 distinct times"])
@pytest.mark.parametrize("kind", ["cox", "score"])
def test_intervals_cover(kind, grid):
    rng, target, covered = np.random.default_rng(1), truth(grid), []
    for _ in range(500):
        x, time = draw(rng, 200)
        y = censored(time, followed(rng, 200), grid)
        result = ts.explained_variation(ts.cox(y, x)) if kind == "cox" else ts.explained_variation(y, risk=x)
        covered.append(result.conf_int[0] < target < result.conf_int[1])
    assert np.mean(covered) >= 0.92
    # The model's variance counts events as Poisson, which is too wide once a quarter of those at risk fail together.
    assert np.mean(covered) <= 0.98 or (kind, grid) == ("cox", 0.25)


def test_the_intervals_of_a_parametric_model_and_of_a_paired_difference_cover():
    rng, target, covered = np.random.default_rng(2), truth(), []
    for _ in range(300):
        x, time = draw(rng, 200)
        y = censored(time, followed(rng, 200))
        lower, upper = ts.explained_variation(ts.aft(y, x)).conf_int
        a, b = (ts.explained_variation(y, risk=x + rng.normal(size=200)) for _ in range(2))
        covered.append([lower < target < upper, a.difference(b).p_value[0] > 0.05])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.03)


def test_left_truncated_samples_recover_the_complete_data_value():
    rng, found = np.random.default_rng(3), []
    for _ in range(60):
        x, time = draw(rng, 1000)
        entry = rng.exponential(1, 1000) * (rng.random(1000) < 0.8)
        seen = entry < time
        y = ts.Surv(entry[seen], time[seen], np.ones(seen.sum()))
        weighted, plain = (ts.explained_variation(y, risk=x[seen], censoring=c).estimate for c in (None, "none"))
        found.append([ts.explained_variation(ts.Surv(time), risk=x).estimate, weighted, plain])
    complete, weighted, plain = np.mean(found, axis=0)
    assert weighted == pytest.approx(complete, abs=0.008)
    assert complete - plain > 0.025


def test_a_model_of_censoring_stands_in_for_the_true_weights():
    rng, found = np.random.default_rng(4), []
    for _ in range(20):
        x, time = draw(rng, 400)
        fit = ts.cox(censored(time, rng.exponential(2 * np.exp(-x))), x)
        plain = ts.explained_variation(fit)
        true = np.exp(-np.outer(np.exp(x) / 2, plain.time))
        found.append([plain.estimate, *(ts.explained_variation(fit, censoring=c).estimate for c in ("cox", true))])
    plain, modelled, true = np.mean(found, axis=0)
    assert modelled == pytest.approx(true, abs=0.01)
    assert abs(plain - true) > 0.02


def test_imputation_recovers_the_follow_up_that_was_cut_short():
    x, time = draw(rng := np.random.default_rng(5), 100_000)
    complete = ts.explained_variation(ts.Surv(time), risk=x).estimate
    fit = ts.cox(censored(time, np.minimum(rng.exponential(0.5, len(x)), 0.4)), x)
    result = ts.explained_variation(fit)
    assert (result.re_imp, result.re_fix) == pytest.approx((complete, complete), abs=0.008)
    assert ts.explained_variation(fit, convention="authors").re_imp - complete > 0.02


def test_the_local_measure_decays_when_an_effect_fades_and_stays_level_when_it_does_not():
    rng = np.random.default_rng(6)
    x = rng.integers(0, 2, 20_000)
    steady = rng.exponential(np.exp(-x))
    fading = np.where(steady < 0.15, steady, 0.15 + rng.exponential(1, len(x)))
    level, decay = (ts.explained_variation(ts.cox(ts.Surv(time), x)) for time in (steady, fading))
    early, late = level.local(interval=[0, 0.15, 0.4]).itertuples()
    assert late.lower < early.upper and early.lower < late.upper and late.lower > 0.2
    early, late = decay.local(interval=[0, 0.15, 0.4]).itertuples()
    assert early.lower > 0.2 and late.lower < 0 < late.upper
    assert decay.local(2000).estimate[[2000, 12_000]].tolist() == pytest.approx([early.estimate, 0], abs=0.04)


def test_recurrent_events_are_weighted_by_the_share_still_observed():
    rng, n = np.random.default_rng(7), 4000
    x = rng.integers(0, 2, n)
    stop = rng.exponential(1 / (1 + 2 * x[:, None]), (n, 40)).cumsum(axis=1)
    start, end = np.pad(stop, ((0, 0), (1, 0)))[:, :-1], rng.uniform(0.5, 4, (n, 1)).clip(max=3)
    subject, k = np.nonzero(start < end)
    y = ts.Surv(start[subject, k], np.minimum(stop, end)[subject, k], (stop <= end)[subject, k])
    result = ts.explained_variation(ts.cox(y, x[subject], id=subject))
    assert "share still under observation" in repr(result)
    # Three events in four come from the upper half, whose mean rank is half way to the top.
    assert result.conf_int[0] < 3 / 4 * 1 / 2 - 1 / 4 * 1 / 2 < result.conf_int[1]


def test_an_additive_model_of_noise_explains_nothing_and_a_true_one_explains_its_share():
    rng, found = np.random.default_rng(8), []
    for _ in range(120):
        x, end = rng.random((200, 3)), rng.exponential(2, 200)
        noise, true = (censored(rng.exponential(1 / rate, 200), end) for rate in (1, 0.2 + 3 * x[:, 0]))
        fits = [ts.aalen_additive(y, x) for y in (noise, true)]
        raw = ts.explained_variation(fits[0], convention="authors")
        results = [*map(ts.explained_variation, fits), ts.explained_variation(true, risk=x[:, 0]), raw]
        found.append([*(result.estimate for result in results), results[0].std_err])
    noise, fitted, best, raw, std_err = np.mean(found, axis=0)
    assert std_err == pytest.approx(np.std(found, axis=0)[0], rel=0.15)
    assert abs(noise) < 0.02
    assert fitted == pytest.approx(best, abs=0.03)
    assert raw > 0.7
