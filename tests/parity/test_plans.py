"""Plans: joins, filters and ADaM's checks, and the message for each fault."""

import pandas as pd
import pytest

import tausurv as ts
from parity.plan import read_plan, suite

DATA = '[data]\npath = "adtte.csv"\n'
KM = '[[analysis]]\nid = "km"\nmethod = "kaplan_meier"\nformula = "Surv(AVAL, CNSR == 0) ~ TRTP"\n'
COX = KM.replace("km", "cox").replace("kaplan_meier", "cox")
ARMS = 'levels = { TRTP = ["Placebo", "Low dose", "High dose"] }\n'


def change(path, edit):
    edit(pd.read_csv(path)).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[data\n", "is not a plan"),
        (DATA, "Add an [[analysis]] table"),
        (KM, "Add a [data] table"),
        ("titel = 'x'\n" + DATA + KM, "unknown key 'titel'. Did you mean 'title'?"),
        (DATA.replace("path", "pth") + KM, "unknown key 'pth' in data. Did you mean 'path'?"),
        (DATA + 'conventions = "sas"\n' + KM, "belongs at the top of the plan"),
        (DATA + KM + ARMS, "belongs in the [data] table"),
        ('data = "adtte.csv"\n' + KM, "under the heading [data]"),
        ('conventions = "SAS 9"\n' + DATA + KM, "'r' or 'sas'"),
        (DATA + KM.replace("[[analysis]]", "[analysis]"), "double brackets"),
        (DATA + KM.replace("formula", "formla"), "Is 'formla' meant to be it?"),
        (DATA + KM + KM, "several analyses have the id 'km'"),
        (DATA + KM.replace("kaplan_meier", "kaplan-meier"), "Did you mean 'kaplan_meier'?"),
        (DATA + KM + 'conftype = "log"\n', "Did you mean 'conf_type'?"),
        (DATA + KM + 'conf_type = "loglog"\n', "log-log"),
        (DATA + KM + "times = 2021-01-01\n", "'times' in analysis number 1 is wrong"),
        (DATA + KM + 'times = ["a"]\n', "times"),
        (DATA + COX + 'diagnostics = "no"\n', "diagnostics"),
        (DATA + KM.replace("kaplan_meier", "brier") + 'newdata = "test.csv"\n', "holdout = k"),
        (DATA + KM.replace("AVAL", "AVALL"), "Did you mean 'AVAL'?"),
        (DATA + KM.replace("~ TRTP", "~ system(1)"), "system() cannot be used"),
        (DATA + KM.replace("CNSR == 0", "CNSR"), "Write CNSR == 0"),
        (DATA + KM.replace("CNSR == 0", "CNSR != 1"), "counts 28 such rows as events"),
        (DATA + 'columns = { event = "CNSR > 0" }\n' + KM.replace("CNSR == 0", "event"), "counts 67 such rows"),
        (DATA.replace("adtte", "absent") + KM, "absent.csv: No such file"),
        (DATA + "where = 'PARAMCD = \"PFS\"'\n" + KM, "== to compare"),
        (DATA + "where = 'PARAMCD == \"pfs\"'\n" + KM, "PARAMCD has 'PFS'"),
        (DATA + 'levels = { TRTP = ["Placebo"] }\n' + KM, "levels.TRTP: TRTP also has the values"),
        (DATA + 'join = { path = "adsl.csv", on = "SUBJID" }\n' + KM, "Did you mean 'USUBJID'?"),
        (DATA + 'join = { path = "adsl.csv", colums = [] }\n' + KM, "Did you mean 'columns'?"),
        (DATA + 'join = { path = "adsl.csv", columns = ["STAGES"] }\n' + KM, "Did you mean 'STAGE'?"),
        (DATA + KM + 'requirements = ["U-1"]\n', "no [[requirement]] has that id"),
        (DATA + KM + '[[requirement]]\nid = "RUN-DATA"\ntext = "x"\n', "Choose another"),
        (DATA + KM + "[acceptance]\nfit = 2.0\n", "'fit' in acceptance is wrong"),
        (DATA + KM + '[outside]\npath = "adsl.csv"\n', "no column 'analysis'"),
    ],
)
def test_a_fault_gives_one_message_that_names_the_plan_and_the_cure(study, cli, no_r, tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    result = cli("validate", "plan.toml")
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1), result.output
    assert "plan.toml" in result.output
    assert message in result.output
    assert not (tmp_path / "tausurv-report").exists()


