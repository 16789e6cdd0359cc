"""With `conventions = "sas"`, tausurv prints what SAS printed in the pages that the CAMIS project published."""

import json
import re

import pandas as pd
import pytest

import tausurv as ts
from parity.conventions import defaults_of
from parity.method import method_named
from parity.outside import matches

pytestmark = pytest.mark.shared_data

YEARS, DAYS = "Surv(YEARS, FSTAT) ~ ", "Surv(LENFOL, FSTAT) ~ "
WEIGHTS = {
    "peto": "peto-peto",
    "modpeto": "modified-peto-peto",
    "taroneware": "tarone-ware",
    "wilcoxon": "gehan-breslow",
}
LIMITS = {"est": "estimate", "lcl": "lower", "ucl": "upper", "lower": "lower", "upper": "upper"}
COLUMNS = LIMITS | {"surv": "estimate", "cif": "estimate", "std.err": "std_err", "se": "std_err"}

MISPRINTS = {("stratified", "events0"), ("stratified", "events1")}
"""The page's table has 212 events, and its data has 215."""
NOT_OFFERED = {"km_number_left_afb0", "km_number_left_afb1"}
"""SAS's "Number Left" at a landmark is the count after the last event before it, which is not the number at risk."""


def sas(method, formula, data, **options):
    return getattr(ts, method)(formula, data, **defaults_of("sas", method_named(method)) | options)


def curve_value(fit, name):
    place, column = re.fullmatch(r"([qt][\d.]*\d)\.(.+)", name).groups()
    at = float(place[1:])
    row = fit.quantile([at / 100]) if place[0] == "q" else fit.at([at])
    return row[COLUMNS[column]].iloc[0]


def chi_square(test):
    return {"chisq": test.statistic, "p": test.p_value}


def cox_values(fit, row=0, prefix=""):
    found = fit.table.iloc[row]
    columns = {"coef": "estimate", "se": "std_err", "p": "p_value", "hr": "hazard_ratio"}
    columns |= {"lcl": "hazard_ratio_lower", "ucl": "hazard_ratio_upper"}
    return {prefix + name: found[column] for name, column in columns.items()} | {
        f"{prefix}chisq": found["statistic"] ** 2
    }


def our_values(case, folder):
    whas, bmt = ts.read_data(folder / "whas500.sas7bdat"), ts.read_data(folder / "bmt.sas7bdat")
    whas["YEARS"], bmt["years"] = (whas["LENFOL"] / 365.25).round(2), bmt["T"] / 365.25
    name, wanted = case["id"].removesuffix("_gconv"), [value["name"] for value in case["values"]]
    match name.split("_"):
        case ["km", _, group]:
            fit = sas("kaplan_meier", YEARS + "1", whas[whas["AFB"] == int(group[-1])])
            return {each: curve_value(fit, each) for each in wanted}
        case ["edge10", *_]:
            time, status = (json.loads(f"[{part}]") for part in re.findall(r"=([\d,]+)", case["data"]))
            fit = sas("kaplan_meier", "Surv(time, status) ~ 1", {"time": time, "status": status})
            return {each: curve_value(fit, each) for each in wanted}
        case ["cif", *_]:
            fit = sas("aalen_johansen", "Surv(years, Status) ~ 1", bmt[bmt["Group"] == 2])
            return {each: curve_value(fit, each) for each in wanted}
        case ["logrank"] | ["wilcoxon", _]:
            return chi_square(sas("logrank", YEARS + "AFB", whas, weighting=WEIGHTS.get(name[:8], "logrank")))
        case ["wlr", kind] if kind in WEIGHTS:
            return chi_square(sas("logrank", DAYS + "AFB", whas, weighting=WEIGHTS[kind]))
        case ["wlr", kind]:
            rho, gamma = map(float, re.findall(r"[\d.]+", kind))
            return chi_square(sas("logrank", DAYS + "AFB", whas, rho=rho, gamma=gamma))
        case ["cox", unit]:
            return cox_values(sas("cox", (DAYS if unit == "days" else YEARS) + "factor(AFB)", whas))
        case ["stratified"]:
            formula = YEARS + "factor(AFB) + strata(GENDER)"
            return cox_values(sas("cox", formula, whas, ties="exact")) | {
                "logrank_p": sas("logrank", formula, whas).p_value
            }
        case ["gray"]:
            return {"p": sas("gray_test", "Surv(years, Status) ~ Group", bmt).table["p_value"].iloc[0]}
        case ["csh", _]:
            fit = sas(
                "cox", "Surv(years, Status == 1) ~ factor(Group) + strata(WaitTime > 200)", bmt, reference="first"
            )
            values = dict(zip(("lr", "wald", "score"), fit.tests["statistic"], strict=True))
            values |= {"m2ll0": -2 * fit.loglik_null, "m2ll": -2 * fit.loglik}
            return values | cox_values(fit, 0, "low.") | cox_values(fit, 1, "high.")
        case ["rmst"]:
            fit = sas("rmst", "Surv(time, cnsr == 0) ~ trt01pn", ts.read_data(folder / case["data"]), tau=350)
            (one, two), gap = fit.table.itertuples(), fit.contrasts.iloc[0]
            values = {"rmst1": one.estimate, "se1": one.std_err, "rmst2": two.estimate, "se2": two.std_err}
            return values | {
                "diff": -gap["estimate"],
                "se": gap["std_err"],
                "chisq": gap["statistic"] ** 2,
                "p": gap["p_value"],
            }
        case ["aft", dist]:
            ovarian = "Surv(futime, fustat) ~ age + factor(resid.ds) + factor(rx)"
            formula = ovarian if dist == "weibull" else "Surv(time, status) ~ age + factor(sex) + ph.ecog"
            fit = sas("aft", formula, ts.datasets.load(case["data"].removeprefix("survival::")), dist=dist)
            values = pd.concat([fit.table, fit.ancillary])[["estimate", "std_err"]].to_numpy().ravel()
            return dict(zip(wanted, values, strict=True))
    raise AssertionError(f"There is no analysis for {name}.")


