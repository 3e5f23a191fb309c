"""Study each outcome from predicted and from annotated timelines, and keep the final model of the preferred one."""

import logging
import math
from pathlib import Path

import pandas as pd

from surgest.disclosure.metrics import controlled_studies
from surgest.features.records import records_needed
from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.outer_loop import fit_model, obstacle
from surgest.outcomes.measures.measure import Headline
from surgest.outcomes.studies.prediction import run_study
from surgest.outcomes.studies.results import PredictionResult, PredictionResults
from surgest.outcomes.trained.key_features import key_features
from surgest.outcomes.trained.model import CrossValidation, OutcomeConfig, OutcomeModel, TrainedOutcome
from surgest.stats.results import Skipped
from surgest.storage.files import write_json
from surgest.training.search_space import changed
from surgest.workspace.best_settings import best_settings
from surgest.workspace.params import TURNED_OFF
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.starting_outcome_model import starting_outcome_model
from surgest.workspace.study_data import feature_tables, studied_cases, studies, unreliable_features
from surgest.workspace.tables.study_timelines import study_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    params, settings = workspace.params, workspace.params.outcome_model
    results: dict[str, dict[str, PredictionResult | Skipped]] = {name: {} for name in params.outcomes}
    paths = workspace.outcome_predictions, workspace.outcome_repeats, workspace.outcome_reasons
    stored: dict[Path, list[pd.DataFrame]] = {path: [] for path in paths}
    trained, predictors = {}, {}
    unreliable = unreliable_features(studied_cases(workspace), feature_tables(workspace))
    final_settings = changed(settings, best_settings(workspace, "outcome_model").changes)
    timelines, start = study_timelines(workspace), starting_outcome_model(workspace)
    for source, data in (every := studies(workspace)):
        if reason := obstacle(data, settings, params.seed) if settings.train else TURNED_OFF:
            results[data.name][source] = Skipped(reason=reason)
            continue
        study = run_study(data, settings, params.seed)
        notes, spans_s = timelines.notes if source == "predicted" else [], data.features["span_s"]
        result = study.result.changed(warnings=[*study.result.warnings, *notes])
        # Every stage that shows a feature marks these, without having to grade it again.
        reasons = study.reasons.assign(unreliable=study.reasons["feature"].isin(data.unreliable))
        for path, table in zip(
            paths, (study.predictions.reset_index(), study.repeated.reset_index(), reasons), strict=True
        ):
            stored[path].append(table.assign(outcome=data.name, timelines=source))
        if data.name not in trained:
            final = study.final if final_settings == settings else fit_model(data, final_settings, params.seed).best
            predictors[data.name], result = final, result.changed(final_model=final.config.family)
            key = tuple(key_features(data, params.seed, Wording(params.taxonomy)))
            trained[data.name] = TrainedOutcome(
                outcome=data.outcome,
                timelines=source,
                predictor=final.config,
                cohort_mean=result.outcome_mean,
                span_range_s=(spans_s.min(), spans_s.max()),
                cross_validation=_cross_validation(result, data.kind.headline),
                key_features=key,
                covariates=dict(data.levels) if settings.use_covariates else {},
                dictionary=data.columns_read(settings.use_covariates),
                unreliable=tuple(
                    sorted(unreliable.intersection([*final.features, *(feature.name for feature in key)]))
                ),
            )
            for warning in result.warnings:
                logger.warning("%s: %s", data.name, warning)
        results[data.name][source] = result
    for name in results.keys() - trained.keys() if settings.train else ():
        skipped = {source: study.reason for source, study in results[name].items() if isinstance(study, Skipped)}
        causes = "; ".join(f"from {source} timelines, {cause}" for source, cause in skipped.items())
        logger.warning("No model of %s is trained: %s.", name, causes)

    mark_folder(workspace.outcome_model)
    if trained:
        from_recogniser = (
            not timelines.supplied
            and workspace.has_model(params.recogniser)
            and any(outcome.timelines == "predicted" for outcome in trained.values())
        )
        of_predictions = (predictors[name] for name, outcome in trained.items() if outcome.timelines == "predicted")
        records = records_needed(feature for each in of_predictions for feature in each.gesture_features)
        config = OutcomeConfig(
            taxonomy=params.taxonomy,
            # A learner is loaded by the settings that it was fitted with.
            settings=final_settings.model_copy(
                update={"transformer": start.config.settings.transformer} if start else {}
            ),
            first_s=params.features.first_s,
            recogniser_hash=workspace.recogniser_hash() if from_recogniser else None,
            further_hashes={name: each for name, each in workspace.further_hashes().items() if name in records},
            simulated=bool(studied_cases(workspace)["simulated"].any() or (start and start.config.simulated)),
            outcomes=trained,
        )
        OutcomeModel(config, predictors).save(workspace.outcome_model)
    workspace.outcome_predictions.parent.mkdir(exist_ok=True)
    for path, parts in stored.items():
        (pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()).to_parquet(path)
    write_json(workspace.outcome_metrics, PredictionResults(controlled_studies(results, every)).model_dump())


def _cross_validation(result: PredictionResult, headline: Headline) -> CrossValidation:
    estimate, low, high = (None if math.isnan(figure) else figure for figure in result[headline])
    return CrossValidation(
        measure=headline.name,
        estimate=estimate,
        low=low,
        high=high,
        cases=result.cases,
        exploratory=result.exploratory,
        warnings=tuple(result.warnings),
    )
