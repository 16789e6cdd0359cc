"""Curves, restricted means and group tests reproduce SAS's published values, to the last printed digit."""

import json

import numpy as np
import pytest

import tausurv as ts

pytestmark = pytest.mark.shared_data
SAS = {"conf_type": "log-log", "quantile_rule": "sas", "past_end": "missing"}


@pytest.fixture(scope="module")
def matches(shared):
    cases = {case["id"]: case for case in json.loads((shared / "reference/sas/published.json").read_text())["cases"]}

    def check(case, ours):
        for value in cases[case]["values"]:
            printed, found = value["sas_printed"], ours[value["name"]]
            if printed in (".", "NE"):
                assert np.isnan(found), value
            else:
                assert abs(found - float(printed)) <= 0.5 * 10.0 ** -len(printed.partition(".")[2]), value

    return check


@pytest.fixture(scope="module")
def whas(shared):
    data = ts.read_data(shared / "reference/sas/whas500.sas7bdat").rename(columns=str.upper)
    return data.assign(YEARS=(data["LENFOL"] / 365.25).round(2))


def read_off(fit, times):
    """A curve's quartiles and landmarks, under the names of the published values."""
    found = {}
    for row in fit.quantile().itertuples():
        found |= {f"q{100 * row.prob:g}.{k}": v for k, v in zip(("est", "lcl", "ucl"), row[-3:], strict=True)}
    for row in fit.at(times).itertuples():
        found |= {f"t{row.time:g}.{k}": v for k, v in zip(("surv", "std.err", "lower", "upper"), row[-4:], strict=True)}
    return found


@pytest.mark.parametrize("afb", [0, 1])
def test_quartiles_and_landmarks(matches, whas, afb):
    found = read_off(ts.kaplan_meier("Surv(YEARS, FSTAT) ~ 1", whas[whas["AFB"] == afb], **SAS), [1, 3, 5])
    matches(f"km_quartiles_afb{afb}", found)
    matches(f"km_landmark_afb{afb}", found)


@pytest.mark.parametrize(("case", "last"), [("edge10_last_censored", 0), ("edge10_last_event", 1)])
def test_not_estimable(matches, case, last):
    y = ts.Surv([54, 75, 77, 84, 87, 92, 103, 105, 112, 118], [1] * 5 + [0] * 4 + [last])
    matches(case, read_off(ts.kaplan_meier(y, **SAS), [80, 100, 120]))


@pytest.mark.parametrize(
    ("case", "time", "keywords"),
    [
        ("logrank", "YEARS", {}),
        ("wilcoxon_years", "YEARS", {"weighting": "gehan-breslow"}),
        ("wlr_wilcoxon", "LENFOL", {"weighting": "gehan-breslow"}),
        ("wlr_taroneware", "LENFOL", {"weighting": "tarone-ware"}),
        ("wlr_peto", "LENFOL", {"weighting": "peto-peto"}),
        ("wlr_modpeto", "LENFOL", {"weighting": "modified-peto-peto"}),
        *[
            (f"wlr_FH({rho},{gamma})", "LENFOL", {"rho": rho, "gamma": gamma})
            for rho, gamma in [(0.5, 0.5), (1, 1), (0, 1), (0.5, 2), (1, 0)]
        ],
    ],
)
def test_group_tests(matches, whas, case, time, keywords):
    test = ts.logrank(f"Surv({time}, FSTAT) ~ AFB", whas, **keywords)
    matches(case, {"chisq": test.statistic, "p": test.p_value})


def test_restricted_mean(matches, shared):
    fit = ts.rmst("Surv(time, cnsr == 0) ~ trt01p", ts.read_data(shared / "reference/sas/lung_cancer.csv"), tau=350)
    difference = fit.contrasts.iloc[0]
    found = dict(zip(("rmst1", "se1", "rmst2", "se2"), fit.table[["estimate", "std_err"]].to_numpy().flat, strict=True))
    # SAS subtracts the second group from the first.
    found |= {"diff": -difference["estimate"], "se": difference["std_err"]}
    matches("rmst", found | {"chisq": difference["statistic"] ** 2, "p": difference["p_value"]})
