"""The campaign: what it draws, what it sets aside, and that it finds, shrinks and resumes."""

import sqlite3
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from parity.api import analysis_of
from parity.campaign import executors, runner, trial
from parity.campaign.conditioning import ILL_CONDITIONED, NO_ESTIMATE, SATURATED, SEVERAL_PEAKS, set_aside
from parity.campaign.draws import DRAWINGS, draw
from parity.campaign.runner import run_campaign
from parity.campaign.shrink import through_files
from parity.campaign.tied_scores import TIED_SCORES
from parity.campaign.trial import Job, code_sha256
from parity.cases import explain
from parity.errors import ReferenceUnavailableError
from parity.method import registry
from reports.evidence import read_evidence
from tausurv.curves.logrank import LogRank

METHODS = sorted(DRAWINGS)
JOB = Job(3, ("aalen_johansen",), code_sha256(), shrink=False)
IN_THIS_PROCESS = partial(ThreadPoolExecutor, 1)
NOT_DRAWN = {"newdata", "n_boot", "seed", "recorded"}
"""A plan's new data is its `holdout`. A bootstrap is not compared, and recorded outputs are of fixed data."""


@pytest.fixture(scope="module")
def drawn():
    return [draw(1, number, METHODS) for number in range(120 * len(METHODS))]


def results(evidence):
    return evidence.campaign, evidence.totals, evidence.self_test, [(c.id, c.input_sha256) for c in evidence.cases]


def test_every_method_has_a_drawing():
    assert set(DRAWINGS) == set(registry())


def test_the_draws_reach_every_option(drawn):
    seen = defaultdict(set)
    for analysis in drawn:
        seen[analysis.method] |= analysis.options.keys()
    # A score takes all the options of its model, and passes them on.
    passed_on = {name: {"id"} if "model" in registry()[name].extras else set() for name in METHODS}
    wanted = {name: registry()[name].defaults.keys() - NOT_DRAWN - passed_on[name] for name in METHODS}
    assert {name: missed for name in METHODS if (missed := wanted[name] - seen[name])} == {}
    assert {name: extra for name in METHODS if (extra := seen[name] - registry()[name].defaults.keys())} == {}


def test_the_draws_reach_every_awkward_kind_of_data(drawn):
    def gaps(d):
        return np.diff(np.unique(d["time"].dropna())) / d["time"].max()

    kinds = {
        "two rows": lambda d: len(d) == 2,
        "thousands of rows": lambda d: 2_000 < len(d) <= 5_000,
        "heavy ties": lambda d: d["time"].nunique() < len(d) / 10,
        "near ties": lambda d: d["time"].max() > 0 and (gaps(d) < 1e-11).any(),
        "an event at 0": lambda d: ((d["time"] == 0) & (d["status"] == 1)).any(),
        "no censoring": lambda d: len(d) > 50 and d["status"].min() > 0,
        "nearly all censored": lambda d: len(d) > 50 and (d["status"] > 0).mean() < 0.1,
        "an empty group": lambda d: "arm" in d and d["arm"].value_counts().min() == 0,
        "an empty stratum": lambda d: "site" in d and d["site"].value_counts().min() == 0,
        "a rare level": lambda d: "arm" in d and len(d) > 50 and d["arm"].value_counts().min() == 1,
        "fractional and zero weights": lambda d: "w" in d and (d["w"] % 1 > 0).any() and d["w"].min() == 0,
        "delayed entry": lambda d: "start" in d and "subject" not in d,
        "missing times": lambda d: d["time"].isna().any(),
        "collinear columns": lambda d: "both" in d,
    }
    assert [kind for kind, found in kinds.items() if not any(found(each.data) for each in drawn)] == []


def test_under_five_percent_are_set_aside(drawn):
    some = drawn[: 30 * len(METHODS)]
    rules = Counter(DRAWINGS[each.method].rule(each) for each in some)
    assert 0.95 * len(some) < rules[None] < len(some)


