"""Estimate the effects of the primary features, and test every feature against every outcome."""

from dataclasses import replace

from surgest.analyses.associations.page import association_report
from surgest.disclosure.metrics import controlled_studies
from surgest.features.wording import Wording
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import studies


def run(workspace: Workspace) -> None:
    every = studies(workspace)
    report = association_report(every, Wording(workspace.params.taxonomy), workspace.params.seed)
    replace(report, metrics=controlled_studies(report.metrics or {}, every)).write(workspace.reports, "associations")
