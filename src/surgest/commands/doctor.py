"""Checking a workspace before any heavy work, or drafting the case table for a folder of videos."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.cohort.drafting import draft_case_table
from surgest.cohort.recordings import recording_of
from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.core.parallel import fan_out
from surgest.core.timeline import Timeline
from surgest.ops.machine import describe_machine, machine_problems
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

CASES_PER_SITE = 3


def draft_cases(folder: Path | str) -> pd.DataFrame:
    """A case table for the videos in a folder, with paths from that folder. No file is written."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: is no folder")
    table, notes = draft_case_table(Path(folder))
    for note in notes:
        logger.warning("%s", note)
    return table


def check_workspace(folder: Path | str = ".", cases: Sequence[str] = ()) -> Path:
    """Check the machine and the cohort. Returns a page of labelled pictures of `cases`, or of some from each site."""
    workspace = Workspace(folder)
    findings, problems = [describe_machine(workspace.root)], machine_problems(workspace.root, workspace.raw)
    for line in (*findings, *problems):
        logger.warning("%s", line)

    # Late, so that a missing library is first named above.
    from surgest.ops.cohort import checked_cohort
    from surgest.reports.contact_sheet import case_strips, contact_sheet

    cohort = checked_cohort(workspace)
    table = cohort.cases
    findings.append(
        f"The cohort has no fault: {len(table)} cases from {table['site'].nunique()} site(s), "
        f"{table['has_video'].sum()} with video and {table['annotated'].sum()} annotated."
    )
    for line in (findings[-1], *cohort.notes):
        logger.warning("%s", line)

    videos = cohort.videos.merge(table[["case_id", "site"]]).set_index("case_id", drop=False)
    if unknown := [case_id for case_id in cases if case_id not in videos.index]:
        raise InputError(f"no case {unknown[0]!r} has a video; {suggest(unknown[0], videos.index)}")
    shown = videos.sort_values("annotated", ascending=False, kind="stable").groupby("site").head(CASES_PER_SITE)

    def section(video: Any) -> dict[str, Any]:
        strips = case_strips(recording_of(video.parts, workspace.raw), cohort.timelines.get(video.case_id, Timeline()))
        return {"case_id": video.case_id, "site": video.site, "strips": strips}

    chosen = videos.loc[list(cases)] if cases else shown.sort_values("site", kind="stable")
    sections = fan_out(section, list(chosen.itertuples()), "Taking pictures", "threads")
    page = contact_sheet(
        sections, workspace.params.taxonomy, findings, [*problems, *cohort.notes], table["simulated"].any()
    )
    workspace.reports.mkdir(exist_ok=True)
    (workspace.reports / "doctor.html").write_text(page, encoding="utf-8")
    return workspace.reports / "doctor.html"
