"""Standardized survival. Its point estimates are also in the suite."""

import numpy as np
import pandas as pd
import pytest

import tausurv as ts

FORMULA = "Surv(time, status) ~ treated + frail"


def confounded(n, seed):
    """The frail get treated, and treatment halves the hazard."""
    draw = np.random.default_rng(seed)
    frail = draw.random(n) < 0.5
    treated = draw.random(n) < np.where(frail, 0.8, 0.2)
    event, followed = draw.exponential(2.0**treated / 4.0**frail), draw.uniform(0, 3, n)
    return pd.DataFrame(
        {"time": np.minimum(event, followed), "status": event <= followed, "treated": treated * 1, "frail": frail * 1}
    )


def true_survival(time, treated):
    return np.mean([np.exp(-time * rate / 2**treated) for rate in (1, 4)], axis=0)


@pytest.mark.parametrize("model", ["cox", "aft"])
def test_it_removes_the_confounding_that_kaplan_meier_shows(model):
    data = confounded(20_000, 0)
    result = ts.standardize(FORMULA, data, treatment="treated", times=0.5, model=model, n_boot=0)
    np.testing.assert_allclose(result.table["estimate"], [true_survival(0.5, 0), true_survival(0.5, 1)], atol=0.01)
    areas = [true_survival(np.linspace(0, 0.5, 1001), treated).mean() / 2 for treated in (0, 1)]
    assert result.rmst_contrasts["estimate"].item() == pytest.approx(areas[1] - areas[0], abs=0.005)
    assert result.contrasts["estimate"].item() < -0.15
    assert ts.kaplan_meier("Surv(time, status) ~ treated", data).at(0.5)["estimate"].diff().iloc[1] < 0


def test_the_bootstrap_is_seeded_and_matches_the_spread_between_samples():
    def contrast(data, **options):
        return ts.standardize(FORMULA, data, treatment="treated", times=0.5, **options).contrasts.iloc[0]

    spread = np.std([contrast(confounded(300, seed), n_boot=0)["estimate"] for seed in range(150)])
    data = confounded(300, 0)
    assert contrast(data)["std_err"] == pytest.approx(spread, rel=0.25)
    limits = [contrast(data, n_boot=10, seed=seed)["lower"] for seed in (1, 1, 2)]
    assert limits[0] == limits[1] != limits[2]


def test_clusters_are_resampled_whole_and_arrays_work():
    data = confounded(200, 1).assign(pair=range(200))
    options = {"treatment": "treated", "times": 0.5, "n_boot": 20, "ties": "breslow"}
    single = ts.standardize(ts.Surv(data.time, data.status), data[["treated", "frail"]], **options)
    doubled = ts.standardize(FORMULA, pd.concat([data, data]), cluster="pair", **options)
    pd.testing.assert_frame_equal(doubled.table, single.table, rtol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"treatment": "time"}, "must name a covariate"), ({"treatment": "treated", "tau": 9}, "past the last follow-up")],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(ts.InputError, match=message):
        ts.standardize(FORMULA, confounded(50, 0), **options)


@pytest.mark.parametrize("model", ["cox", "weibull", "lognormal", "gengamma"])
def test_the_condensed_area_is_that_under_every_row_of_curves(model):
    data = confounded(1_500, 2).assign(x=lambda d: np.log(d.time) + np.random.default_rng(3).normal(0, 1.5, len(d)))
    formula, options = f"{FORMULA} + x", {} if model == "cox" else {"dist": model}
    if model == "cox":
        fit, times = ts.cox(formula, data), np.append(0, np.sort(data.time[data.time < 1]))
        widths = np.diff(times, append=1)
    else:
        fit, (nodes, widths) = ts.aft(formula, data, **options), np.polynomial.legendre.leggauss(300)
        times, widths, options = (
            np.exp(16 * (nodes - 1)),
            16 * widths * np.exp(16 * (nodes - 1)),
            options | {"model": "aft"},
        )
    curves = np.exp(-fit.cumulative_hazard(fit.rows(data.assign(treated=0)), times))
    result = ts.standardize(formula, data, treatment="treated", times=1, n_boot=0, **options)
    assert result.rmst["estimate"][0] == pytest.approx(curves.mean(axis=0) @ widths, 1e-12)
