import pytest
from annotation_files import workbook
from builders import write

from surgest import InputError
from surgest.cohort.withdrawal.removal import plan_removal
from surgest.storage.user_files.sheets import read_sheet


def test_a_patients_cases_go_together_and_shared_files_keep_the_others(tmp_path):
    raw = tmp_path / "raw"
    rows = [
        '1;n;A;P;V\\A.mp4;all.csv;"two\r\nlines"',
        "2;n;A;p;../outside.mp4;all.boris;",
        "3;n;Müller;Q;v/c.mp4;all.csv;",
        "4;n;A;;;all.boris;",
    ]
    header = "Our cohort\r\ncase_id;site;surgeon;patient;video;annotation;remark\r\n"
    write(raw / "cases.csv", "").write_bytes((header + "\r\n".join(rows)).encode("cp1252"))
    write(raw / "all.csv", "case,start,end,label\n1,0,1,p\n3,0,1,c\n1,1,2,p\n")
    for name in ("v/a.mp4", "v/c.mp4", "../outside.mp4", "all.boris"):
        write(raw / name, "{}")
    removal = plan_removal(raw, ["1"])
    assert (list(removal.cases["case_id"]), removal.deleted) == (["1", "2"], [raw / "v/a.mp4"])
    assert {path.name: content.decode("utf-8-sig") for path, content in removal.rewritten.items()} == {
        "all.csv": "case,start,end,label\n3,0,1,c\n",
        "cases.csv": header + "\r\n".join(rows[2:]),
    }
    assert {path.name for path in removal.left} == {"outside.mp4", "all.boris"}
    with pytest.raises(InputError, match="has no case '5'"):
        plan_removal(raw, ["1", "5"])


def test_a_workbook_loses_the_row_unless_its_formulas_would_suffer(tmp_path):
    rows = [["case_id", "site", "surgeon"], [(7, "000"), "n", "A"], [(8, "000"), "n", "B"]]
    path = workbook(tmp_path / "cases.xlsx", cases=rows)
    path.write_bytes(plan_removal(tmp_path, ["007"]).rewritten[path])
    assert read_sheet(path, ["case_id"]).cells.to_numpy().tolist() == [["008", "n", "B"]]
    workbook(path, cases=[*rows, [9, "n", "=C3"]])
    with pytest.raises(InputError, match="has formulas"):
        plan_removal(tmp_path, ["007"])


def test_no_other_patient_loses_anything_and_what_cannot_be_found_is_named(tmp_path):
    write(
        tmp_path / "cases.csv",
        "case_id,site,surgeon,patient,video,annotation\na,n,A,1,gone.mp4,two.csv\nb,s,A,1,,all.csv\n",
    )
    for name in ("two.csv", "all.csv"):
        write(tmp_path / name, "case,start,end,label\na,0,1,p\nb,0,1,c\n")
    removal = plan_removal(tmp_path, ["a"])
    assert (removal.deleted, removal.namesakes, list(removal.left)) == ([], ["b"], [tmp_path / "gone.mp4"])
    assert {removal.rewritten[tmp_path / name] for name in ("two.csv", "all.csv")} == {
        b"case,start,end,label\nb,0,1,c\n"
    }
