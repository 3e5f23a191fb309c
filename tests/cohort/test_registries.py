"""Exports of REDCap and files of SPSS, Stata and SAS, by themselves and beside a case table."""

import datetime

import pandas as pd
import pyreadstat
import pytest
from builders import write
from case_tables import load_quickly

from surgest import InputError, draft_dictionary
from surgest.cohort.dictionary.description import Dictionary
from surgest.cohort.dictionary.files import read_dictionary
from surgest.cohort.tables.columns import NUMBER, YES_OR_NO
from surgest.cohort.tables.outcome_cells import graded, timed
from surgest.cohort.tables.study_table import Reading, read_study_table
from surgest.cohort.tables.table_files import read_records
from surgest.cohort.withdrawal.removal import plan_removal

FIELDS = """\
"Variable / Field Name","Form Name","Field Type","Field Label","Choices, Calculations, OR Slider Labels","Field Note",\
"Text Validation Type OR Show Slider Number","Text Validation Min","Text Validation Max","Identifier?"
study_no,intake,text,Study number,,,,,,
age,intake,text,<b>Age</b> (years),,,integer,18,999,
race,intake,radio,Race,"1, White | 2, Black, or African | 3, Asian | 9, Unknown",,,,,
history,intake,checkbox,History,"1, Diabetes | 2, Stroke",,,,,
pain,visit,text,Score,,points,number,0,10,
continent,visit,radio,Continent?,"1, Yes | 2, No",,,,,
grade,complication,dropdown,Score,"1, mild | 2, severe",,,,,
"""
RAW = """\
study_no,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,redcap_data_access_group,\
age,race,history___1,history___2,intake_complete,pain,continent,visit_complete,grade,complication_complete
7,baseline_arm_1,,,north,61,2,1,0,2,1,,2,,
7,3_months_arm_1,,,north,,,,,,4,1,2,,
7,3_months_arm_1,complication,1,north,,,,,,,,,2,2
7,3_months_arm_1,complication,2,north,,,,,,,,,1,2
8,baseline_arm_2,,,south,70,9,0,0,2,0,,2,,
8,3_months_arm_2,,,south,,,,,,6.5,2,2,,
8,3_months_arm_2,complication,1,south,,,,,,,,,1,2
9,baseline_arm_1,,,south,,,0,0,0,2,,2,,
"""
LABELLED = """\
Study number,Event Name,Repeat Instrument,Repeat Instance,Data Access Group,\
Age (years),Race,History (choice=Diabetes),History (choice=Stroke),Complete?,Score,Continent?,Complete?,Score,Complete?
7,Baseline (Arm 1: Robot),,,north,61,"Black, or African",Checked,Unchecked,Complete,1,,Complete,,
7,3 months (Arm 1: Robot),,,north,,,,,,4,Yes,Complete,,
7,3 months (Arm 1: Robot),Complication,1,north,,,,,,,,,severe,Complete
7,3 months (Arm 1: Robot),Complication,2,north,,,,,,,,,mild,Complete
8,Baseline (Arm 2: Open),,,south,70,Unknown,Unchecked,Unchecked,Complete,0,,Complete,,
8,3 months (Arm 2: Open),,,south,,,,,,6.5,No,Complete,,
8,3 months (Arm 2: Open),Complication,1,south,,,,,,,,,mild,Complete
9,Baseline (Arm 1: Robot),,,south,,,Unchecked,Unchecked,Incomplete,2,,Complete,,
"""
CASES = "case_id,site,surgeon,patient\na,n,A,7\nb,n,B,8\nc,n,B,9\nd,n,B,10\n"


def registry(raw, export=RAW, dictionary=""):
    write(raw / "Study_DataDictionary_2025-01-01.csv", FIELDS)
    write(raw / "dictionary.yaml", dictionary)
    return write(raw / "Study_DATA_2025-01-01_0900.csv", export)


def known(table):
    return {name: column.dropna().to_dict() for name, column in table.items()}


