"""Estimate the effects of the primary features, and test every feature against every outcome."""

from dataclasses import replace

from surgest.analyses.associations.page import ShownScan, association_report
from surgest.disclosure.metrics import controlled_studies
from surgest.features.wording import Wording
from surgest.outcomes.studies.results import AssociationResults
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import studies


def run(workspace: Workspace) -> None:
    every, wording = studies(workspace), Wording(workspace.params.taxonomy)
    shown = [ShownScan.of(source, data, wording, workspace.params.seed) for source, data in every]
    results = {
        name: {each.timelines: each.result for each in shown if each.name == name} for name in workspace.params.outcomes
    }
    metrics = AssociationResults(controlled_studies(results, every)).model_dump()
    replace(association_report(shown, wording), metrics=metrics).write(workspace.reports, "associations")
