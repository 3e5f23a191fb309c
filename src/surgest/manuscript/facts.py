"""reports/metrics/study.json: what the manuscript needs beyond the other metrics. It holds no case or surgeon."""

from typing import Any

import numpy as np
import pandas as pd

from surgest.features.wording import Wording
from surgest.manuscript.characteristics import characteristics, merged_sites
from surgest.manuscript.curves import study_curves
from surgest.manuscript.design import cohort_facts, design_facts
from surgest.manuscript.flow import recognition_flow, study_flow
from surgest.manuscript.identifiers import names_people, site_labels
from surgest.manuscript.small_cells import is_small
from surgest.outcomes.covariates import PREFIX
from surgest.outcomes.model import OutcomeModel
from surgest.outcomes.predictor import Predictor
from surgest.outcomes.settings import Source
from surgest.outcomes.study_data import StudyData
from surgest.reports.answers.base import main_study
from surgest.reports.formatting import capitalised
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths
from surgest.validation.frozen import OUTCOME_MODEL
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import left_out_as_unfamiliar, rows_of, studies
from surgest.workspace.validations import HELD_OUT, filed_validations

FORMAT_VERSION = 1
UNITS = {"seconds": (", s", 1), "share": (", %", 100), "number": ("", 1)}


def study_facts(workspace: Workspace) -> dict[str, Any]:
    cases, params = pd.read_parquet(workspace.cases).set_index("case_id"), workspace.params
    clinical = pd.concat([pd.read_parquet(path) for path in (workspace.covariates, workspace.attributes)], axis=1)
    clinical = clinical.loc[:, ~clinical.columns.duplicated()].reindex(cases.index)
    naming = [name for name, values in clinical.items() if names_people(name, values, cases)]
    shown = clinical.drop(columns=[name for name in clinical if name in naming or name.lower() == "site"])
    main, labels = _main_studies(workspace), site_labels(cases)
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
        "outcomes": {data.name: _outcome(workspace, cases, source, data, shown, naming) for source, data in main},
        "by_site": _by_site(workspace, cases.assign(site=cases["site"].map(labels)), [data for _, data in main], shown),
        "validations": _validations(workspace),
    }


def _main_studies(workspace: Workspace) -> list[tuple[Source, StudyData]]:
    """For each outcome, the study behind its model or, if it has none, behind its associations."""
    models, associations = read_json(workspace.outcome_metrics), read_json(workspace.metrics("associations"))
    chosen = {
        name: main_study(associations[name] if "skipped" in main_study(own)[1] else own)[0]
        for name, own in models.items()
    }
    return [(source, data) for source, data in studies(workspace) if chosen[data.name] == source]


def _outcome(
    workspace: Workspace,
    cases: pd.DataFrame,
    source: Source,
    data: StudyData,
    clinical: pd.DataFrame,
    naming: list[str],
) -> dict[str, Any]:
    wording, values = Wording(workspace.params.taxonomy), pd.read_parquet(workspace.outcomes)[data.name]
    facts: dict[str, Any] = {
        "settings": data.outcome.model_dump(mode="json"),
        "timelines": source,
        "flow": study_flow(cases, data, source, values, left_out_as_unfamiliar(workspace)[source]),
        "by_outcome": None if data.obstacle() else _by_outcome(data, _variables(data, clinical, wording)),
    }
    if len(predictions := rows_of(pd.read_parquet(workspace.outcome_predictions), data.name, source)):
        model = OutcomeModel.load(workspace.outcome_model)
        facts["model"] = _specification(model.predictors[data.name], data, wording.marking(data.unreliable), naming)
        facts["curves"] = study_curves(predictions, data.kind, workspace.params.seed)
    return facts


def _variables(data: StudyData, clinical: pd.DataFrame, wording: Wording) -> pd.DataFrame:
    """The clinical columns, then the length of the case and the primary features."""
    features = {}
    for name in dict.fromkeys([*filter(None, [data.length]), *data.outcome.primary]):
        unit, factor = UNITS[wording.unit(name)]
        features[capitalised(wording.phrase(name)) + unit] = factor * data.features[name]
    table = pd.concat([clinical.loc[data.cases.index], pd.DataFrame(features, data.cases.index)], axis=1)
    return table.dropna(axis="columns", how="all") if len(table) else table


def _by_outcome(data: StudyData, variables: pd.DataFrame) -> dict[str, Any] | None:
    """None if a group is too small to show. Cases that were censored early are left out if they are few."""
    cut = data.kind.cut(data.values)
    above = pd.Series(data.kind.above(data.values, cut), data.cases.index).sort_values(ascending=False, kind="stable")
    names = dict(zip((1.0, 0.0), data.kind.group_names(data.name, cut), strict=True))
    groups = (above.dropna() if is_small(above.isna().sum()) else above).map(names).fillna("Censored earlier")
    if groups.nunique() < 2 or is_small(groups.value_counts().to_numpy()).any():
        return None
    return characteristics(variables.loc[groups.index], groups)


def _by_site(
    workspace: Workspace, cases: pd.DataFrame, main: list[StudyData], clinical: pd.DataFrame
) -> dict[str, Any]:
    """Of the cases of the first outcome that can be studied, so that its two tables describe the same ones."""
    first = next((data for data in main if not data.obstacle()), None)
    variables = (
        _variables(first, clinical, Wording(workspace.params.taxonomy)) if first else clinical[~cases["holdout"]]
    )
    stored = pd.read_parquet(workspace.outcomes).reindex(variables.index)
    for data in main:
        if len(known := stored[data.name].dropna()):
            own = pd.DataFrame(data.kind.characteristics(data.name, known.to_numpy(float)), known.index)
            variables = variables.drop(columns=own.columns, errors="ignore").join(own)
    groups = merged_sites(cases["site"][variables.index])
    table = characteristics(variables if groups is None else variables.loc[groups.index], groups)
    return table | {"cases_of": first and first.name}


def _specification(predictor: Predictor, data: StudyData, wording: Wording, naming: list[str]) -> dict[str, Any]:
    specification = predictor.specification()
    for number, each in enumerate(specification["inputs"], start=1):
        name = each["name"]
        each["meaning"] = name.removeprefix(PREFIX) if name.startswith(PREFIX) else wording.phrase(name)
        each["unit"] = wording.unit(name)
        if name in data.covariates and set(values := data.covariates[name].dropna()) <= {0, 1}:
            column = each["meaning"].partition(": ")[0]
            # The mean of such an indicator is a small count in disguise.
            is_rare = is_small(np.array([values.sum(), len(values) - values.sum()])).any()
            each |= {"mean": None, "sd": None} if is_rare else {}
            each |= (
                dict.fromkeys(("name", "meaning"), f"{column}: category {number}")
                if is_rare or column in naming
                else {}
            )
    return specification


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
