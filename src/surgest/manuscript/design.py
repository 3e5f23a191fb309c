"""What was run, as the Methods must tell it."""

from typing import Any

import pandas as pd

from surgest.cohort.surgeons import by_surgeon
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


def design_facts(workspace: Workspace) -> dict[str, Any]:
    params, settings = workspace.params, workspace.params.outcome_model
    modelling = {"protocol", "inner_folds", "imputations", "models", "use_covariates", "feature_families"}
    return {
        "seed": params.seed,
        "rate_hz": params.rate_hz,
        "labels": {label: params.taxonomy.labels[label] for label in params.taxonomy.gestures},
        "label_count": len(params.taxonomy.gestures),
        "split_by": params.split.by,
        "recogniser": _recogniser(workspace) if params.recogniser in read_json(workspace.recognition_metrics) else None,
        "supplied_timelines": study_timelines(workspace).supplied,
        "first_s": params.features.first_s,
        "covariates": list(params.covariates),
        "outcome_model": {name: getattr(settings, name) for name in sorted(modelling)}
        | {
            "epsilon": settings.private.epsilon,
            "recalibrates": bool(settings.start_from),
            "searched": bool(best_settings(workspace, "outcome_model").changes),
        },
        "limits": {
            "min_cell": MIN_CELL,
            "max_deviations": MAX_DEVIATIONS,
            "resamples": DRAWS,
            "effect_imputations": IMPUTATIONS,
            "scan_imputations": SCAN_IMPUTATIONS,
            "min_correlation": MIN_CORRELATION,
            "alpha": ALPHA,
            "max_q": MAX_Q,
        },
        "answers": params.cards.tripod,
    }


def cohort_facts(cases: pd.DataFrame) -> dict[str, Any]:
    named = by_surgeon(cases)
    return {
        "cases": len(cases),
        "sites": cases["site"].nunique(),
        "surgeons": named["surgeon"].nunique(),
        "without_surgeon": int((cases["surgeon"] == "").sum()),
        "sites_of_one_surgeon": int((named.groupby("site")["surgeon"].nunique() == 1).sum()),
        "surgeons_in_several_folds": int((named.query("not holdout").groupby("surgeon")["fold"].nunique() > 1).sum()),
        "annotated_from_scratch": int((cases["origin"] == "person").sum()),
        **{name: int(cases[name].sum()) for name in ("holdout", "has_video", "model_labelled")},
    }


def _recogniser(workspace: Workspace) -> dict[str, Any]:
    name = workspace.params.recogniser
    method: Any = workspace.params.method(name)
    return {
        "name": name,
        "profile": getattr(method.settings, "profile", None),
        "inputs": [each.title for each in method.encoders],
        "stabilised": any(getattr(each, "stabilise", False) for each in method.inputs),
        "folds": len(read_json(workspace.training_record(name))["folds"]),
        "started_from_another": bool(method.start_from),
        "self_training": getattr(method.settings, "self_training", False),
        "distilled": bool(getattr(method.settings, "distillation", None)),
    }