@pytest.mark.parametrize("export", [RAW, LABELLED], ids=["raw", "labelled"])
def test_an_export_beside_the_case_table_is_joined_by_its_ids(tmp_path, export):
    registry(tmp_path, export, "columns: {grade: {repeats: highest}}")
    outcomes = {"pain.3_months_arm_1": NUMBER, "continent": YES_OR_NO, "grade": graded(["mild", "severe"])}
    cohort = load_quickly(tmp_path, CASES, outcomes, covariates=["age", "race", "history___1", "pain.baseline"])
    assert known(cohort.by_role["outcomes"]) == {
        "pain.3_months_arm_1": {"a": 4, "b": 6.5},
        "continent": {"a": 1, "b": 0},
        "grade": {"a": 1, "b": 0},
    }
    # The boxes of the third record's form were never filled in.
    assert known(cohort.by_role["covariates"]) == {
        "age": {"a": 61, "b": 70},
        "race": {"a": "Black, or African"},
        "history___1": {"a": "yes", "b": "no"},
        "pain.baseline": {"a": 1, "b": 0, "c": 2},
    }
    headings = [cohort.dictionary.heading(name) for name in ("age", "history___1", "pain.3_months_arm_1")]
    assert headings == ["Age, years", "History: Diabetes", "Score at 3 months, points"]


@pytest.mark.parametrize("export", [RAW, LABELLED], ids=["raw", "labelled"])
def test_an_export_is_a_table_of_its_own_with_redcaps_dictionary_or_a_draft_from_it(tmp_path, export):
    path, fields = registry(tmp_path, export), tmp_path / "Study_DataDictionary_2025-01-01.csv"
    for dictionary in (fields, write(tmp_path / "draft.yaml", draft_dictionary(path, fields))):
        table = read_study_table(path, "pain.3_months", (), (), None, reading=Reading(read_dictionary(dictionary)))
        assert (table.values.dropna().to_dict(), table.cases["site"].tolist()[:2]) == (
            {"7": 4, "8": 6.5},
            ["north", "south"],
        )
        assert list(table.features) == ["age", "history___1", "history___2", "continent"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n").replace(",north,", ", north ,"),
        lambda text: f"Exported today\n\n{text},,\n",
        lambda text: text.replace(",", ";").replace("6.5", "6,5"),
    ],
    ids=["Windows", "title", "semicolons"],
)
def test_an_export_as_a_spreadsheet_saves_it_reads_as_the_clean_one(tmp_path, saved):
    clean, other = (read_records(write(tmp_path / "t.csv", text), Dictionary()) for text in (RAW, saved(RAW)))
    assert other.cells.replace("6,5", "6.5").to_dict("list") == clean.cells.to_dict("list")


def test_an_export_that_r_or_pandas_saved_again_keeps_its_checkboxes_and_instances(tmp_path):
    again = pd.read_csv(registry(tmp_path, dictionary="columns: {grade: {repeats: last}}"))
    again.rename(columns=str.upper).to_csv(tmp_path / "Study_DATA_2025-01-01_0900.csv", index=False, na_rep="NA")
    cohort = load_quickly(tmp_path, CASES.replace("A,7", "A,7.0"), covariates=["history___1", "grade", "grade.1"])
    answers = [each.dropna().tolist() for _, each in cohort.by_role["covariates"].items()]
    assert answers == [["yes", "no"], ["mild", "mild"], ["severe", "mild"]]


def test_fields_whose_names_differ_only_in_where_a_number_ends_stay_apart(tmp_path):
    write(tmp_path / "dictionary.yaml", "columns: {q1_1: {missing: [2]}}")
    write(tmp_path / "export.csv", "record_id,q11,q1_1\n7,2,2\n8,3,4\n")
    outcomes = load_quickly(tmp_path, CASES, {"Q11": NUMBER, "Q1 1": NUMBER}).by_role["outcomes"]
    assert known(outcomes) == {"Q11": {"a": 2, "b": 3}, "Q1 1": {"b": 4}}


