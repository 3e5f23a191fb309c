"""Cross-validate each outcome from predicted and from annotated timelines, never mixed, and fit the final model."""

import logging
import math
from typing import Any, get_args

import pandas as pd

from surgest.outcomes.boosting import fit_predictor
from surgest.outcomes.cross_validation import MAIN_MEASURE, cross_validate, measure, obstacle
from surgest.outcomes.model import OutcomeConfig, OutcomeModel, Source, TrainedOutcome
from surgest.storage.files import read_json, write_json
from surgest.workspace import Workspace, mark_folder, table_for

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    params, settings = workspace.params, workspace.params.outcome_model
    cases = pd.read_parquet(workspace.cases).set_index("case_id").query("not holdout")
    values = pd.read_parquet(workspace.outcomes)
    sources = sorted(get_args(Source), key=lambda source: source != settings.timelines)
    features = {source: pd.read_parquet(table_for(workspace.features, source)) for source in sources}
    if not settings.keep_unfamiliar:
        features["predicted"] = features["predicted"].drop(index=read_json(workspace.unfamiliar))

    metrics: dict[str, dict[str, Any]] = {name: {} for name in params.outcomes}
    predictions, trained, predictors = [], {}, {}
    for name, outcome in params.outcomes.items():
        known = cases[["fold", "cluster", "simulated"]].assign(value=values[name]).dropna()
        for source, table in features.items():
            study = known[known.index.isin(table.index)]
            if reason := obstacle(study, settings):
                metrics[name][source] = {"skipped": reason}
                continue
            rows = cross_validate(table, study, outcome, settings, params.seed)
            predictions.append(rows.reset_index().assign(outcome=name, timelines=source))
            figures = measure(rows, outcome, params.seed)
            figures["simulated"] = bool(study["simulated"].any())
            metrics[name][source] = figures
            if name not in trained:
                known_values, spans_s = study["value"].to_numpy(), table["span_s"][study.index]
                predictors[name] = fit_predictor(table.loc[study.index], known_values, outcome, settings, params.seed)
                estimates = {"estimate": figures[MAIN_MEASURE[outcome.kind]], **figures["interval"]}
                trained[name] = TrainedOutcome(
                    outcome=outcome,
                    timelines=source,
                    features=predictors[name].features,
                    cases=len(study),
                    cohort_mean=known_values.mean(),
                    span_range_s=(spans_s.min(), spans_s.max()),
                    measure=MAIN_MEASURE[outcome.kind],
                    **{key: None if math.isnan(value) else value for key, value in estimates.items()},
                )
        if name not in trained:
            logger.warning("No model of %s is trained: %s.", name, metrics[name][sources[0]]["skipped"])

    mark_folder(workspace.outcome_model)
    if trained:
        from_recogniser = any(each.timelines == "predicted" for each in trained.values())
        config = OutcomeConfig(
            taxonomy=params.taxonomy,
            settings=settings,
            recogniser_hash=workspace.recogniser_hash() if from_recogniser else None,
            simulated=bool(cases["simulated"].any()),
            outcomes=trained,
        )
        OutcomeModel(config, predictors).save(workspace.outcome_model)
    (pd.concat(predictions, ignore_index=True) if predictions else pd.DataFrame()).to_parquet(
        workspace.outcome_predictions
    )
    write_json(workspace.outcome_metrics, metrics)
