"""The evidence record, and the page that is made from it."""

import json
import math
import re
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import parity
from reports.charts import round_values
from reports.evidence import Pair, schema
from reports.render import FEW, abridged, digits, render, report_files, rounded

SCHEMA = Path(__file__).parents[2] / "docs" / "evidence.schema.json"


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text(encoding="utf-8")) == json.loads(schema()), "See docs/reports.md to write it."


@pytest.mark.live
def test_evidence_is_strict_json_that_fits_the_schema(troubled):
    evidence = json.loads(report_files(troubled)["evidence.json"], parse_constant=pytest.fail)
    jsonschema.validate(evidence, json.loads(schema()))
    assert [case["verdict"] for case in evidence["cases"]] == ["pass", "pass", "fail", "incomplete"]


@pytest.mark.parametrize("value", [0.1 + 0.2, 5e-324, 1.7976931348623157e308, -0.0, math.inf, math.nan])
def test_doubles_round_trip(value):
    pair = Pair(key="", ours=value, reference=0, digits=None)
    assert repr(Pair.model_validate_json(pair.model_dump_json()).ours) == repr(value)


def test_numbers_never_claim_more_than_is_known():
    assert digits(10.99) == "10.9"
    assert [rounded(p, "p-value", 1) for p in (0.00009, 0.04999, math.nan)] == ["<0.0001", "0.0500", "NE"]
    assert [rounded(1.23456, "time", longest) for longest in (5, 700)] == ["1.235", "1.2"]


@pytest.mark.parametrize("high", [1e-9, 0.3, 1, 198, 1e300])
def test_an_axis_has_a_few_round_ticks(high):
    ticks = round_values(0, high, 6)
    assert 3 <= len(ticks) <= 7
    assert (ticks[0], ticks[-1] <= high) == (0, True)


def test_an_abridged_script_can_be_put_together_again():
    model, code = "a\nb\nc\nd\ne\nf", "x\nb\nc\nd\ny\nf"
    assert list(abridged(code, model)) == [("x\n", False), ("lines 2 to 4", True), ("y\n", False), ("f", False)]


@pytest.mark.live
def test_failures_come_first_and_every_link_leads_somewhere(troubled):
    many = [troubled.cases[0].model_copy(update={"id": f"km-{n}"}) for n in range(FEW)]
    for evidence in (troubled, troubled.model_copy(update={"cases": [*troubled.cases, *many]})):
        page = render(evidence)
        assert re.findall(r'<div id="case-(\d)"', page)[:3] == ["3", "4", "1"]
        assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r' id="([^"]*)"', page))


@pytest.mark.live
def test_a_report_does_not_grow_with_the_rows():
    def size(n):
        draw = np.random.default_rng(n)
        data = {"time": draw.exponential(size=n), "status": draw.integers(0, 2, n), "arm": draw.integers(0, 2, n)}
        return sum(map(len, report_files(parity.check("kaplan_meier", "Surv(time, status) ~ arm", data)).values()))

    assert size(40_000) < 1.1 * size(2_000)


def test_a_file_that_is_no_evidence_is_bad_input(cli, tmp_path):
    (tmp_path / "evidence.json").write_text('{"format": 2}')
    result = cli("report", ".")
    assert (result.exit_code, "not an evidence record of format 1" in result.output) == (2, True)


@pytest.mark.live
def test_a_definition_is_never_called_agreement_with_r(lung):
    defined, packaged = (
        render(parity.check(method, "Surv(time, status) ~ sex", lung)) for method in ("peterson_bounds", "kaplan_meier")
    )
    assert ("agrees with R" in defined, "against a definition" in defined) == (False, True)
    assert ("agrees with R" in packaged, "against a definition" in packaged) == (True, False)
