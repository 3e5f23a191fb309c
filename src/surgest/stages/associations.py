"""Test every feature against every outcome."""

from surgest.features.wording import Wording
from surgest.reports.association_report import association_report
from surgest.stages.common.study_data import studies
from surgest.workspace import Workspace


def run(workspace: Workspace) -> None:
    report = association_report(studies(workspace), Wording(workspace.params.taxonomy))
    report.write(workspace.reports, "associations")
