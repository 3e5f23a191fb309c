"""Give every video probabilities from a frame model that never saw its fold."""

import pandas as pd

from surgest.cohort.splits import splits_from_table
from surgest.parallel import progress
from surgest.recognition.frame_model import FrameModel
from surgest.stages.common.frame_data import stored_encoding
from surgest.stages.common.prediction_files import store_probabilities
from surgest.workspace import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    mark_folder(workspace.probabilities("frame_model"))
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    if not splits:
        return
    models = {split.number: FrameModel.load(workspace.fold_models / str(split.number)) for split in splits}
    for split in splits:
        for case_id in split.validation:
            encoding = stored_encoding(workspace, case_id)
            folder = workspace.validation_probabilities / str(split.number)
            store_probabilities(models[split.number].predict(encoding), folder, case_id)

    # A fold with no model of its own had nothing to teach, so the final model never saw it.
    final = FrameModel.load(workspace.frame_model)
    cases = pd.read_parquet(workspace.cases).query("has_video")
    for case in progress(cases.itertuples(), "Predicting", len(cases)):
        probabilities = models.get(case.fold, final).predict(stored_encoding(workspace, case.case_id, case.annotated))
        store_probabilities(probabilities, workspace.probabilities("frame_model"), case.case_id)
