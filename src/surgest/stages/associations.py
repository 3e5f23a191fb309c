"""Estimate the effects of the primary features, and test every feature against every outcome."""

from surgest.features.wording import Wording
from surgest.reports.association_report import association_report
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studies


def run(workspace: Workspace) -> None:
    report = association_report(studies(workspace), Wording(workspace.params.taxonomy), workspace.params.seed)
    report.write(workspace.reports, "associations")
