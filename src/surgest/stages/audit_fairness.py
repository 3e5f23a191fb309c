"""Compare every model's errors between the groups of each attribute. `make audit-fairness` runs this."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from surgest.analyses.fairness.groups import by_group, outcome_measures, recognition_measures
from surgest.analyses.fairness.mitigation import mitigate
from surgest.core.wording import counted
from surgest.experiments.audit_stamp import audit_stamp, write_audit
from surgest.outcomes.dataset.groups import groups_of
from surgest.outcomes.dataset.study_data import codes
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.reports.fairness_report import Comparison, fairness_report
from surgest.storage.files import read_json
from surgest.workspace.disclosure import committed_fairness
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import main_studies, rows_of, studied_cases


def run(workspace: Workspace) -> None:
    cases = studied_cases(workspace)
    attributes = pd.read_parquet(workspace.attributes).loc[cases.index]
    groups = {name: groups_of(attributes[name]) for name in workspace.params.attributes}
    notes = [f"The attribute {name} has fewer than two groups." for name, each in groups.items() if each.nunique() < 2]
    if (cases["surgeon"] == "").any():
        notes.append("Some cases name no surgeon, and each counts as its own: intervals and q then run too narrow.")
    facts: dict[str, Any] = {"simulated": bool(cases["simulated"].any()), **audit_stamp(workspace, "fairness")}
    comparisons = list(_comparisons(workspace, cases, groups))
    notes += _groups_left_out(workspace, groups)
    if not groups:
        facts["skipped"] = "params.yaml names no column of the case table under `attributes`"
    elif not comparisons:
        facts["skipped"] = "no model has been tried on cases of two groups"
    report = fairness_report(comparisons, facts | {"notes": notes, "named_attributes": list(groups)})
    assert report.metrics
    write_audit(workspace, "fairness", replace(report, metrics=committed_fairness(workspace, report.metrics, groups)))


def _groups_left_out(workspace: Workspace, groups: dict[str, pd.Series]) -> Iterator[str]:
    for _, data, predictions in main_studies(workspace):
        for attribute, of_case in groups.items():
            of_group = predictions["value"].groupby(of_case)
            if count := sum(pd.isna(data.kind.observed(own.to_numpy())).all() for _, own in of_group):
                left_out = f"{counted(count, 'group')} of {attribute}"
                yield f"For {data.name}, the audit leaves out {left_out}, in which no case reached the horizon."


def _comparisons(workspace: Workspace, cases: pd.DataFrame, groups: dict[str, pd.Series]) -> Iterator[Comparison]:
    settings, seed = workspace.params.audit_fairness, workspace.params.seed
    models: list[tuple[str, str, pd.DataFrame, Outcome | None]] = []
    for name in read_json(workspace.recognition_metrics):
        scores = pd.read_parquet(workspace.case_scores(name)).join(cases["cluster"])
        models.append(("recognisers", name, scores, None))
    repeated, stored = {}, pd.read_parquet(workspace.outcome_repeats)
    for source, data, predictions in main_studies(workspace):
        models.append(("outcomes", data.name, predictions, data.outcome))
        repeated[data.name] = rows_of(stored, data.name, source)
    for attribute, of_case in groups.items():
        for kind, name, rows, predicted in models:
            own = of_case.reindex(rows.index)
            if own.nunique() > 1:
                measures = (
                    outcome_measures(rows, repeated[name], predicted, settings, own)
                    if predicted
                    else recognition_measures(rows, settings)
                )
                decides = predicted and kind_of(predicted).scoring.decision_threshold is not None
                table = by_group(measures, own.to_numpy(object), codes(rows["cluster"]), seed)
                mitigation = mitigate(rows, own, settings.mitigation, seed) if decides and settings.mitigation else None
                yield Comparison(attribute, kind, name, table, int(own.isna().sum()), mitigation)
