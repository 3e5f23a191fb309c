"""Give every video probabilities from a frame model that never saw its fold."""

from functools import partial

import pandas as pd

from surgest.cohort.splits import Split, splits_from_table
from surgest.experiments.frame_data import stored_encoding
from surgest.ops.jobs import run_predictions
from surgest.recognition.frame.model import FrameModel
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.predictions import store_probabilities


def run(workspace: Workspace) -> None:
    mark_folder(workspace.probabilities("frame_model"))
    if splits := {split.number: split for split in splits_from_table(pd.read_parquet(workspace.splits))}:
        jobs = [
            (splits.get(fold), own) for fold, own in pd.read_parquet(workspace.cases).query("has_video").groupby("fold")
        ]
        run_predictions(workspace, "frame_model", partial(_predict_fold, workspace), jobs, "Predicting folds")


def _predict_fold(workspace: Workspace, job: tuple[Split | None, pd.DataFrame]) -> None:
    split, cases = job
    # A fold with no model of its own had nothing to teach, so the final model never saw it.
    model = FrameModel.load(workspace.fold_models / str(split.number) if split else workspace.frame_model)
    if split:
        for case_id in split.validation:
            folder = workspace.validation_probabilities / str(split.number)
            store_probabilities(model.predict(stored_encoding(workspace, case_id)), folder, case_id)
    for case in cases.itertuples():
        probabilities = model.predict(stored_encoding(workspace, case.case_id, case.annotated))
        store_probabilities(probabilities, workspace.probabilities("frame_model"), case.case_id)
