"""The sets of cases in which a workspace's manuscript and committed metrics count patients."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.disclosure.groupings import described_cases, outcome_groups
from surgest.disclosure.metrics import can_count, controlled_fairness
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import Source
from surgest.storage.files import read_json
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import main_studies, studied_cases, studies


def reported_studies(workspace: Workspace) -> list[tuple[Source, StudyData]]:
    """Return for each outcome the study behind its model or, if it has none, the first that can be made."""
    modelled = {data.name: (source, data) for source, data, _ in main_studies(workspace)}
    every = studies(workspace)
    return [
        modelled.get(name)
        or min((each for each in every if each[1].name == name), key=lambda each: bool(each[1].obstacle()))
        for name in workspace.params.outcomes
    ]


def scored_cases(workspace: Workspace) -> dict[str, pd.Index]:
    """Return the cases on which each recogniser and each outcome's model was scored."""
    recognisers = read_json(workspace.recognition_metrics)
    scored = {name: pd.read_parquet(workspace.case_scores(name)).index for name in recognisers}
    return scored | {data.name: predictions.index for _, data, predictions in main_studies(workspace)}


def counted_sets(workspace: Workspace) -> list[pd.Index]:
    """Return the cases of Table 1, and each set among which the fairness audit counts an attribute's groups."""
    reported = [data for _, data in reported_studies(workspace)]
    sets = [described_cases(studied_cases(workspace).index, reported), *scored_cases(workspace).values()]
    for data in (each for each in reported if each.kind.scoring.decision_threshold is not None and not each.obstacle()):
        groups = outcome_groups(data)
        sets += [group.index for _, group in groups.groupby(groups)]
    return sets


def committed_fairness(
    workspace: Workspace, metrics: Mapping[str, Any], groups: Mapping[str, pd.Series]
) -> dict[str, Any]:
    """Return the fairness audit's metrics as git may hold them. `groups` has each case's group, by attribute."""
    sets, cases = counted_sets(workspace), {name: len(scored) for name, scored in scored_cases(workspace).items()}
    return controlled_fairness(metrics, [name for name, labels in groups.items() if not can_count(labels, sets)], cases)
