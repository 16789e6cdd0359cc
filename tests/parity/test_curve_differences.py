"""Each known difference of the curves is real, and excuses nothing but the fault that it describes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tausurv as ts
from parity.api import analysis_of
from parity.campaign.slivers import cuts_a_sliver
from parity.cases import judge
from parity.method import method_named

pytestmark = pytest.mark.live

CGD, AML, VETERAN = (ts.datasets.load(name) for name in ("cgd", "aml", "veteran"))
LATE = pd.DataFrame({"start": [0, 1], "stop": [2, 3], "status": 1})
REWEIGHTED = pd.DataFrame(
    [(1, 0, 46, 1, 1), (1, 46, 48, 0, 2), (1, 48, 64, 0, 1), (2, 44, 56, 1, 1), (2, 56, 63, 1, 3)],
    columns=["id", "start", "stop", "status", "w"],
).assign(centre=1)
HALF = pd.DataFrame({"time": np.arange(1, 45), "status": np.repeat([1, 0], 22)})
PLAIN, ROWS = "Surv(time, status) ~ 1", "Surv(tstart, tstop, status) ~ treat"
CASES = {
    "lost-events": ("mean_cumulative", ROWS, CGD, {"id": "id"}),
    "at-risk-between-exits": ("kaplan_meier", "Surv(start, stop, status) ~ 1", LATE, {"times": [0.5]}),
    "weighted-clusters": (
        "mean_cumulative",
        "Surv(start, stop, status) ~ cluster(centre)",
        REWEIGHTED,
        {"id": "id", "weights": "w"},
    ),
    "robust-hazard-limits": ("nelson_aalen", PLAIN, AML, {"robust": True}),
    "weightless-risk-set": ("nelson_aalen", PLAIN, AML, {"ties": "efron", "weights": 1.0 * (AML["time"] < 45)}),
    "rounding-residue": ("nelson_aalen", PLAIN, AML, {"ties": "efron", "cluster": 0 * AML["time"]}),
    "rmean-not-robust": ("rmst", PLAIN, VETERAN, {"tau": 100, "weights": VETERAN["age"] / 60}),
    "quantile-at-the-end": ("kaplan_meier", PLAIN, HALF, {"probs": [0.5]}),
    "rows-counted-twice": ("event_rate", PLAIN, VETERAN, {"breaks": [1.1, 7.2, 33.1]}),
}


@pytest.mark.parametrize("name", CASES)
def test_a_further_error_in_an_excused_quantity_fails_the_case(live_r, name):
    analysis = analysis_of(*CASES[name])
    ours, theirs = method_named(analysis.method).run(analysis), live_r.run(analysis)
    case = judge(analysis, ours, theirs)
    excused = [quantity.name for quantity in case.quantities if quantity.known_difference == name]
    assert case.verdict == "known-difference"
    assert excused
    for table, column in (each.split(".") for each in excused):
        wrong = theirs.tables | {
            table: theirs.tables[table] | {column: np.nan_to_num(theirs.tables[table][column]) + 1}
        }
        assert judge(analysis, ours, replace(theirs, tables=wrong)).verdict == "fail", (table, column)


@pytest.mark.parametrize("weight", [1, 0])
def test_a_near_tie_in_another_group_can_move_the_first_event_into_a_sliver(weight):
    data = pd.DataFrame(
        {"time": [1 - 1e-12, 2, 1, 2], "status": [0, 1, 1, 1], "g": [0, 0, 1, 1], "w": [weight, 1, 1, 1]}
    )
    assert cuts_a_sliver(analysis_of("rmst", "Surv(time, status) ~ g", data, {"tau": 1, "weights": "w"}))


def test_survfit_loses_events_only_when_it_has_both_id_and_groups(live_r):
    code = """
    y <- with(cgd, Surv(tstart, tstop, status))
    fits <- list(survfit(y ~ treat, cgd), survfit(y ~ 1, cgd, id = id), survfit(y ~ treat, cgd, id = id))
    list(counted = list(events = sapply(fits, function(fit) sum(fit$n.event))))
    """
    assert CGD["status"].sum() == 76
    assert live_r.evaluate(code, {}).tables["counted"]["events"].tolist() == [76, 76, 56]


def test_r_answers_what_we_refuse_as_the_proofs_say(live_r):
    code = """
    list(found = list(
      weightless = min(survfit(Surv(1:3, rep(1, 3)) ~ 1, weights = rep(0, 3))$surv),
      mean = summary(survfit(Surv(1:2, 1:0) ~ 1), rmean = 1000)$table[["rmean"]],
      at_risk = survfit(Surv(0:1, 2:3, c(1, 1)) ~ 1, id = c(1, 1))$n.risk[1]
    ))
    """
    found = live_r.evaluate(code, {}).tables["found"]
    assert {name: value[0] for name, value in found.items()} == {"weightless": 1, "mean": 500.5, "at_risk": 2}


def test_r_finds_the_median_at_the_end_of_a_curve_beside_a_smaller_probability(live_r):
    analysis = analysis_of("kaplan_meier", PLAIN, HALF, {"probs": [0.25, 0.5]})
    assert judge(analysis, method_named("kaplan_meier").run(analysis), live_r.run(analysis)).verdict == "pass"


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("rmst", {"tau": 5 + 1e-9}, True),
        ("rmst", {"tau": 5}, False),
        ("rmst", {"tau": 8 + 1e-9}, False),
        ("event_rate", {"breaks": [161 - 1e-6]}, True),
        ("event_rate", {"breaks": [161 - 1e-9, 200]}, False),
        ("event_rate", {"breaks": [45 - 1e-6]}, False),
    ],
)
def test_only_a_result_that_is_all_sliver_is_set_aside(method, options, expected):
    assert cuts_a_sliver(analysis_of(method, PLAIN, AML, options)) == expected


@pytest.mark.parametrize(
    ("rows", "error", "verdict"), [(10**6, 1e-10, "known-difference"), (10**6, 1e-8, "fail"), (10**3, 1e-10, "fail")]
)
def test_only_rounding_on_many_rows_is_excused_in_the_log_rank_statistic(rows, error, verdict):
    analysis = analysis_of("logrank", "Surv(time, status) ~ x", AML, {})
    ours = method_named("logrank").run(analysis)
    ours = replace(ours, tables=ours.tables | {"rows": ours.tables["rows"] | {"n": np.array([rows], float)}})
    test = ours.tables["test"] | {"statistic": ours.tables["test"]["statistic"] * (1 + error)}
    assert judge(analysis, ours, replace(ours, tables=ours.tables | {"test": test})).verdict == verdict
