"""Train a frame model for each fold, and a final one on every case that is not held out."""

import logging
import statistics
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from surgest.cohort.splits import Split, splits_from_table
from surgest.parallel import fan_out
from surgest.stages.common.frame_data import train_on
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.training.device import training_workers
from surgest.workspace import Workspace, mark_folder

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
    folds = fan_out(partial(_train_fold, workspace), splits, "Training folds", training_workers())
    # The final model has no case to spare, so it stops where the folds did.
    epochs = statistics.median_high(fold["kept_epoch"] for fold in folds)
    everyone = sorted(case_id for split in splits for case_id in split.test)
    model, history = train_on(workspace, everyone, epochs, workspace.params.seed)
    model.save(workspace.frame_model)
    record = {
        "data_hash": hash_paths(workspace.encodings("frame_model", annotated=True), workspace.labels, workspace.splits),
        "final": asdict(history),
        "folds": {split.number: fold for split, fold in zip(splits, folds, strict=True)},
    }
    write_json(workspace.frame_training, record)


def _train_fold(workspace: Workspace, split: Split) -> dict[str, Any]:
    model, history = train_on(workspace, split.train, split.validation, workspace.params.seed)
    model.save(workspace.fold_models / str(split.number))
    return asdict(history)
