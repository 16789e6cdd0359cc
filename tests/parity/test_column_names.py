"""Column names that need backticks reach R under plain ones, and come back as they were."""

import pytest

import parity

pytestmark = pytest.mark.live


@pytest.mark.parametrize(
    ("method", "right", "options"),
    [
        ("cox", "`Age (years)` * `Treatment Arm` + factor(`ECOG ≥ 1`) + größe", {"weights": "..1"}),
        ("cox", "log(`Age (years)`) + column_1_ + strata(`Treatment Arm`)", {}),
        ("kaplan_meier", "`Treatment Arm` + `ECOG ≥ 1`", {}),
        ("logrank", "`Treatment Arm`", {"strata": "ECOG ≥ 1"}),
    ],
)
def test_spreadsheet_headers_agree_with_r(lung, method, right, options):
    columns = {"Age (years)": lung["age"], "ECOG ≥ 1": (lung["ph.ecog"] >= 1) * 1, "größe": lung["wt.loss"]}
    columns |= {
        "Treatment Arm": lung["sex"].map({1: "column_2_", 2: "B"}),
        "..1": lung["sex"],
        "column_1_": lung["inst"],
    }
    data = lung.assign(**columns).rename(columns={"time": "Time, days"})
    assert parity.assert_agrees(method, f"Surv(`Time, days`, status) ~ {right}", data, **options).totals.values > 10