@pytest.mark.parametrize(
    "export",
    [
        "RECORD_ID,REDCAP_REPEAT_INSTANCE,ECOG,ITEM\n7,1,1,3\n7,2,2,2\n8,1,3,1\n9,1,1,3\n",
        "Record ID,Repeat Instance,ECOG,Item\n7,1,0,1\n7,2,1,2\n8,1,2,3\n9,1,0,1\n",
    ],
    ids=["raw", "labelled"],
)
def test_labels_that_are_other_levels_codes_are_read_as_the_export_means_them(tmp_path, export):
    write(tmp_path / "export.csv", export)
    write(
        tmp_path / "dictionary.yaml",
        "columns:\n  ecog: {levels: {1: 0, 2: 1, 3: 2}, repeats: last}\n"
        "  item: {levels: {1: 3, 2: 2, 3: 1}, repeats: first}\n",
    )
    assert known(load_quickly(tmp_path, CASES, covariates=["ecog", "item"]).by_role["covariates"]) == {
        "ecog": {"a": "1", "b": "2", "c": "0"},
        "item": {"a": "1", "b": "3", "c": "1"},
    }


@pytest.mark.parametrize(("dropped", "most"), [("", 2), ("7,3_months_arm_1,complication,2,north,,,,,,,,,1,2\n", 1)])
def test_a_count_of_instances_is_a_number_whatever_their_field_holds(tmp_path, dropped, most):
    registry(tmp_path, RAW.replace(dropped, ""), "columns: {grade: {repeats: count}}")
    outcomes = load_quickly(tmp_path, CASES, {"grade": NUMBER}).by_role["outcomes"]
    assert known(outcomes) == {"grade": {"a": most, "b": 1, "c": 0}}


@pytest.mark.parametrize("export", ["record_id,pads\n7,1\n8,2\n9,3\n", "Record ID,Pads\n7,0\n8,1\n9,2\n"])
def test_choices_that_are_labelled_with_numbers_count_as_those_numbers(tmp_path, export):
    write(tmp_path / "export.csv", export)
    write(tmp_path / "dictionary.yaml", "columns: {pads: {type: number, levels: {1: 0, 2: 1, 3: 2}}}")
    by_role = load_quickly(tmp_path, CASES, {"pads": NUMBER}, covariates=["pads"]).by_role
    assert known(by_role["outcomes"]) == known(by_role["covariates"]) == {"pads": {"a": 0, "b": 1, "c": 2}}


def test_a_labelled_export_needs_no_dictionary(tmp_path):
    table = read_study_table(write(tmp_path / "t.csv", LABELLED), "Continent?", ["Race"], (), None)
    assert (table.kind, table.values.dropna().to_dict()) == ("binary", {"7": 1, "8": 0})
    assert table.features["History (choice=Diabetes)"].dropna().to_dict() == {"7": 1, "8": 0}


@pytest.mark.parametrize(
    ("outcome", "cases", "change", "cause"),
    [
        ("pain", CASES, ("", ""), "several values for a record. Name one of pain.baseline, pain.3_months"),
        ("grade", CASES, ("", ""), "grade.1, grade.2; or put `grade: {repeats: highest}`"),
        ("pain.3_months", CASES, ("6.5", "65"), r"0900.csv, row 7: pain.3_months '65' lies outside"),
        ("age", CASES, ("61", "999"), r"0900.csv, row 2: age '999' \(1 row\) stands out"),
        ("age", CASES, ("9,baseline_arm_1", "7,baseline_arm_1"), "row 9: study_no '7' has a row already"),
        ("age", CASES.replace("A,7", "A,007"), ("", ""), "row 2: patient '007' may be '7'"),
        ("age", CASES.replace("\na,", "\n8,"), ("", ""), "may be the case_id or the patient"),
        ("age", "case_id,site,surgeon\na,n,A\n", ("", ""), "no study_no is a case_id or a patient"),
        ("agee", CASES, ("", ""), "did you mean 'age'"),
    ],
)
def test_a_doubtful_export_names_its_fault(tmp_path, outcome, cases, change, cause):
    registry(tmp_path, RAW.replace(*change) + "10,baseline_arm_1,,,south,65,1,0,0,2,,,,,\n")
    with pytest.raises(InputError, match=cause):
        load_quickly(tmp_path, cases, {outcome: NUMBER})


