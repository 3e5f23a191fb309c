"""Every --out replaces only what the same command wrote there, and nobody has changed."""

import json

import pytest
from builders import write

from surgest import InputError
from surgest.storage.scratch import check_empty, prepare_out, results_in
from surgest.storage.written_files import check_replaceable, record_of

RECORD = record_of("test")


def run(out, files, record=RECORD, meanwhile=lambda: None):
    with results_in(out, record=record) as folder:
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        meanwhile()


def contents(out):
    return {path.relative_to(out).as_posix(): path.read_text() for path in out.rglob("[!.]*") if path.is_file()}


def test_a_new_run_takes_the_place_of_the_last_and_leaves_the_users_files(tmp_path):
    write(tmp_path / "effects.csv", "mine")
    run(tmp_path, {"index.html": "old", "tables/a.csv": "old", "figures/a.png": "old"})
    write(tmp_path / "tables/mine.csv", "mine")
    run(tmp_path, {"index.html": "new"})
    assert contents(tmp_path) == {"index.html": "new", "effects.csv": "mine", "tables/mine.csv": "mine"}
    assert not (tmp_path / "figures").exists()


@pytest.mark.parametrize("name", ["manuscript.docx", "dropped.csv", "new.csv"])
def test_a_file_that_is_saved_during_a_run_is_kept(tmp_path, name):
    run(tmp_path, earlier := {"manuscript.docx": "old", "dropped.csv": "old"})
    with pytest.raises(InputError, match=f"{name} would be overwritten"):
        run(tmp_path, {"manuscript.docx": "new", "new.csv": "new"}, meanwhile=lambda: write(tmp_path / name, "edit"))
    assert contents(tmp_path) == earlier | {name: "edit"}


@pytest.mark.parametrize("record", [record_of("other"), None])
def test_no_command_replaces_the_results_of_another_or_those_with_no_record(tmp_path, record):
    run(tmp_path, {"index.html": "old"}, record)
    with pytest.raises(InputError, match=r"index\.html would be overwritten"):
        run(tmp_path, {"index.html": "new"})
    assert contents(tmp_path) == {"index.html": "old"}


@pytest.mark.parametrize("text", ["", "{", "[]", "7", '{"files": 3}', '{"format_version": 1, "files": []}', "[" * 9999])
def test_a_strangers_file_with_the_records_name_is_kept(tmp_path, text):
    write(tmp_path / "record.json", text)
    with pytest.raises(InputError, match=r"record\.json would be overwritten"):
        run(tmp_path, {"a": "new"}, "record.json")
    assert contents(tmp_path) == {"record.json": text}


def test_an_edit_to_the_record_itself_is_kept(tmp_path):
    run(tmp_path, {"a": "old", "record.json": '{"format_version": 1, "seed": 0}'}, "record.json")
    content = json.loads((tmp_path / "record.json").read_text())
    assert content["seed"] == 0 and list(content["files"]) == ["a"]
    write(tmp_path / "record.json", json.dumps(content | {"note": "mine"}))
    with pytest.raises(InputError, match=r"record\.json would be overwritten"):
        run(tmp_path, {"a": "new"}, "record.json")


def test_nothing_is_written_through_a_link(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (out := tmp_path / "out").mkdir()
    (out / "tables").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="tables would be overwritten"):
        run(out, {"tables/a.csv": "new"})
    assert not list((tmp_path / "elsewhere").iterdir())


def test_an_input_among_the_earlier_results_is_never_replaced(tmp_path):
    run(tmp_path, {"predictions.csv": "old"})
    with pytest.raises(InputError, match=r"predictions\.csv: would be overwritten"):
        prepare_out(tmp_path, RECORD, inputs=[tmp_path / "predictions.csv"])


def test_a_folder_that_is_handed_on_may_hold_only_its_earlier_results(tmp_path):
    run(tmp_path, {"index.html": "old", "cards/a.html": "old"})
    check_empty(tmp_path, RECORD)
    write(tmp_path / "cards/patients.csv", "mine")
    with pytest.raises(InputError, match="is not empty"):
        check_empty(tmp_path, RECORD)


@pytest.mark.parametrize(
    ("record", "known", "keys"),
    [
        (record_of("outcomes"), "metrics.json", ["outcome", "associations"]),
        (record_of("validate"), "metrics.json", ["models", "external"]),
        (record_of("combine"), "metrics.json", ["models", "cohorts"]),
        ("outcome.json", "outcome.json", ["video", "outcomes"]),
    ],
)
def test_a_folder_of_an_earlier_release_takes_new_results_and_keeps_a_copy_of_the_old(tmp_path, record, known, keys):
    earlier = {known: json.dumps(dict.fromkeys(["format_version", *keys], 1)), "index.html": "perhaps edited"}
    for name, text in (earlier | {"notes.txt": "mine"}).items():
        write(tmp_path / name, text)
    for _ in range(2):
        prepare_out(tmp_path, record, ["index.html"])
        run(tmp_path, {"index.html": "new", known: '{"format_version": 1}'}, record)
    found = contents(tmp_path)
    del found[known]
    assert found == {"index.html": "new", "notes.txt": "mine"} | {f"earlier-results/{k}": v for k, v in earlier.items()}


@pytest.mark.parametrize("text", ["{}", "[1]", "{", '{"format_version": 1, "models": 1, "cohorts": 1}'])
def test_other_metrics_do_not_pass_for_those_of_an_earlier_release(tmp_path, text):
    write(tmp_path / "metrics.json", text)
    write(tmp_path / "summary.json", "{}")
    with pytest.raises(InputError, match="would be overwritten"):
        prepare_out(tmp_path, record_of("validate"), ["metrics.json"])
    assert contents(tmp_path) == {"metrics.json": text, "summary.json": "{}"}


def test_a_file_that_is_saved_after_the_last_check_is_kept(tmp_path, monkeypatch):
    run(tmp_path, {"manuscript.docx": "old", "table.csv": "old"})

    def check_then_save(out, names, *arguments):
        check_replaceable(out, names, *arguments)
        if names:
            write(tmp_path / "manuscript.docx", "an edit")

    monkeypatch.setattr("surgest.storage.scratch.check_replaceable", check_then_save)
    with pytest.raises(InputError, match="saved there just now"):
        run(tmp_path, {"manuscript.docx": "new"})
    assert contents(tmp_path) == {"manuscript.docx": "an edit", "table.csv": "old"}