def test_a_case_survives_its_plan_and_csv(drawn):
    large = [each for each in drawn[: 6 * len(METHODS)] if len(each.data) > 20]
    assert [through_files(each).sha256 for each in large] == [each.sha256 for each in large]


@pytest.mark.parametrize(
    ("model", "right", "expected"),
    [
        ("cox", "x", None),
        ("cox", "x + I(2 * x)", None),
        ("cox", "x + nearly", ILL_CONDITIONED),
        ("weibull", "x + nearly", ILL_CONDITIONED),
        ("cox", "x + eventless", NO_ESTIMATE),
        ("cox", "x + eventless + strata(eventless)", None),
        ("weibull", "x + eventless", NO_ESTIMATE),
        ("censoring", "x", None),
        ("cox", "log(time)", NO_ESTIMATE),
        ("cox", "x + I(time - 3 * x)", NO_ESTIMATE),  # only the two together put the events in order
        ("cox", "I(time - 3 * x)", None),
        ("weibull", "log(time)", NO_ESTIMATE),  # the fit is perfect, so the scale goes to 0
        ("exponential", "log(time)", SATURATED),
        ("exponential", "time", None),
        ("cox", "x + cluster(eventless)", None),
        ("cox", "x + log(time + 40 * x^2) + cluster(eventless)", SATURATED),
        ("weibull", "x + I(time > 5) + cluster(ifelse(time > 5, 0, x))", SATURATED),
        ("cox", "I(log(time) + x / 100)", None),  # the events are nearly in order
        ("cox", "I(log(time) + x / 1000)", NO_ESTIMATE),
        ("cox", "x + strata(x)", NO_ESTIMATE),
        ("aalen_additive", "eventless", None),
    ],
)
def test_the_rules(model, right, expected):
    rng, status = np.random.default_rng(0), np.arange(40) % 4 > 0
    data = pd.DataFrame({"time": rng.uniform(1, 9, 40), "status": status, "x": rng.normal(size=40)})
    data = data.assign(nearly=data["x"] + rng.normal(0, 1e-5, 40), eventless=np.arange(40) % 8 == 0)
    assert set_aside(analysis_of("cox", f"Surv(time, status) ~ {right}", data, {}), [model]) == expected


@pytest.mark.parametrize(
    ("model", "right", "expected"),
    [
        ("loglogistic", "x", SEVERAL_PEAKS),
        ("loglogistic", "1", None),
        ("lognormal", "x", None),
        ("loglogistic", "I(start > 2)", NO_ESTIMATE),
    ],
)
def test_the_rules_for_delayed_entry(model, right, expected):
    times = {"start": [3.2, 1, 1.5, 1.6, 2.7, 0, 1, 0.3], "time": [3.7, 2, 1.8, 4.5, 4.1, 0.4, 1.7, 0.4]}
    data = pd.DataFrame(times | {"status": [1] * 7 + [0], "x": [0.11, -0.99, -0.19, -1.28, -1.41, -0.77, -0.88, 0.69]})
    assert set_aside(analysis_of("aft", f"Surv(start, time, status) ~ {right}", data, {}), [model]) == expected


@pytest.mark.parametrize("method", ["concordance", "explained_variation"])
@pytest.mark.parametrize(("second", "expected"), [(4, TIED_SCORES), (5, None)])
def test_the_rule_for_scores_that_are_equal_in_exact_arithmetic(method, second, expected):
    """The second and fourth rows each have a parameter of their own, so equal times give them equal scores."""
    columns = {"time": np.array([7, second, 8, 4, 1]) / 365.25, "status": 1, "arm": [*"abcaa"], "grade": [*"abcca"]}
    analysis = analysis_of(method, "Surv(time, status) ~ arm + grade", pd.DataFrame(columns), {"model": "aft"})
    assert DRAWINGS[method].rule(analysis) == expected


@pytest.mark.live
def test_a_short_campaign_over_every_method_agrees(tmp_path):
    evidence = run_campaign(replace(JOB, seed=1, methods=tuple(METHODS)), 4 * len(METHODS), tmp_path, IN_THIS_PROCESS)
    assert evidence.verdict == "pass", [explain(case) for case in evidence.cases if case.verdict == "fail"]