def test_two_exports_of_one_column_are_refused_and_an_unused_one_is_not_read(tmp_path):
    registry(tmp_path)
    write(tmp_path / "Study_DATA_2024.csv", RAW + RAW)
    assert len(load_quickly(tmp_path, CASES).cases) == 4
    with pytest.raises(InputError, match="the column 'age' is also in"):
        load_quickly(tmp_path, CASES, {"age": NUMBER})


def test_a_record_that_is_excluded_counts_whether_or_not_it_became_a_case(tmp_path):
    write(tmp_path / "export.csv", "record_id,why_not\n7,\n8,2\n55,1\n56,\n")
    write(tmp_path / "dictionary.yaml", "columns: {why_not: {type: exclusion, levels: {1: no consent, 2: converted}}}")
    cohort = load_quickly(tmp_path, CASES)
    assert (cohort.cases["case_id"].tolist(), cohort.exclusions) == (["a", "c", "d"], ["converted", "no consent"])


def test_a_field_that_is_labelled_as_the_reason_for_exclusion_is_not_passed_over(tmp_path):
    write(tmp_path / "export.csv", "record_id,age,q7\n7,61,\n8,70,2\n")
    write(tmp_path / "dictionary.yaml", "columns: {q7: {title: Reason for exclusion, levels: {2: converted}}}")
    with pytest.raises(InputError, match="if the column 'q7' says which cases are excluded, put `q7: exclusion`"):
        load_quickly(tmp_path, CASES, {"age": NUMBER})
    assert "q7: {title: Reason for exclusion, type: exclusion" in draft_dictionary(
        tmp_path / "export.csv", tmp_path / "dictionary.yaml"
    )


def test_a_withdrawn_patient_leaves_the_joined_tables(tmp_path):
    export, _ = registry(tmp_path), write(tmp_path / "cases.csv", CASES)
    pyreadstat.write_sav(pd.DataFrame({"case_id": ["a", "b"], "bmi": [22, 30]}), tmp_path / "more.sav")
    removal = plan_removal(tmp_path, ["a"])
    assert removal.rewritten[export].decode().splitlines() == [row for row in RAW.splitlines() if row[0] != "7"]
    assert "export it anew" in removal.left[tmp_path / "more.sav"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_statistical_files_bring_their_labels_missing_values_and_dates(tmp_path, suffix):
    day = datetime.date(2020, 1, 25)
    cells = {
        "patient": [7, 8, 9],
        "loss": [120.5, {"sav": 999, "dta": "a", "xpt": None}[suffix], 80.0],
        "sex": [1, 2, 2],
    }
    cells |= {"operated": [day] * 3, "left": [day + datetime.timedelta(days) for days in (3, 10, 40)]}
    options = {"column_labels": {"loss": "Blood loss (mL)"}} | {
        "sav": {"missing_ranges": {"loss": [999]}},
        "dta": {"missing_user_values": {"loss": ["a"]}},
        "xpt": {},
    }[suffix]
    options |= {} if suffix == "xpt" else {"variable_value_labels": {"sex": {1: "male", 2: "female"}}}
    save = getattr(pyreadstat, f"write_{suffix.replace('xpt', 'xport')}")
    save(pd.DataFrame(cells), str(tmp_path / f"registry.{suffix}"), **options)
    write(tmp_path / "dictionary.yaml", "columns: {stay: {start: operated, end: left}}")
    cohort = load_quickly(tmp_path, CASES, {"loss": NUMBER, "stay": timed(None)}, covariates=["sex"])
    assert known(cohort.by_role["outcomes"]) == {"loss": {"a": 120.5, "c": 80}, "stay": {"a": 3, "b": 10, "c": 40}}
    assert cohort.by_role["covariates"]["sex"][:2].tolist() == ([1, 2] if suffix == "xpt" else ["male", "female"])
    assert cohort.dictionary.heading("loss") == "Blood loss, mL"
    write(tmp_path / f"registry.{suffix}", "case_id,loss\n")
    with pytest.raises(InputError, match="not readable as a file of SPSS, Stata or SAS"):
        load_quickly(tmp_path, CASES, {"loss": NUMBER})
