"""Which stages a change to surgest's own code reruns."""

import json
import shutil

import pytest
from versioned_code import RECORD, current_record

from surgest import init_workspace
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.recognition.registry import RECOGNISERS, method_type
from surgest.stages.code import code_files
from surgest.workspace import installation
from surgest.workspace.params import read_yaml
from surgest.workspace.template import TEMPLATE

OF_RECOGNISERS = {f"{stage}@{name}" for stage in ("best_settings", "train", "predict") for name in RECOGNISERS}
OF_ANY_METHOD = {*OF_RECOGNISERS, "live", "tracks", "paper_protocol"}
COSTLY = {*OF_ANY_METHOD, "encode", "best_outcome_settings", "outcome_model", "best_style_settings", "style"}


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of surgest's source, which the `code` stage hashes in place of the real one."""
    copy = shutil.copytree(installation.PACKAGE, tmp_path / "surgest", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(installation, "PACKAGE", copy)
    return copy


def code_by_stage():
    """Return the content of the files in .surgest/code that each stage of dvc.yaml depends on."""
    files, by_stage = code_files(), {}
    for name, entry in read_yaml(TEMPLATE / "dvc.yaml")["stages"].items():
        code = [dep.split("/")[-1] for dep in entry.get("do", entry)["deps"] if dep.startswith(".surgest/code/")]
        for key in RECOGNISERS if "foreach" in entry else [""]:
            by_stage[f"{name}@{key}".rstrip("@")] = [files[dep.replace("${key}", key)] for dep in code]
    return by_stage


def changed_since(before):
    return {name for name, code in code_by_stage().items() if code != before[name]}


def edit(package, old, new):
    """Replace a text in the first module that has it."""
    path = next(path for path in sorted(package.rglob("*.py")) if old in path.read_text())
    path.write_text(path.read_text().replace(old, new))


def test_every_change_to_the_code_of_a_versioned_method_has_been_decided():
    recorded = json.loads(RECORD.read_text())
    undecided = [name for name, entry in current_record().items() if entry != recorded.get(name)]
    assert not undecided, (
        f"The code of {', '.join(undecided)} has changed. If what it stores would differ, even in a sentence, raise "
        "its version. Either way, run `python tests/versioned_code.py`. See CONTRIBUTING.md."
    )


def test_an_unused_constant_reruns_every_cheap_stage_and_no_costly_one(package):
    before = code_by_stage()
    with (package / "annotations/webvtt.py").open("a") as source:
        source.write("UNUSED = 1\n")
    assert set(before) - changed_since(before) == {*COSTLY, "link", "code"}


def test_a_corrected_description_or_template_reruns_the_cards(package):
    before = code_by_stage()
    edit(package, "It is differentially private, with epsilon", "It is private, with epsilon")
    assert "cards" in changed_since(before)
    before = code_by_stage()
    next(package.rglob("card.html")).write_text("")
    assert "cards" in changed_since(before)


def test_a_raised_version_reruns_the_stages_of_its_method_alone(monkeypatch):
    before = code_by_stage()
    monkeypatch.setattr(method_type("frame_model"), "version", 99)
    assert changed_since(before) == {"paper_protocol", *(name for name in COSTLY if name.endswith("@frame_model"))}
    monkeypatch.setattr(RecogniserKind, "version", 99)
    assert changed_since(before) == OF_ANY_METHOD


def test_code_and_stored_sentences_need_a_decision_but_comments_and_docstrings_do_not(package):
    def undecided():
        return {name for name, entry in current_record(package).items() if entry != before[name]}

    before = current_record(package)
    path = package / "stages/outcome_model.py"
    path.write_text('# A comment.\n"""A docstring."""\n' + path.read_text())
    assert undecided() == set()
    edit(package, "params.yaml turns it off with", "It is turned off with")
    assert {"style", "outcome_model"} <= undecided()
    before = current_record(package)
    with (package / "recognition/ms_tcn.py").open("a") as source:
        source.write("LAYERS = 1\n")
    assert undecided() == {"ms_tcn"}
    before = current_record(package)
    with (package / "analyses/fairness/groups.py").open("a") as source:
        source.write("LIMIT = 1\n")
    assert undecided() == {"audit_fairness"}


def test_dvc_cannot_file_this_codes_results_under_another_installation(tmp_path, monkeypatch, surgest):
    monkeypatch.chdir(root := init_workspace(tmp_path / "study"))
    monkeypatch.setenv("DVC_ROOT", str(root))
    assert [surgest("stage", name).status for name in ("code", "settings")] == [0, 0]
    (root / ".surgest/code/source").write_text("another")
    assert "not the surgest that the workspace last ran with" in surgest("stage", "settings").err
    assert not (root / ".surgest/code").exists()


@pytest.mark.parametrize("name", ["cohrot", "runner", "../cli"])
def test_what_is_no_stage_is_refused(tmp_path, monkeypatch, surgest, name):
    monkeypatch.chdir(init_workspace(tmp_path / "study"))
    done = surgest("stage", name)
    assert (done.status, "no stage" in done.err) == (2, True)
