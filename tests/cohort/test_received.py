import json

import pytest
from builders import numbered_video, triples, write
from case_tables import faults, load

from surgest import Taxonomy
from surgest.cohort.withdrawal.removal import plan_removal

HEADER = "case_id,site,surgeon,timeline,window,video\n"
PREDICTED = "start_s,end_s,label,confidence\n10,12,p,0.9\n12,20,c,0.8\n"


def analysis(raw, name, timeline=PREDICTED, **changes):
    record = {"format_version": 1, "recogniser_hash": "abc", "taxonomy": Taxonomy.named("dissection").model_dump()}
    record |= {"window": [[10, 20]], "unfamiliar": False, "video": None, "outcomes": {}} | changes
    write(raw / f"sent/{name}/timeline.csv", timeline)
    write(
        raw / f"sent/{name}/outcome.json", json.dumps({key: each for key, each in record.items() if each != "absent"})
    )


def test_a_timeline_is_read_by_its_file_or_its_folder_and_is_no_annotation(tmp_path):
    analysis(tmp_path, "a")
    analysis(tmp_path, "b", "\ufeffstart_s;end_s;label;confidence\r\n10;12,0;p;0,9\r\n12;20;c;0,8\r\n")
    cohort = load(
        tmp_path,
        HEADER.replace("timeline", "Timeline") + "1,n,A,sent/a,,\n2,n,A,Sent\\B\\timeline.csv,11-15,\n3,n,A,n/a,,\n",
    )
    assert {case_id: triples(each) for case_id, each in cohort.received.timelines.items()} == {
        "1": [(10, 12, "p"), (12, 20, "c")],
        "2": [(11, 12, "p"), (12, 15, "c")],
    }
    assert (cohort.timelines, list(cohort.cases["window"])) == ({}, ["10-20", "11-15", ""])


@pytest.mark.parametrize(
    ("row", "changes", "cause"),
    [
        ("sent/gone,,", {}, "does not exist"),
        ("sent/a,,", {}, "is that of another case"),
        ("sent/b,,v.mp4", {}, "with a `video`, leave it empty"),
        ("sent/b,0-15,", {}, "was not analysed throughout the case's window"),
        ("sent/b,,", {"recogniser_hash": "absent"}, "says which model made it"),
        ("sent/b,,", {"taxonomy": {"labels": ["p", "c", "knot"]}}, "another taxonomy, which differs in"),
        ("sent/b,,", {"timeline": "start_s,end_s,label,confidence\n10,12,p,\n12,20,c,0.8\n"}, "changed by a person"),
    ],
)
def test_a_timeline_that_cannot_be_vouched_for_is_a_fault(tmp_path, row, changes, cause):
    analysis(tmp_path, "a")
    analysis(tmp_path, "b", **changes)
    numbered_video(tmp_path / "v.mp4", 20)
    (fault,) = faults(tmp_path, f"{HEADER}1,n,A,sent/a,,\n2,n,A,{row}\n")
    assert ("row 3" in fault, cause in fault) == (True, True), fault


def test_a_cohorts_own_column_of_that_name_is_left_alone(tmp_path):
    write(tmp_path / "notes.csv", "anything")
    cohort = load(tmp_path, HEADER + "1,n,A,early,,\n2,n,B,notes.csv,,\n", attributes=["timeline"])
    assert (cohort.received.timelines, list(cohort.by_role["attributes"]["timeline"])) == ({}, ["early", "notes.csv"])
    assert plan_removal(tmp_path, ["2"]).deleted == []


def test_withdrawing_a_case_deletes_its_analysis(tmp_path):
    analysis(tmp_path, "a")
    analysis(tmp_path, "b")
    write(tmp_path / "cases.csv", HEADER + "1,n,A,sent/a,,\n2,n,B,sent/b,,\n")
    assert plan_removal(tmp_path, ["2"]).deleted == sorted((tmp_path / "sent/b").iterdir())


def test_an_analysis_whose_step_is_uncertain_is_out_of_the_study(tmp_path):
    analysis(tmp_path, "a")
    analysis(tmp_path, "b", step_doubts=["uncertain"])
    cohort = load(tmp_path, HEADER + "1,n,A,sent/a,,\n2,n,B,sent/b,,\n")
    assert list(cohort.received.timelines) == ["1"]
    assert "uncertain in the analysis of 2" in cohort.notes[0].replace("'", "")
