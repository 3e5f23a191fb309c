"""Study each outcome from predicted and from annotated timelines, and keep the final model of the preferred one."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.disclosure.metrics import controlled_studies
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.outer_loop import fit_model, obstacle
from surgest.outcomes.studies.prediction import run_study
from surgest.outcomes.trained.key_features import key_features
from surgest.outcomes.trained.model import OutcomeConfig, OutcomeModel, TrainedOutcome, Validation
from surgest.storage.files import write_json
from surgest.training.search_space import changed
from surgest.workspace.best_settings import best_settings
from surgest.workspace.params import TURNED_OFF
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.starting_outcome_model import starting_outcome_model
from surgest.workspace.tables.study_data import feature_tables, studied_cases, studies, unreliable_features
from surgest.workspace.tables.study_timelines import study_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    params, settings = workspace.params, workspace.params.outcome_model
    metrics: dict[str, dict[str, Any]] = {name: {} for name in params.outcomes}
    paths = workspace.outcome_predictions, workspace.outcome_repeats, workspace.outcome_reasons
    stored: dict[Path, list[pd.DataFrame]] = {path: [] for path in paths}
    trained, predictors = {}, {}
    unreliable = unreliable_features(studied_cases(workspace), feature_tables(workspace))
    final_settings = changed(settings, best_settings(workspace, "outcome_model").changes)
    timelines, start = study_timelines(workspace), starting_outcome_model(workspace)
    for source, data in studies(workspace):
        if reason := obstacle(data, settings, params.seed) if settings.train else TURNED_OFF:
            metrics[data.name][source] = {"skipped": reason}
            continue
        study = run_study(data, settings, params.seed)
        study.metrics["warnings"] += timelines.notes if source == "predicted" else []
        spans_s = data.features["span_s"]
        metrics[data.name][source] = study.metrics
        # Every stage that shows a feature marks these, without having to grade it again.
        reasons = study.reasons.assign(unreliable=study.reasons["feature"].isin(data.unreliable))
        for path, table in zip(
            paths, (study.predictions.reset_index(), study.repeated.reset_index(), reasons), strict=True
        ):
            stored[path].append(table.assign(outcome=data.name, timelines=source))
        if data.name not in trained:
            final = study.final if final_settings == settings else fit_model(data, final_settings, params.seed).best
            predictors[data.name], study.metrics["final_model"] = final, final.config.family
            key = tuple(key_features(data, params.seed, Wording(params.taxonomy)))
            trained[data.name] = TrainedOutcome(
                outcome=data.outcome,
                timelines=source,
                predictor=final.config,
                cohort_mean=study.metrics["outcome_mean"],
                span_range_s=(spans_s.min(), spans_s.max()),
                cross_validation=Validation.of(study.metrics, data.outcome),
                key_features=key,
                covariates=dict(data.levels) if settings.use_covariates else {},
                unreliable=tuple(sorted(unreliable.intersection([*final.features, *(each.name for each in key)]))),
            )
            for warning in study.metrics["warnings"]:
                logger.warning("%s: %s", data.name, warning)
    for name in metrics.keys() - trained.keys() if settings.train else ():
        causes = "; ".join(f"from {source} timelines, {each['skipped']}" for source, each in metrics[name].items())
        logger.warning("No model of %s is trained: %s.", name, causes)

    mark_folder(workspace.outcome_model)
    if trained:
        from_recogniser = not timelines.supplied and any(each.timelines == "predicted" for each in trained.values())
        config = OutcomeConfig(
            taxonomy=params.taxonomy,
            # A learner is loaded by the settings that it was fitted with.
            settings=final_settings.model_copy(
                update={"transformer": start.config.settings.transformer} if start else {}
            ),
            first_s=params.features.first_s,
            recogniser_hash=workspace.recogniser_hash() if from_recogniser else None,
            simulated=bool(studied_cases(workspace)["simulated"].any() or (start and start.config.simulated)),
            outcomes=trained,
        )
        OutcomeModel(config, predictors).save(workspace.outcome_model)
    workspace.outcome_predictions.parent.mkdir(exist_ok=True)
    for path, parts in stored.items():
        (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).to_parquet(path)
    write_json(workspace.outcome_metrics, controlled_studies(metrics, studies(workspace)))
