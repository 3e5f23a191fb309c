"""Train a frame model for each fold, and a final one on every case that is not held out."""

import logging
import statistics
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from surgest.cohort.splits import Split, splits_from_table
from surgest.experiments.cache import trained_once, training_basis
from surgest.experiments.frame_data import train_on
from surgest.ops.jobs import run_jobs
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.best_settings import best_settings, for_final_model
from surgest.workspace.paths import Workspace, mark_folder

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    if not splits:
        logger.warning(
            "No recogniser is trained: that needs annotated videos in at least two folds. "
            "If several surgeons have them, delete %s to deal the folds anew.",
            workspace.folds,
        )
        write_json(workspace.frame_training, {})
        mark_folder(workspace.frame_model)
        mark_folder(workspace.fold_models)
        return
    data_hash = hash_paths(workspace.encodings("frame_model", annotated=True), workspace.labels, workspace.splits)
    basis, finetunes = training_basis(workspace, "frame_model", data_hash), workspace.params.finetunes("frame_model")
    folds = run_jobs(workspace, partial(_train_fold, workspace, basis), splits, "Training folds", finetunes=finetunes)
    # The final model has no case to spare, so it stops where the folds did.
    searched = best_settings(workspace, "frame_model").epochs
    epochs = searched or statistics.median_high(fold["kept_epoch"] for fold in folds)
    everyone = sorted(case_id for split in splits for case_id in split.test)
    work = partial(_train_final, for_final_model(workspace, "frame_model"), everyone)
    (final,) = run_jobs(workspace, work, [epochs], "Training the final model", finetunes=finetunes)
    record = {
        "data_hash": data_hash,
        "final": final,
        "folds": {split.number: fold for split, fold in zip(splits, folds, strict=True)},
    }
    write_json(workspace.frame_training, record)


def _train_final(workspace: Workspace, case_ids: list[str], epochs: int) -> dict[str, Any]:
    model, history = train_on(workspace, case_ids, epochs, workspace.params.seed)
    model.save(workspace.frame_model)
    return asdict(history)


def _train_fold(workspace: Workspace, basis: str, split: Split) -> dict[str, Any]:
    folder = workspace.fold_models / str(split.number)

    def train() -> dict[str, Any]:
        model, history = train_on(workspace, split.train, split.validation, workspace.params.seed)
        model.save(folder)
        return asdict(history)

    return trained_once(workspace, (basis, split.number), folder, train)
