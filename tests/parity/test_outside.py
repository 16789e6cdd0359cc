"""Results from elsewhere: matching at the printed precision, and the explanation of a mismatch."""

import math

import pytest

import tausurv as ts
from parity.outside import matches

Y = "Surv(AVAL, CNSR == 0)"
ARMS = ["Placebo", "Low dose", "High dose"]
PLAN = f"""
[data]
path = "adtte.csv"
join = "adsl.csv"
levels = {{ TRTP = {ARMS} }}
columns = {{ AVAL = "ceiling(AVAL / 30)" }}
[outside]
path = "outside.csv"
{{outside}}
[[analysis]]
id = "a"
"""
HEADER = "analysis,quantity,term,group,time,prob,value\n"


def plan_with(study, tmp_path, rows, analysis, outside=""):
    (tmp_path / "outside.csv").write_text(HEADER + "".join(f"{row}\n" for row in rows))
    return study(PLAN.replace("{outside}", outside) + analysis)


@pytest.fixture
def trial(study, tmp_path):
    """With times in whole months, so that ties matter."""
    return plan_with(study, tmp_path, ["a,x,,,,,1"], f'method = "cox"\nformula = "{Y} ~ 1"').analyses[0].data


def cox_rows(data, formula=f"{Y} ~ TRTP + strata(STAGE)", **options):
    table = ts.cox(formula, data, **options).table
    return [
        f"a,coefficients.{q},{row['term']},,,,{row[q]:.7f}"
        for _, row in table.iterrows()
        for q in ("estimate", "std_err")
    ]


def km_rows(data, **options):
    fit = ts.kaplan_meier(f"{Y} ~ TRTP", data, **options)
    return [f"a,lower,,{row.group},{row.time},,{row.lower:.3f}" for row in fit.at([6, 40]).itertuples()]


COX = f'method = "cox"\nformula = "{Y} ~ TRTP + strata(STAGE)"\ndiagnostics = false\n'
KM = f'method = "kaplan_meier"\nformula = "{Y} ~ TRTP"\ntimes = [6, 40]\n'


@pytest.mark.parametrize(
    ("printed", "value", "expected"),
    [
        ("0.583", 0.58349, True),
        ("0.583", 0.58351, False),
        ("0.5830", 0.58349, False),
        ("0.13", 0.125, True),
        ("0.12", 0.125, True),
        ("1.2E-4", 0.000124, True),
        ("1.2E-4", 0.000126, False),
        ("73.9%", 0.7393, True),
        ("<.0001", 0.00009, True),
        ("<.0001", 0.00011, False),
        (">0.99", 1.0, True),
        ("NE", math.nan, True),
        (".", 0.0, False),
        ("0", math.nan, False),
        ("Inf", math.inf, True),
    ],
)
def test_a_value_matches_within_half_a_unit_of_its_last_digit(printed, value, expected):
    assert matches(printed, value, 0) is expected


@pytest.mark.live
@pytest.mark.parametrize(
    ("analysis", "rows", "explanation"),
    [
        (COX, lambda d: cox_rows(d, ties="breslow"), "Breslow ties"),
        (COX, lambda d: cox_rows(d, reference="last"), "the last level as reference"),
        (
            COX,
            lambda d: cox_rows(d.assign(TRTP=d["TRTP"].cat.reorder_categories([ARMS[1], ARMS[0], ARMS[2]]))),
            "'Low dose' as the reference level",
        ),
        (COX, lambda d: cox_rows(d, robust=True), "the robust variance"),
        (COX, lambda d: cox_rows(d, f"{Y} ~ TRTP"), "strata ignored"),
        (COX, lambda d: cox_rows(d, "Surv(AVAL, CNSR > 0) ~ TRTP + strata(STAGE)"), "event coding reversed"),
        (COX, lambda d: cox_rows(d, stopping="gradient"), "SAS's gradient stopping rule"),
        (COX, lambda d: cox_rows(d, ties="breslow", reference="last"), "Breslow ties and the last level as reference"),
        (KM, lambda d: km_rows(d, conf_type="log-log"), "log-log intervals"),
        (KM, lambda d: km_rows(d, past_end="missing"), "no estimates past the last time"),
        (
            f'method = "concordance"\nformula = "{Y} ~ 1"\nrisk = "AGE"\n',
            lambda d: [f"a,estimate,,,,,{ts.concordance(f'{Y} ~ 1', d, predicted_time='AGE').estimate:.4f}"],
            "the direction of the score reversed",
        ),
    ],
)
def test_a_planted_convention_is_explained_and_still_fails(
    study, tmp_path, trial, dossier_of, analysis, rows, explanation
):
    evidence = dossier_of(plan_with(study, tmp_path, rows(trial), analysis))
    assert evidence.dossier.outside.explanations == {"a": f"matches with {explanation}"}
    assert (evidence.verdict, evidence.cases[0].verdict) == ("fail", "pass")


@pytest.mark.live
def test_the_quantile_rule_is_explained(study, tmp_path, dossier_of):
    (tmp_path / "d.csv").write_text("time,status\n1,1\n2,1\n3,0\n4,0\n")
    (tmp_path / "outside.csv").write_text("Analysis;Quantity;Prob;Value;Remark\na;estimate;0,5;NE;checked\n")
    text = 'method = "kaplan_meier"\nformula = "Surv(time, status) ~ 1"\nprobs = [0.5]'
    plan = study(f'data.path = "d.csv"\noutside.path = "outside.csv"\n[[analysis]]\nid = "a"\n{text}')
    assert dossier_of(plan).dossier.outside.explanations == {"a": "matches with SAS's quantile rule"}


@pytest.mark.live
@pytest.mark.parametrize(
    ("edit", "outside", "verdict", "statuses", "explanations"),
    [
        (lambda rows: rows, "", "pass", {"match"}, {}),
        (lambda rows: rows[1:], "", "incomplete", {"match", "missing"}, {}),
        (lambda rows: rows[1:], "partial = true", "pass", {"match", "missing"}, {}),
        (lambda rows: [*rows, "b,estimate,,,,,1"], "", "fail", {"match", "unmatched"}, {}),
        (lambda rows: [*rows, "a,hazard_ratio,AGE,,,,1"], "", "fail", {"match", "unmatched"}, {"a": "unexplained"}),
        (lambda rows: [*rows, "a,loglik,,,,,-1.0"], "", "fail", {"match", "differs"}, {"a": "unexplained"}),
    ],
)
def test_rows_are_flagged(study, tmp_path, trial, dossier_of, edit, outside, verdict, statuses, explanations):
    evidence = dossier_of(plan_with(study, tmp_path, edit(cox_rows(trial)), COX, outside))
    found = evidence.dossier.outside
    assert (evidence.verdict, {row.status for row in found.rows}) == (verdict, statuses)
    assert found.explanations == explanations
    assert all(row.reference is not None for row in found.rows if row.status == "match")


def test_a_value_that_is_no_number_is_bad_input(study, tmp_path):
    with pytest.raises(ts.InputError, match=r"outside.csv.*'0,58'.*decimal"):
        plan_with(study, tmp_path, ['a,estimate,,,,,"0,58"'], COX)