def test_a_join_brings_each_subjects_own_columns(study, tmp_path):
    change(tmp_path / "adsl.csv", lambda adsl: adsl.sample(frac=1, random_state=1))
    plan = study('[data]\npath = "adtte.xpt"\njoin = "adsl.csv"\nwhere = \'PPROTFL == "Y"\'\n' + KM)
    expected = ts.datasets.load("adsl").query("PPROTFL == 'Y'")
    (analysis,) = plan.analyses
    assert analysis.data[["USUBJID", "STAGE"]].to_numpy().tolist() == expected[["USUBJID", "STAGE"]].to_numpy().tolist()
    assert (analysis.source.rows, analysis.source.filtered) == (240, 240 - len(expected))


@pytest.mark.parametrize(
    ("file", "edit", "message"),
    [
        ("adsl", lambda d: pd.concat([d, d[:1]]), "several rows for USUBJID 'MADEUP-001'.*one to one"),
        ("adsl", lambda d: d[1:], "no row for USUBJID 'MADEUP-001'"),
        ("adsl", lambda d: d.assign(AGE=d["AGE"] + (d.index < 3)), "AGE, and it differs in 3 rows"),
        ("adsl", lambda d: d.assign(USUBJID=d.index), "text in one file and a number in the other"),
        ("adtte", lambda d: pd.concat([d, d[:2]]), "A subject is repeated: 2 of the values of USUBJID"),
        ("adtte", lambda d: pd.concat([d, d.assign(PARAMCD="OS")]), "several end points.*'PFS', 'OS'"),
        ("adtte", lambda d: d.assign(CNSR=d["CNSR"] - 1), "CNSR must be 0 or a positive whole number"),
        ("adtte", lambda d: d.assign(TRTP=["Low\xa0dose", *d["TRTP"][1:]]), "spelt in two ways"),
        ("adtte", lambda d: d.assign(TRTP=["placebo", *d["TRTP"][1:]]), "spelt in two ways"),
        ("adtte", lambda d: d[:0], "no rows"),
    ],
)
def test_faulty_study_data_is_refused(study, tmp_path, file, edit, message):
    change(tmp_path / f"{file}.csv", edit)
    with pytest.raises(ts.InputError, match=message):
        study(DATA + 'join = "adsl.csv"\n' + KM)


def test_a_filter_or_a_cluster_settles_repeated_subjects(study, tmp_path):
    change(tmp_path / "adtte.csv", lambda d: pd.concat([d, d.assign(PARAMCD="OS")]))
    both = COX.replace("~ TRTP", "~ TRTP + strata(PARAMCD)") + 'cluster = "USUBJID"\n'
    plan = study(DATA + 'join = "adsl.csv"\n' + KM + "where = 'PARAMCD == \"OS\"'\n" + both)
    assert [len(analysis.data) for analysis in plan.analyses] == [240, 480]


def test_turning_the_adam_checks_off_is_recorded(study):
    plan = study(DATA + KM.replace("== 0", ">= 1") + "adam_checks = false\n")
    assert plan.criteria.waivers == ["The ADaM checks are off for km."]


def test_an_arm_that_is_filtered_out_leaves_the_model(study):
    (analysis,) = study(DATA + ARMS + COX + "where = 'TRTP != \"Placebo\"'\n").analyses
    assert ts.cox(analysis.formula, analysis.data).coef.index.tolist() == ["TRTPHigh dose"]


