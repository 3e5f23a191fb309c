"""A workspace's cohort, as Great Expectations has passed it."""

from surgest.cohort.case_table import NamedColumns
from surgest.cohort.expectations import ExpectationChecker
from surgest.cohort.paths import case_table_of
from surgest.cohort.validation import Cohort, load_cohort
from surgest.cohort.video_files import VideoInspector
from surgest.cohort.windows import WindowRules
from surgest.outcomes.kinds.registry import kind_of
from surgest.workspace.paths import Workspace


def checked_cohort(workspace: Workspace, rules: WindowRules) -> Cohort:
    params = workspace.params
    inspector = VideoInspector(workspace.cache / "videos")
    outcomes = {name: kind_of(outcome).cells for name, outcome in params.outcomes.items()}
    named = NamedColumns(
        outcomes, params.split.by, params.covariates, params.attributes, params.skill, params.split.style_by
    )
    table, checker = case_table_of(workspace.raw), ExpectationChecker()
    return load_cohort(table, params.taxonomy, params.sites, named, inspector, checker, workspace.corrections, rules)
