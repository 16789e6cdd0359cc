"""Every format gives the same columns, every double is exact, and a file that cannot be read says why."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import tausurv as ts
from tausurv.data.datasets import FIXTURES

pytestmark = pytest.mark.filterwarnings("error")

CLEAN = "id,arm,time,status\n1,None,1.5,1\n2,Drug A,20.25,0\n3,Drug A,,1\n"
EXPECTED = {"id": [1, 2, 3], "arm": ["None", "Drug A", "Drug A"], "time": [1.5, 20.25, np.nan], "status": [1, 0, 1]}


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected), check_dtype=False, check_exact=True)


def written(tmp_path, text, name="d.csv", encoding="utf-8"):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    return path


def dataset_json(frame):
    columns = [{"name": name, "dataType": "double" if frame[name].dtype.kind in "if" else "string"} for name in frame]
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return {"datasetJSONVersion": "1.1.0", "records": len(rows), "columns": columns}, rows


def save(frame, path):
    head, rows = dataset_json(frame)
    match path.suffix.lower():
        case ".xpt":
            pyreadstat.write_xport(frame, str(path), file_format_version=5)
        case ".json":
            path.write_text(json.dumps(head | {"rows": rows}))
        case ".ndjson":
            path.write_text("\n".join(map(json.dumps, [head, *rows])) + "\n")
        case ".parquet":
            frame.to_parquet(path)
        case ".xlsx":
            frame.to_excel(path, index=False)
        case _:
            frame.to_csv(path, index=False, sep="\t" if path.suffix == ".tsv" else ",")
    return path


@pytest.mark.parametrize("ending", ["csv", "tsv", "xpt", "XPT", "json", "ndjson", "parquet", "xlsx"])
def test_every_format_gives_the_same_columns(tmp_path, ending):
    frame = pd.DataFrame({"ARM": ["A ", "", None, "Größe"], "AVAL": [0.1, 1e-5, np.nan, 3], "CNSR": [0.0, 1, 0, 2]})
    expected = frame.assign(ARM=["A", np.nan, np.nan, "Größe"])
    found = ts.read_data(save(frame, tmp_path / f"d.{ending}"))
    assert_same(found.fillna({"ARM": "(missing)"}), expected.fillna({"ARM": "(missing)"}))


def test_doubles_round_trip_through_text(tmp_path):
    draw = np.random.default_rng(1)
    values = draw.standard_normal(20_000) * 10.0 ** draw.integers(-300, 300, 20_000)
    for mark in ".,":
        text = "x;y\n" + "".join(f"{value:.17g};1\n".replace(".", mark) for value in values)
        assert (ts.read_data(written(tmp_path, text))["x"] == values).all()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN,
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",,", ",.,"),
        CLEAN.replace(",,", ", . ,"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,,\n"),
        "Study 1, interim analysis\n\n" + CLEAN,
        "Study 1,,,\n,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# exported on 1 May, by the data manager, for review, v2\n" + CLEAN,
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, text):
    assert_same(ts.read_data(written(tmp_path, text)), EXPECTED)


def test_commas_that_may_mark_thousands_are_not_guessed(tmp_path):
    path = written(tmp_path, "time;status;x\n1;1;1,250\n2;1;2,500\n3;0;3,125\n")
    with pytest.raises(ts.InputError, match="decimal commas"):
        ts.cox("Surv(time, status) ~ x", ts.read_data(path))
    assert ts.read_data(path, decimal=",")["x"].tolist() == [1.25, 2.5, 3.125]


@pytest.mark.parametrize("separator", [";", ","])
def test_decimal_commas_in_one_column_of_a_long_file_decide_nothing_for_the_others(tmp_path, separator):
    columns = {"sure": "0,25", "maybe": "1,250", "point": "1e-2", "late": "7", "spoilt": "0,5", "": ""}
    frame = pd.DataFrame(columns, index=range(2000))
    frame.iloc[-1] = [" . ", "2,500", "inf", "7,5", "none", ""]
    found = ts.read_data(written(tmp_path, frame.to_csv(index=False, sep=separator)))
    expected = {"sure": [0.25, np.nan], "maybe": ["1,250", "2,500"], "point": [0.01, np.inf], "late": [7, 7.5]}
    assert_same(found.iloc[[0, -1]].reset_index(drop=True), expected | {"spoilt": ["0,5", "none"]})


def test_the_marks_for_missing_can_be_chosen(tmp_path):
    path = written(tmp_path, "region,x\nNA,-99\nEU,2\n")
    assert_same(ts.read_data(path, missing=["-99"]), {"region": ["NA", "EU"], "x": [np.nan, 2]})


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("d.csv", "", "it is empty"),
        ("d.csv", "a,a\n1,2\n", "several columns are named 'a'"),
        ("d.csv", CLEAN + "4,Drug, B,3,1\n", "line 5 has 5. Quote"),
        ("d.csv", "id,time\n1,5,1\n2,6,0\n3,7,1\n", "line 2 has 3"),
        ("d.csv", CLEAN + "4,Drug B\n", "line 5 has 2. Complete"),
        ("d.csv", CLEAN + '4,B,3,"1\n', "never closed"),
        ("d.csv", CLEAN + "Total,,21.75,2\n", "would count as a subject"),
        ("d.xls", CLEAN, "save it as CSV"),
        ("d.xlsx", CLEAN, "as excel data"),
        ("d.parquet", CLEAN, "as parquet data"),
        ("d.sas7bdat", CLEAN, "as sas7bdat data"),
        ("d.xpt", CLEAN, "no SAS transport file"),
        ("d.json", '[{"a": 1}]', "not Dataset-JSON 1.1"),
        ("d.json", '{"records": 2, "columns": [{"name": "a"}], "rows": [[1]]}', "declares 2 records, but holds 1"),
        ("d.json", '{"columns": [{"name": "a"}], "rows": [[1], [1, 2]]}', "row 2 is not a list of 1"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, message):
    with pytest.raises(ts.InputError, match=f"{name}.*{message}"):
        ts.read_data(written(tmp_path, text, name))


def test_another_encoding_must_be_named(tmp_path):
    path = written(tmp_path, "arm,x\nGröße,1\n", encoding="cp1252")
    with pytest.raises(ts.InputError, match="give its encoding"):
        ts.read_data(path)
    assert ts.read_data(path, encoding="cp1252")["arm"].tolist() == ["Größe"]


def test_a_transport_file_from_windows_needs_its_encoding(tmp_path):
    path = save(pd.DataFrame({"ARM": ["10 ug"], "X": [1.0]}), tmp_path / "d.xpt")
    path.write_bytes(path.read_bytes().replace(b"10 ug", "10 µg".encode("latin-1")))
    with pytest.raises(ts.InputError, match="give its encoding"):
        ts.read_data(path)
    assert ts.read_data(path, encoding="latin-1")["ARM"].tolist() == ["10 µg"]


def test_a_workbook_with_several_tables_needs_one_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "d.xlsx") as book:
        pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["B1"] = "Study 1"
    assert_same(ts.read_data(path), EXPECTED)
    with pd.ExcelWriter(path, mode="a") as book:
        pd.DataFrame({"a": [1], "b": [2]}).to_excel(book, sheet_name="Other", index=False)
    with pytest.raises(ts.InputError, match=r"'Data', 'Other'\. Choose one"):
        ts.read_data(path)
    assert_same(ts.read_data(path, sheet="Data"), EXPECTED)


@pytest.mark.parametrize("lost", [7, 80, 800])
def test_a_transport_file_that_was_cut_short_is_refused(tmp_path, lost):
    (path := tmp_path / "d.xpt").write_bytes((FIXTURES / "data" / "adtte.xpt").read_bytes()[:-lost])
    with pytest.raises(ts.InputError, match="cut short"):
        ts.read_data(path)


def test_the_made_up_trial_is_the_same_in_both_of_its_files():
    found = ts.read_data(FIXTURES / "data" / "adtte.xpt")
    assert_same(found.astype({"STARTDT": str, "ADT": str}), ts.datasets.load("adtte"))
    assert ts.datasets.source("adtte").startswith("Made up")


@pytest.mark.shared_data
def test_the_pilot_study_is_the_same_in_every_format(shared):
    xpt, *others = (ts.read_data(shared / "data" / "adam" / f"adtte.{ending}") for ending in ("xpt", "json", "ndjson"))
    assert (len(xpt), (xpt["CNSR"] == 0).sum()) == (254, 152)
    for other in others:
        assert_same(other, xpt)
