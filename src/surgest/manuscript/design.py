"""What was run, as the Methods must tell it."""

from typing import Any

from surgest.analyses.study_facts import Design, Limits, ModellingFacts, RecogniserFacts
from surgest.outcomes.dataset.imputation import SCAN_IMPUTATIONS
from surgest.outcomes.dataset.screening import MIN_CORRELATION
from surgest.outcomes.effects.associations import MAX_Q
from surgest.outcomes.effects.primary_effects import ALPHA, IMPUTATIONS
from surgest.outcomes.learners.predictor import MAX_DEVIATIONS
from surgest.stats.bootstrap import DRAWS
from surgest.storage.files import read_json
from surgest.validation.figures import MIN_CELL
from surgest.workspace.best_settings import best_settings
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_timelines import study_timelines


def design_facts(workspace: Workspace) -> Design:
    params, settings = workspace.params, workspace.params.outcome_model
    return Design(
        seed=params.seed,
        rate_hz=params.rate_hz,
        labels={label: params.taxonomy.labels[label] for label in params.taxonomy.gestures},
        label_count=len(params.taxonomy.gestures),
        split_by=params.split.by,
        recogniser=_recogniser(workspace) if params.recogniser in read_json(workspace.recognition_metrics) else None,
        supplied_timelines=study_timelines(workspace).supplied,
        first_s=params.features.first_s,
        covariates=list(params.covariates),
        outcome_model=ModellingFacts(
            feature_families=list(settings.feature_families),
            imputations=settings.imputations,
            inner_folds=settings.inner_folds,
            models=list(settings.models),
            protocol=settings.protocol,
            use_covariates=settings.use_covariates,
            epsilon=settings.private.epsilon,
            recalibrates=bool(settings.start_from),
            searched=bool(best_settings(workspace, "outcome_model").changes),
        ),
        limits=Limits(
            min_cell=MIN_CELL,
            max_deviations=MAX_DEVIATIONS,
            resamples=DRAWS,
            effect_imputations=IMPUTATIONS,
            scan_imputations=SCAN_IMPUTATIONS,
            min_correlation=MIN_CORRELATION,
            alpha=ALPHA,
            max_q=MAX_Q,
        ),
        answers=params.cards.tripod,
    )


def _recogniser(workspace: Workspace) -> RecogniserFacts:
    name = workspace.params.recogniser
    method: Any = workspace.params.method(name)
    return RecogniserFacts(
        name=name,
        profile=getattr(method.settings, "profile", None),
        inputs=[encoder.title for encoder in method.encoders],
        stabilised=any(getattr(encoder, "stabilise", False) for encoder in method.inputs),
        folds=len(read_json(workspace.training_record(name))["folds"]),
        started_from_another=bool(method.start_from),
        self_training=getattr(method.settings, "self_training", False),
        distilled=bool(getattr(method.settings, "distillation", None)),
    )