def test_a_plan_sends_the_same_bits_from_every_format(study):
    plans = [
        study(f"[data]\npath = '{name}'\nwhere = 'ADT < \"2022-06-01\"'\n{KM}") for name in ("adtte.csv", "adtte.xpt")
    ]
    assert plans[0].analyses[0].sha256 == plans[1].analyses[0].sha256
    assert 0 < plans[0].analyses[0].source.filtered < 240


def test_sas_conventions_are_ordinary_keywords_that_an_analysis_can_override(study):
    km, cox = study('conventions = "sas"\n' + DATA + KM + COX + 'ties = "efron"\n').analyses
    assert km.options == {"conf_type": "log-log", "quantile_rule": "sas", "past_end": "missing"}
    assert cox.options == {"ties": "efron", "reference": "last", "stopping": "gradient"}


def test_no_plan_of_the_suite_has_criteria_of_its_own():
    assert not any(plan.criteria.tolerances or plan.criteria.waivers for plan in suite())


def test_init_never_replaces_a_file(study, cli, tmp_path):
    (tmp_path / "plan.toml").write_text("mine")
    assert cli("init", "adtte.xpt").exit_code == 2
    assert (tmp_path / "plan.toml").read_text() == "mine"


def test_init_finds_the_arms_in_adsl_and_gives_each_end_point_its_analyses(study, cli, tmp_path):
    def two_end_points(d):
        return pd.concat([d, d.assign(PARAMCD="O'S", CNSR=1)]).drop(columns=["TRTP", "TRTPN"])

    change(tmp_path / "adtte.csv", two_end_points)
    (tmp_path / "plans").mkdir()
    result = cli("init", "adtte.csv", "--out", "plans")
    assert "PFS: 240 subjects, 173 events" in result.output
    assert "Left out O'S-cox" in result.output
    analyses = {analysis.id: analysis for analysis in read_plan(tmp_path / "plans" / "plan.toml").analyses}
    assert {"PFS-km", "PFS-logrank", "PFS-cox", "PFS-rmst", "O'S-km"} <= analyses.keys()
    assert analyses["PFS-cox"].columns["TRT01P"].levels[0] == "Placebo"


def test_init_says_what_stands_in_the_way_and_leaves_a_plan_to_mend(study, cli, tmp_path):
    change(tmp_path / "adtte.csv", lambda d: pd.concat([d, d[:1]]))
    assert "A subject is repeated" in cli("init", "adtte.csv").output
    assert "A subject is repeated" in cli("validate", "plan.toml").output


def test_init_reads_adam_names_in_any_letter_case(study, cli, tmp_path):
    change(tmp_path / "adtte.csv", lambda d: d.rename(columns=str.lower))
    assert cli("init", "adtte.csv").exit_code == 0
    assert read_plan(tmp_path / "plan.toml").analyses[0].columns["trtp"].levels == ("Placebo", "Low dose", "High dose")


def test_init_lists_the_columns_of_another_file_and_writes_a_template(cli, tmp_path, lung):
    lung.to_csv(tmp_path / "lung.csv", index=False)
    assert "meal.cal: numbers, 60 distinct, 47 missing" in cli("init", "lung.csv").output
    assert read_plan(tmp_path / "plan.toml").analyses[0].formula == "Surv(time, status) ~ 1"


def test_an_analysis_finds_its_columns_in_another_letter_case(tmp_path):
    (tmp_path / "d.csv").write_text("TIME,Status,W,age,Age\n1,1,2,5,6\n2,0,1,5,6\n3,1,1,5,6\n")
    plan = '[data]\npath="d.csv"\n[[analysis]]\nid="a"\nmethod="kaplan_meier"\nweights="w"\nwhere="time > 1"\n'
    (tmp_path / "p.toml").write_text(plan + 'formula = "Surv(time / 0.1, status) ~ AGE"')
    (analysis,) = read_plan(tmp_path / "p.toml").analyses
    assert analysis.formula == "Surv(TIME/0.1, Status) ~ AGE"  # two columns could be meant by AGE
    assert (analysis.options, len(analysis.data)) == ({"weights": "W"}, 2)