@pytest.fixture
def published(shared):
    folder = shared / "reference" / "sas"
    return folder, {case["id"]: case for case in json.loads((folder / "published.json").read_text())["cases"]}


def test_the_published_values_are_reproduced_at_their_printed_precision(published):
    folder, cases = published
    checked = [
        (name, value["name"], value["sas_printed"], ours[value["name"]])
        for name, case in cases.items()
        if name not in NOT_OFFERED
        for ours in [our_values(case, folder)]
        for value in case["values"]
        if (name, value["name"]) not in MISPRINTS
    ]
    assert [each for each in checked if not matches(each[2], each[3], 0)] == []
    assert len(checked) == 214


@pytest.mark.live
@pytest.mark.parametrize(("conventions", "verdict"), [("sas", "pass"), ("r", "fail")])
def test_a_plan_checks_sas_output_or_says_why_it_differs(published, study, tmp_path, dossier_of, conventions, verdict):
    folder, cases = published
    printed = {value["name"]: value["sas_printed"] for value in cases["cox_days"]["values"]}
    quantities = {"coef": "estimate", "se": "std_err", "hr": "hazard_ratio", "lcl": "hazard_ratio_lower"}
    rows = [f"cox,coefficients.{quantity},factor(AFB)0,{printed[name]}\n" for name, quantity in quantities.items()]
    (tmp_path / "sas.csv").write_text("analysis,quantity,term,value\n" + "".join(rows))
    plan = study(
        f"conventions = '{conventions}'\ndata.path = '{folder / 'whas500.sas7bdat'}'\noutside.path = 'sas.csv'\n"
        f"[[analysis]]\nid = 'cox'\nmethod = 'cox'\nformula = '{DAYS}factor(AFB)'\n"
    )
    evidence = dossier_of(plan)
    explained = {"cox": "matches with Breslow ties and the last level as reference"} if verdict == "fail" else {}
    assert (evidence.verdict, evidence.dossier.outside.explanations) == (verdict, explained)


@pytest.mark.parametrize(
    ("given", "expected"), [({}, {"ties": "breslow"}), ({"risk": "age"}, {}), ({"model": "aft"}, {})]
)
def test_a_score_gets_the_tie_method_only_for_a_cox_model(given, expected):
    assert defaults_of("sas", method_named("concordance"), given) == expected
