"""The benchmarks cover the public interface, and their tables say what was measured. Nothing is timed here."""

import functools
import importlib
import inspect
import pkgutil
import re
import warnings
from collections import defaultdict
from unittest.mock import Mock

import numpy as np
import pytest
import typer

import parity
import tausurv as ts
from benchmarks import commands, side, tables
from benchmarks.race import Record, read_records
from benchmarks.task import COVARIATES, GROUPS, STRATA, TEXT, all_tasks
from benchmarks.workload import Workload
from parity.cli import app
from tausurv.core.result import Result

ESTIMATORS = {name for name in ts.__all__ if inspect.isfunction(getattr(ts, name))} - {"read_data"}
ON_COVARIATES = {"cox", "aft", "aalen_additive", "fine_gray", "cause_specific_cox", "standardize"}
ON_COVARIATES |= {"censoring_diagnostic", "ipcw_kaplan_meier"}
SCORES = {"brier", "compare_models", "concordance", "explained_variation", "time_error"}
TESTS = {"logrank", "gray_test"}


def public_members():
    """Each public function, and each method and property that a result class defines, with its owner."""
    for module in pkgutil.walk_packages(ts.__path__, "tausurv."):
        importlib.import_module(module.name)
    classes = [Result]
    for owner in classes:
        classes += owner.__subclasses__()
    for owner in dict.fromkeys([ts, ts.plots, ts.datasets, *classes[1:]]):
        for name in getattr(owner, "__all__", [*vars(owner)]):
            member = vars(owner)[name] if inspect.isclass(owner) else getattr(owner, name)
            function = getattr(member, "fget", None) or getattr(member, "func", member)
            # A method of `rows` is how a score questions a model. Users have no such rows to give.
            if name[0] != "_" and inspect.isfunction(function) and "rows" not in inspect.signature(function).parameters:
                yield owner, name, member, function


@pytest.fixture(scope="module")
def timed_by():
    """For each public member, the tasks whose timed part calls it. Each task runs once, on a few rows."""
    found, called = {}, set()

    def noting(key, function):
        return functools.wraps(function)(lambda *args, **kwargs: called.add(key) or function(*args, **kwargs))

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore", category=ts.FitWarning):
        for owner, name, member, function in list(public_members()):
            if owner is ts.datasets and function.__module__ != owner.__name__:
                continue
            key = name if owner is ts else f"{owner.__name__}.{name}"
            found[key], noted = [], noting(key, function)
            if isinstance(member, functools.cached_property):
                patch.setattr(member, "func", noted)
            else:
                patch.setattr(owner, name, noted if member is function else property(noted))
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)  # most of the time, and none of ours
        for task in all_tasks().values():
            for interface in task.ours:
                call = side.ready(task.name, interface, Workload(200, tied=True, p=3))
                called.clear()
                assert np.hstack(call()).astype(float).size, task.name
                for key in called:
                    found[key].append(task)
    return found


def test_every_public_function_and_result_method_has_a_benchmark(timed_by):
    assert {"cox", "Cox.anova", "Curve.table", "tausurv.plots.swimmer", "tausurv.data.datasets.load"} <= set(timed_by)
    assert [key for key, tasks in timed_by.items() if not tasks] == []


def test_every_estimator_is_timed_on_the_shapes_that_it_takes(timed_by):
    missing = defaultdict(list)
    for name in ESTIMATORS:
        wanted = [*TEXT, *COVARIATES] if name in ON_COVARIATES | SCORES else [*TEXT, *GROUPS * (name not in TESTS)]
        wanted += STRATA * ("strata" in inspect.signature(getattr(ts, name)).parameters)
        for shape in wanted:
            if not any(shape in task.shapes for task in timed_by[name]):
                missing[name].append(shape)
    assert not missing


def test_every_command_and_call_of_the_harness_has_a_benchmark(tmp_path):
    def leaves(command, words=()):
        inner = getattr(command, "commands", {})
        return [leaf for name in inner for leaf in leaves(inner[name], (*words, name))] or [" ".join(words)]

    shell = Mock(folder=tmp_path, **{f"{name}.return_value": 1.0 for name in ("tausurv", "seconds_in_r", "megabytes")})
    shell.python.side_effect = lambda code: (1.0, "1 1" if "maxrss" in code else "1")
    figures = [figure for part in commands.PARTS.values() for figure in part(shell)]
    lines, code = ([call.args[0] for call in run.call_args_list] for run in (shell.tausurv, shell.python))
    names = leaves(typer.main.get_command(app))
    assert {"validate", "r status"} <= set(names)
    assert [name for name in names if not any(line.startswith(name) for line in lines)] == []
    functions = {name for name in parity.__all__ if not inspect.isclass(getattr(parity, name))}
    assert functions == set(re.findall(r"parity\.(\w+)\(", "".join(code)))
    assert "| `tausurv --help` | **1** s | 0.3 s |" in map(str, figures)


def test_tables_mark_missed_targets_and_take_the_last_record(tmp_path):
    def save(n, tied, ours, theirs, allocated, faults=()):
        peers = {"Rust": theirs, "R": 9 * theirs}
        record = Record("Cox, Efron", {}, n, tied, {"arrays": 1e-9, "formula": ours}, peers, {}, allocated, [*faults])
        record.save(tmp_path / "records")

    save(10**5, True, 1, 1, 1, ["Rust failed"])
    save(10**5, True, 0.01, 0.04, 2)
    save(10**5, False, 0.02, 0.05, 2)
    save(10**6, True, 0.3, 1.5, 21)
    save(10**6, False, 0.2, 1.0, 20, ["R disagrees"])
    text = tables.tables(read_records(tmp_path / "records"))
    assert "| Cox, Efron | Rust | 3 | – | – | 4 / **2.5** | 5 / 5 | 10 / 20 | 300 / 200 | **30**; 10.5 |" in text
    assert "R disagrees" in text
    assert "Rust failed" not in text
