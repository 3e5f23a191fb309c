"""Log the training runs to MLflow and register their models.

A stage of its own, because DVC skips a training stage whose result it has cached, side effects and all.
"""

import logging
from importlib.metadata import version
from typing import Any

from surgest.ops.dvc import raw_data_version
from surgest.ops.git import current_commit, has_uncommitted_changes
from surgest.ops.tracking import Run, log_once, register
from surgest.ops.tracking_store import connect
from surgest.search.record import Search
from surgest.search.settings import MODELS, Model
from surgest.stages.common.best_settings import best_settings
from surgest.storage.files import read_json
from surgest.storage.hashing import hash_paths
from surgest.workspace import Workspace, mark_folder

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    experiment_id = connect(workspace)
    commit = current_commit(workspace.root) or "none"
    tags = {
        "git_commit": commit,
        "mlflow.source.git.commit": commit,
        "git_uncommitted_changes": str(has_uncommitted_changes(workspace.root)).lower(),
        "raw_data_version": raw_data_version(workspace) or "none",
        "surgest_version": version("surgest"),
    }
    if training := read_json(workspace.frame_training):
        folders = {"frame": workspace.frame_model, "change_points": workspace.change_points}
        number = register(
            _frame_run(workspace), folders, tags | {"data_hash": training["data_hash"]}, experiment_id, workspace.cards
        )
        logger.info("The frame model is version %s of surgest-frame.", number)
    if training := read_json(workspace.segmenter_training):
        folders, tags["data_hash"] = {"segmenter": workspace.segmenter}, training["data_hash"]
        number = register(_segmenter_run(workspace), folders, tags, experiment_id, workspace.cards)
        logger.info("The segmenter is version %s of surgest-segmenter.", number)
    if (workspace.outcome_model / "config.json").exists():
        sections = {"seed", "split", "recogniser", "outcomes", "covariates", "features", "outcome_model"}
        params = _final_params(workspace, "outcome_model", sections)
        outcome_run = Run("surgest-outcome", params, read_json(workspace.outcome_metrics))
        tags["data_hash"] = hash_paths(workspace.features, workspace.outcomes, workspace.cases)
        number = register(outcome_run, {"outcome": workspace.outcome_model}, tags, experiment_id, workspace.cards)
        logger.info("The outcome model is version %s of surgest-outcome.", number)
    if workspace.style_training.exists():
        training, sections = read_json(workspace.style_training), {"seed", "split", "skill", "style"}
        params, tags["data_hash"] = _final_params(workspace, "style", sections), training["data_hash"]
        style_run = Run("surgest-style", params, training["final"] | read_json(workspace.style_metrics))
        number = register(style_run, {"style": workspace.style_model}, tags, experiment_id, workspace.cards)
        logger.info("The style model is version %s of surgest-style.", number)
    for model in MODELS:
        if (search := Search.read(workspace.search(model))).trials:
            log_once(
                _search_run(model, search),
                search.basis,
                {name: tags[name] for name in tags.keys() - {"data_hash"}},
                experiment_id,
            )
    _mark(workspace)


def _final_params(workspace: Workspace, model: Model, sections: set[str]) -> dict[str, Any]:
    """`searched` is where the registered model departs from the params, which the cross-validated figures are of."""
    params = workspace.params.model_dump(mode="json", include=sections)
    return params | {"searched": best_settings(workspace, model).changes}


def _search_run(model: Model, search: Search) -> Run:
    trials = [
        Run(f"trial-{number}", trial.changes, {"score": [each["score"] for each in trial.figures]})
        for number, trial in enumerate(search.trials, start=1)
    ]
    best = search.best or search.trials[0]
    params = {"measure": search.measure, "folds": search.folds, "best": best.changes}
    return Run(f"search-{model}", params, {"best_score": best.figures[-1]["score"]}, trials)


def _frame_run(workspace: Workspace) -> Run:
    sections = {"seed", "rate_hz", "split", "encode", "frame_model", "change_points"}
    params = workspace.params.model_dump(mode="json", include=sections)
    training, fitted = read_json(workspace.frame_training), read_json(workspace.fold_change_points)
    folds = [
        Run(f"fold-{fold}", params | {"fold": fold}, history | {"change_points": fitted[fold]})
        for fold, history in training["folds"].items()
    ]
    figures = training["final"] | read_json(workspace.recognition_metrics)["frame_model"]
    return Run("surgest-frame", _final_params(workspace, "frame_model", sections), figures, folds)


def _segmenter_run(workspace: Workspace) -> Run:
    sections = {"seed", "rate_hz", "split", "segmenter"}
    params = workspace.params.model_dump(mode="json", include=sections)
    training = read_json(workspace.segmenter_training)
    folds = [Run(f"fold-{fold}", params | {"fold": fold}, losses) for fold, losses in training["folds"].items()]
    figures = training["final"] | read_json(workspace.recognition_metrics)["segmenter"]
    return Run("surgest-segmenter", _final_params(workspace, "segmenter", sections), figures, folds)


def _mark(workspace: Workspace) -> None:
    """The stage's outputs, which make DVC run it again once the store is deleted or the workspace moved."""
    workspace.mlflow_database.touch()
    mark_folder(workspace.mlflow_artifacts)
    workspace.artifacts_link.unlink(missing_ok=True)
    workspace.artifacts_link.symlink_to(workspace.mlflow_artifacts.resolve())
