"""Train a segmenter for each fold, and a final one on every case that is not held out."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from surgest.cohort.splits import splits_from_table
from surgest.experiments.cache import trained_once, training_basis
from surgest.experiments.segmenter_data import predict_cases, train_segmenter_on, training_cases
from surgest.ops.jobs import run_jobs
from surgest.recognition.calibration import Calibration
from surgest.recognition.segmenter.model import SegmenterConfig
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths
from surgest.workspace.best_settings import for_final_model
from surgest.workspace.paths import Workspace, mark_folder


class _Job(NamedTuple):
    folder: Path
    train: tuple[str, ...]
    test: tuple[str, ...]


def run(workspace: Workspace) -> None:
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    if not splits:
        write_json(workspace.segmenter_training, {})
        mark_folder(workspace.segmenter)
        mark_folder(workspace.fold_segmenters)
        return
    everyone = tuple(sorted(case_id for split in splits for case_id in split.test))
    jobs = [_Job(workspace.segmenter, everyone, ())]
    jobs += [
        _Job(workspace.fold_segmenters / str(s.number), tuple(sorted(s.train + s.validation)), s.test) for s in splits
    ]
    data_hash = hash_paths(workspace.encodings("segmenter", annotated=True), workspace.labels, workspace.splits)
    basis, finetunes = training_basis(workspace, "segmenter", data_hash), workspace.params.finetunes("segmenter")

    def work(job: _Job) -> Any:
        return trained_once(workspace, (basis, job.test), job.folder, partial(_train, workspace, job))

    losses, judged = zip(*run_jobs(workspace, work, jobs, "Training segmenters", finetunes=finetunes), strict=True)

    gestures = pd.concat(judged[1:])
    for job in jobs:
        # A model's confidences are calibrated on the out-of-fold gestures of its own training cases.
        seen = gestures[gestures["case_id"].isin(job.train)]
        calibration = Calibration.fit(seen["confidence"].to_numpy(float), seen["right"].to_numpy(float))
        config = SegmenterConfig.read(job.folder / "config.json")
        config.model_copy(update={"calibration": calibration}).write(job.folder / "config.json")
    record = {
        "data_hash": data_hash,
        "final": losses[0],
        "folds": {split.number: fold for split, fold in zip(splits, losses[1:], strict=True)},
    }
    write_json(workspace.segmenter_training, record)


def _train(workspace: Workspace, job: _Job) -> tuple[dict[str, Any], pd.DataFrame | None]:
    params = (workspace if job.test else for_final_model(workspace, "segmenter")).params
    cases = training_cases(workspace, job.train)
    model, histories = train_segmenter_on(workspace, list(cases.values()), params.segmenter, params.seed)
    model.save(job.folder)
    losses = {f"network_{index}": asdict(history) for index, history in enumerate(histories, start=1)}
    predictions = predict_cases(model, training_cases(workspace, job.test))
    judged = [prediction.judged.assign(case_id=case_id) for case_id, prediction in predictions.items()]
    return losses, pd.concat(judged) if judged else None