@pytest.mark.live
def test_a_planted_fault_is_found_and_shrunk_to_a_plan_that_shows_it(cli, tmp_path, monkeypatch):
    method = registry()["logrank"]

    def read(test: LogRank, settings):
        tables = method.read(test, settings)
        tables["test"]["statistic"] += 1e-6 * (test.n >= 5)
        return tables

    monkeypatch.setitem(registry(), "logrank", replace(method, read=read))
    job = replace(JOB, methods=("logrank",), shrink=True)
    evidence = run_campaign(job, 2, tmp_path, IN_THIS_PROCESS)
    finding = next(each for each in evidence.campaign.findings if each.symptom == "test.statistic differs.")
    assert (evidence.verdict, finding.rows) == ("fail", 5)
    assert cli("validate", finding.plan).exit_code == 1
    monkeypatch.setitem(registry(), "logrank", method)
    assert cli("validate", finding.plan).exit_code == 0


@pytest.mark.live
def test_an_interrupted_campaign_resumes(tmp_path, monkeypatch):
    def interrupt(stage, done, total):
        if done == 5:
            raise KeyboardInterrupt

    whole, asked = run_campaign(JOB, 8, tmp_path / "whole", IN_THIS_PROCESS), []
    with pytest.raises(KeyboardInterrupt):
        run_campaign(JOB, 8, tmp_path, IN_THIS_PROCESS, interrupt)
    monkeypatch.setattr(runner, "trial", lambda *arguments: asked.append(arguments[1]) or trial.trial(*arguments))
    assert results(run_campaign(JOB, 8, tmp_path, IN_THIS_PROCESS)) == results(whole)
    assert asked == [5, 6, 7]
    run_campaign(replace(JOB, seed=4), 2, tmp_path, IN_THIS_PROCESS)
    assert asked[3:] == [0, 1]


@pytest.mark.live
def test_a_worker_that_dies_costs_one_case_which_is_tried_again_later(tmp_path, monkeypatch):
    @contextmanager
    def fragile():
        """Like a pool of processes: once a worker has died, every case fails."""
        broken = []

        def run(job, number, reference):
            if broken or number == 2:
                broken.append(number)
                raise runner.BrokenExecutor
            return trial.trial(job, number, reference)

        monkeypatch.setattr(runner, "trial", run)
        with IN_THIS_PROCESS() as pool:
            yield pool

    evidence = run_campaign(JOB, 5, tmp_path, fragile)
    assert [case.verdict == "incomplete" for case in evidence.cases] == [False, False, True, False, False]
    assert evidence.verdict == "incomplete"
    with closing(sqlite3.connect(tmp_path / runner.JOURNAL)) as journal:
        assert sorted(journal.execute("SELECT number FROM trials")) == [(0,), (1,), (3,), (4,)]


@pytest.mark.live
def test_results_do_not_depend_on_the_workers(cli, tmp_path):
    from distributed import LocalCluster

    alone = results(run_campaign(JOB, 12, tmp_path / "alone", IN_THIS_PROCESS))
    assert results(run_campaign(JOB, 12, tmp_path / "two", partial(executors.local_processes, 2))) == alone
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=2, processes=False, **local) as cluster:
        same = ("--cases", 12, "--seed", JOB.seed, "--method", *JOB.methods, "--no-shrink")
        cli("campaign", *same, "--scheduler", cluster.scheduler_address)
    evidence = read_evidence(Path("tausurv-campaign"))
    assert results(evidence) == alone
    assert evidence.totals.values > 1_000
    assert 0 < sum(kind.caught for kind in evidence.self_test) == sum(kind.planted for kind in evidence.self_test)
    assert "Counts by method" in Path("tausurv-campaign/report.html").read_text()


def test_a_worker_with_other_code_is_refused(tmp_path):
    with pytest.raises(ReferenceUnavailableError, match="another version"):
        run_campaign(replace(JOB, code="other"), 1, tmp_path, IN_THIS_PROCESS)
