"""Log the training runs to MLflow and register their models.

A stage of its own, because DVC skips a training stage whose result it has cached, side effects and all.
"""

import logging
from importlib.metadata import version

from surgest.ops.dvc import raw_data_version
from surgest.ops.git import current_commit, has_uncommitted_changes
from surgest.ops.tracking import Run, register
from surgest.ops.tracking_store import connect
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
        params = workspace.params.model_dump(
            mode="json", include={"seed", "split", "recogniser", "outcomes", "covariates", "features", "outcome_model"}
        )
        outcome_run = Run("surgest-outcome", params, read_json(workspace.outcome_metrics))
        tags["data_hash"] = hash_paths(workspace.features, workspace.outcomes, workspace.cases)
        number = register(outcome_run, {"outcome": workspace.outcome_model}, tags, experiment_id, workspace.cards)
        logger.info("The outcome model is version %s of surgest-outcome.", number)
    if workspace.style_training.exists():
        training, sections = read_json(workspace.style_training), {"seed", "split", "skill", "style"}
        params, tags["data_hash"] = workspace.params.model_dump(mode="json", include=sections), training["data_hash"]
        style_run = Run("surgest-style", params, training["final"] | read_json(workspace.style_metrics))
        number = register(style_run, {"style": workspace.style_model}, tags, experiment_id, workspace.cards)
        logger.info("The style model is version %s of surgest-style.", number)
    _mark(workspace)


def _frame_run(workspace: Workspace) -> Run:
    sections = {"seed", "rate_hz", "split", "encode", "frame_model", "change_points"}
    params = workspace.params.model_dump(mode="json", include=sections)
    training, fitted = read_json(workspace.frame_training), read_json(workspace.fold_change_points)
    folds = [
        Run(f"fold-{fold}", params | {"fold": fold}, history | {"change_points": fitted[fold]})
        for fold, history in training["folds"].items()
    ]
    return Run(
        "surgest-frame", params, training["final"] | read_json(workspace.recognition_metrics)["frame_model"], folds
    )


def _segmenter_run(workspace: Workspace) -> Run:
    params = workspace.params.model_dump(mode="json", include={"seed", "rate_hz", "split", "segmenter"})
    training = read_json(workspace.segmenter_training)
    folds = [Run(f"fold-{fold}", params | {"fold": fold}, losses) for fold, losses in training["folds"].items()]
    figures = training["final"] | read_json(workspace.recognition_metrics)["segmenter"]
    return Run("surgest-segmenter", params, figures, folds)


def _mark(workspace: Workspace) -> None:
    """The stage's outputs, which make DVC run it again once the store is deleted or the workspace moved."""
    workspace.mlflow_database.touch()
    mark_folder(workspace.mlflow_artifacts)
    workspace.artifacts_link.unlink(missing_ok=True)
    workspace.artifacts_link.symlink_to(workspace.mlflow_artifacts.resolve())
