"""Summing a workspace up as reports/metrics/study.json, for the manuscript."""

from typing import Any

import pandas as pd

from surgest.analyses.study_facts import Curve, Flow, OutcomeFacts, StudyFacts, TableOnePart, ValidationFacts
from surgest.disclosure.identifiers import names_people, site_labels
from surgest.disclosure.metrics import can_count, has_rare_outcome
from surgest.disclosure.small_cells import round_step, rounded
from surgest.features.wording import Wording
from surgest.manuscript.curves import study_curves
from surgest.manuscript.described_cases import BY_SITE, outcome_totals, table_one_facts
from surgest.manuscript.design import design_facts
from surgest.manuscript.flow import controlled_flows, recognition_selection, study_selection
from surgest.manuscript.specification import published_model
from surgest.outcomes.cross_validation.measures import over_partitions
from surgest.outcomes.dataset.groups import groups_of
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.measures.curves import Panel
from surgest.outcomes.settings import Source
from surgest.outcomes.trained.model import OutcomeModel
from surgest.rendering.unmarked_names import repeats_sites
from surgest.storage.hashing import hash_paths
from surgest.validation.frozen import OUTCOME_MODEL
from surgest.workspace.disclosure import counted_sets, reported_studies
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import left_out_as_unfamiliar, rows_of, studies
from surgest.workspace.validations import HELD_OUT, filed_validations

# As many as the manuscript prints of a coefficient.
DIGITS = 4


def study_facts(workspace: Workspace) -> StudyFacts:
    cases, params = pd.read_parquet(workspace.cases).set_index("case_id"), workspace.params
    clinical = pd.concat([pd.read_parquet(path) for path in (workspace.covariates, workspace.attributes)], axis=1)
    clinical = clinical.loc[:, ~clinical.columns.duplicated()].reindex(cases.index)
    naming = [name for name, values in clinical.items() if names_people(name, values, cases)]
    # The part by site stands for these, and has no small site.
    of_sites = [name for name, values in clinical.items() if repeats_sites(values, cases["site"])]
    shown = clinical.drop(columns=[*naming, *of_sites])
    main, labels = reported_studies(workspace), site_labels(cases)
    parts = _table_one(workspace, cases["site"][~cases["holdout"]].map(labels), shown, main)
    design, values, unfamiliar = (
        design_facts(workspace),
        pd.read_parquet(workspace.outcomes),
        left_out_as_unfamiliar(workspace),
    )
    selections = [study_selection(cases, data, source, values[data.name], unfamiliar[source]) for source, data in main]
    if design.recogniser:
        selections.append(recognition_selection(cases, pd.read_parquet(workspace.case_scores(params.recogniser)).index))
    flows, cohort = controlled_flows(cases, selections)
    return StudyFacts(
        simulated=bool(cases["simulated"].any()),
        design=design,
        cohort=cohort,
        site_labels=labels,
        columns_naming_people=naming,
        recognition_flow=flows[-1] if design.recogniser else None,
        outcomes={
            data.name: _outcome(workspace, source, data, flow, parts.get(data.name), naming)
            for (source, data), flow in zip(main, flows, strict=False)
        },
        by_site=parts[BY_SITE],
        validations=_validations(workspace),
    )


def _table_one(
    workspace: Workspace, sites: pd.Series, clinical: pd.DataFrame, main: list[tuple[Source, StudyData]]
) -> dict[str | None, TableOnePart]:
    """Return the parts of Table 1. They allow for what the fairness audit counts, even if that has not run yet."""
    sets, reported = counted_sets(workspace), {(source, data.name) for source, data in main}
    attributes = [name for name in workspace.params.attributes if name in clinical]
    counted_in = {name: sets for name in attributes if can_count(groups_of(clinical[name][sites.index]), sets)}
    others = [data for source, data in studies(workspace) if (source, data.name) not in reported]
    return table_one_facts(sites, clinical, main, Wording(workspace.params.taxonomy), others, counted_in)


def _outcome(
    workspace: Workspace, source: Source, data: StudyData, flow: Flow, part: TableOnePart | None, naming: list[str]
) -> OutcomeFacts:
    facts = OutcomeFacts(
        settings=data.outcome, timelines=source, flow=flow, totals=outcome_totals(data), by_outcome=part
    )
    if not len(predictions := rows_of(pd.read_parquet(workspace.outcome_predictions), data.name, source)):
        return facts
    predictor, wording = (
        OutcomeModel.load(workspace.outcome_model).predictors[data.name],
        Wording(workspace.params.taxonomy),
    )
    model = published_model(predictor, data, wording.marking(data.unreliable), naming)
    repeated = rows_of(pd.read_parquet(workspace.outcome_repeats), data.name, source)
    curves = study_curves(over_partitions(predictions, repeated), data.outcome, workspace.params.seed)
    curves = _without_totals(curves) if has_rare_outcome(data) else curves
    return facts.changed(model=_shortened(model.model_dump()), curves=_shortened(curves))


def _without_totals(curves: dict[Panel, Curve]) -> dict[Panel, Curve]:
    """Return just a rounded calibration curve, since the steps of a rare outcome's curves count its events."""
    curve: dict[str, list[Any]] = curves["calibration"]
    step = round_step(2 / min(curve["cases"]))
    observed = {
        name: [value if pd.isna(value) else rounded(value, step) for value in curve[name]]
        for name in ("observed", "low", "high")
    }
    return {"calibration": curve | observed}


def _shortened(value: Any) -> Any:
    """Return JSON in which no number has more digits than the manuscript prints."""
    if isinstance(value, dict):
        return {key: _shortened(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_shortened, value))
    return float(f"{value:.{DIGITS}g}") if isinstance(value, float) else value


def _validations(workspace: Workspace) -> list[ValidationFacts]:
    """Return the validations of the current final models, from their summaries, which have no small cell."""
    hashes = {
        workspace.params.recogniser: workspace.recogniser_hash(),
        OUTCOME_MODEL: hash_paths(workspace.outcome_model),
    }
    return [
        ValidationFacts(
            cohort=None if filed.name == HELD_OUT and filed.summary.held_out else filed.name,
            standing=filed.summary.standing,
            simulated=filed.summary.simulated,
            outcome=subject if model == OUTCOME_MODEL else None,
            cases=section.cases,
            estimates=section.performance.estimates,
        )
        for filed in filed_validations(workspace)
        for model, files_hash in hashes.items()
        for subject, section in filed.sections_of(model, files_hash).items()
    ]
