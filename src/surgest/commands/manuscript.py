"""The manuscript pack of a workspace whose results are current."""

import logging
from pathlib import Path

from surgest.analyses.registry import audits
from surgest.analyses.study_facts import STUDY
from surgest.commands.current_results import check_audits, check_current
from surgest.manuscript.facts import study_facts
from surgest.manuscript.pack import WORD_FILE, write_pack
from surgest.manuscript.provenance import provenance
from surgest.storage.files import write_json
from surgest.storage.scratch import results_in
from surgest.storage.written_files import check_replaceable
from surgest.workspace.lock import only_run
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

RECORD = "reproducibility.json"


def write_manuscript(out: Path | str | None = None, *, workspace: Path | str = ".") -> Path:
    """Write a study's tables, figures, draft text and TRIPOD+AI checklist, and return the Word file.

    `out` is the workspace's reports/manuscript unless it is given. Stale results are refused, and so is a folder in
    which a file was edited since it was written.
    """
    study = Workspace(workspace)
    out = study.reports / "manuscript" if out is None else Path(out)
    check_replaceable(out, [WORD_FILE], RECORD)
    with only_run(study, "manuscript"):
        check_current(study)
        reported = [audit for audit in audits() if audit.is_in_manuscript and study.metrics(audit.name).exists()]
        check_audits(study, reported, may_delete=True)
        write_json(study.metrics(STUDY), study_facts(study).model_dump())
        record = provenance(study)
        with results_in(out, record=RECORD) as folder:
            write_pack(study.reports / "metrics", record, folder)
            write_json(folder / RECORD, record.model_dump())
    if record.uncommitted_changes:
        logger.warning(
            "The workspace has changes that are not committed. Before you submit, commit and run this again."
        )
    return out / WORD_FILE
