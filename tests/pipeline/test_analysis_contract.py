"""What every registered analysis must do, tried on a study whose stages and audits have run."""

import json

import pytest

from surgest.analyses.audit import STAMP_KEYS
from surgest.analyses.registry import ANALYSES, analysis_named, audits
from surgest.stats.results import dumped
from surgest.storage.files import read_json, write_json
from surgest.workspace.paths import Workspace

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_reads_its_result_back_answers_and_names_nobody(audited, tmp_path, name):
    analysis, workspace = analysis_named(name), Workspace(audited.root)
    answer = analysis.summary(workspace)
    assert answer is None or answer.verdict
    assert analysis.question.endswith("?")
    page = workspace.reports / ("index.html" if analysis.on_first_page else f"{name}.html")
    assert "</h1>" in page.read_text()
    if (result := analysis.read(workspace.metrics(name).parent)) is None:
        assert analysis in audits()
        return
    stored = {key: value for key, value in read_json(workspace.metrics(name)).items() if key not in STAMP_KEYS}
    write_json(tmp_path / "again.json", dumped(result))
    assert read_json(tmp_path / "again.json") == stored
    cases = audited.cases()
    names = filter(None, {*cases["case_id"], *cases["surgeon"].dropna()} - {*cases["site"]})
    assert [name for name in names if json.dumps(name) in json.dumps(stored)] == []


def test_an_audit_of_an_earlier_release_is_out_of_date(study):
    workspace = Workspace(study.root)
    for audit in audits():
        write_json(workspace.metrics(audit.name), {"of": "another form"})
        assert (audit.current(workspace), audit.summary(workspace).verdict) == (None, "This audit is out of date.")
