"""reports/metrics/study.json: what the manuscript needs beyond the other metrics. It holds no case or surgeon."""

from typing import Any

import pandas as pd

from surgest.disclosure.identifiers import names_people, site_labels
from surgest.disclosure.metrics import can_count, has_rare_outcome
from surgest.disclosure.small_cells import round_step, rounded
from surgest.features.wording import Wording
from surgest.manuscript.curves import study_curves
from surgest.manuscript.described_cases import BY_SITE, outcome_totals, table_one_facts
from surgest.manuscript.design import cohort_facts, design_facts
from surgest.manuscript.flow import recognition_flow, study_flow
from surgest.manuscript.specification import published_model
from surgest.outcomes.cross_validation.measures import over_partitions
from surgest.outcomes.dataset.groups import groups_of
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.settings import Source
from surgest.outcomes.trained.model import OutcomeModel
from surgest.rendering.unmarked_names import repeats_sites
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths
from surgest.validation.frozen import OUTCOME_MODEL
from surgest.workspace.disclosure import counted_sets, reported_studies
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import left_out_as_unfamiliar, rows_of, studies
from surgest.workspace.validations import HELD_OUT, filed_validations

# Version 1 had exact means, and parts of Table 1 with cases of their own. The file is made anew for each pack.
FORMAT_VERSION = 2
# As many as the manuscript prints of a coefficient.
DIGITS = 4


def study_facts(workspace: Workspace) -> dict[str, Any]:
    cases, params = pd.read_parquet(workspace.cases).set_index("case_id"), workspace.params
    clinical = pd.concat([pd.read_parquet(path) for path in (workspace.covariates, workspace.attributes)], axis=1)
    clinical = clinical.loc[:, ~clinical.columns.duplicated()].reindex(cases.index)
    naming = [name for name, values in clinical.items() if names_people(name, values, cases)]
    # The part by site stands for these, and has no small site.
    of_sites = [name for name, values in clinical.items() if repeats_sites(values, cases["site"])]
    shown = clinical.drop(columns=[*naming, *of_sites])
    main, labels = reported_studies(workspace), site_labels(cases)
    parts = _table_one(workspace, cases["site"][~cases["holdout"]].map(labels), shown, main)
    has_scores = params.recogniser in read_json(workspace.recognition_metrics)
    scored = pd.read_parquet(workspace.case_scores(params.recogniser)).index if has_scores else None
    return {
        "format_version": FORMAT_VERSION,
        "simulated": bool(cases["simulated"].any()),
        "design": design_facts(workspace),
        "cohort": cohort_facts(cases),
        "site_labels": labels,
        "columns_naming_people": naming,
        "recognition_flow": None if scored is None else recognition_flow(cases, scored),
        "outcomes": {
            data.name: _outcome(workspace, cases, source, data, naming) | {"by_outcome": parts.get(data.name)}
            for source, data in main
        },
        "by_site": parts[BY_SITE],
        "validations": _validations(workspace),
    }


def _table_one(
    workspace: Workspace, sites: pd.Series, clinical: pd.DataFrame, main: list[tuple[Source, StudyData]]
) -> dict[str | None, dict[str, Any]]:
    """It allows for what the fairness audit counts, even if that has not run yet."""
    sets, reported = counted_sets(workspace), {(source, data.name) for source, data in main}
    attributes = [name for name in workspace.params.attributes if name in clinical]
    counted_in = {name: sets for name in attributes if can_count(groups_of(clinical[name][sites.index]), sets)}
    others = [data for source, data in studies(workspace) if (source, data.name) not in reported]
    return table_one_facts(sites, clinical, main, Wording(workspace.params.taxonomy), others, counted_in)


def _outcome(
    workspace: Workspace, cases: pd.DataFrame, source: Source, data: StudyData, naming: list[str]
) -> dict[str, Any]:
    wording, values = Wording(workspace.params.taxonomy), pd.read_parquet(workspace.outcomes)[data.name]
    facts: dict[str, Any] = {
        "settings": data.outcome.model_dump(mode="json"),
        "timelines": source,
        "flow": study_flow(cases, data, source, values, left_out_as_unfamiliar(workspace)[source]),
        "totals": outcome_totals(data),
    }
    if len(predictions := rows_of(pd.read_parquet(workspace.outcome_predictions), data.name, source)):
        predictor = OutcomeModel.load(workspace.outcome_model).predictors[data.name]
        facts["model"] = _shortened(published_model(predictor, data, wording.marking(data.unreliable), naming))
        repeated = rows_of(pd.read_parquet(workspace.outcome_repeats), data.name, source)
        curves = study_curves(over_partitions(predictions, repeated), data.outcome, workspace.params.seed)
        facts["curves"] = _shortened(_without_totals(curves) if has_rare_outcome(data) else curves)
    return facts


def _without_totals(curves: dict[str, Any]) -> dict[str, Any]:
    """Of a rare outcome, every curve's steps count the events. A calibration curve can be rounded until they do not."""
    curve = curves["calibration"]
    step = round_step(2 / min(curve["cases"]))
    observed = {
        name: [each if pd.isna(each) else rounded(each, step) for each in curve[name]]
        for name in ("observed", "low", "high")
    }
    return {"calibration": curve | observed}


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _validations(workspace: Workspace) -> list[dict[str, Any]]:
    """The validations of the current final models, from their summaries, which have no small cell."""
    hashes = {
        workspace.params.recogniser: workspace.recogniser_hash(),
        OUTCOME_MODEL: hash_paths(workspace.outcome_model),
    }
    return [
        {
            "cohort": None if filed.name == HELD_OUT and filed.summary.held_out else filed.name,
            "standing": filed.summary.standing,
            "simulated": filed.summary.simulated,
            "outcome": subject if model == OUTCOME_MODEL else None,
            **section.as_metrics(),
        }
        for filed in filed_validations(workspace)
        for model, files_hash in hashes.items()
        for subject, section in filed.sections_of(model, files_hash).items()
    ]
