"""Give every video a timeline from a segmenter that never saw its fold, and flag the unfamiliar ones."""

import logging

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.splits import splits_from_table
from surgest.parallel import progress
from surgest.recognition.segmenter.model import Segmenter
from surgest.stages.common.prediction_files import store_probabilities, store_timelines
from surgest.stages.common.segmenter_data import stored_encodings
from surgest.storage.files import write_json
from surgest.timeline import window_until
from surgest.workspace import Workspace, mark_folder

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    mark_folder(workspace.probabilities("segmenter"))
    timelines, unfamiliar = {}, []
    if splits := splits_from_table(pd.read_parquet(workspace.splits)):
        models = {split.number: Segmenter.load(workspace.fold_segmenters / str(split.number)) for split in splits}
        # A fold with no model of its own had nothing to teach, so the final model never saw it.
        final = Segmenter.load(workspace.segmenter)
        videos = pd.read_parquet(workspace.videos).merge(pd.read_parquet(workspace.cases, columns=["case_id", "fold"]))
        for video in progress(videos.itertuples(), "Segmenting", len(videos)):
            encodings = stored_encodings(workspace, video.case_id, video.annotated)
            window = window_until(parse_window(video.window), video.duration_s)
            probabilities, timelines[video.case_id] = models.get(video.fold, final).recognise(encodings, window)
            store_probabilities(probabilities, workspace.probabilities("segmenter"), video.case_id)
            if final.is_unfamiliar(encodings):
                unfamiliar.append(video.case_id)
    store_timelines(timelines, workspace.timelines("segmenter"))
    write_json(workspace.unfamiliar, unfamiliar)
    if unfamiliar:
        logger.warning("These videos are unlike the annotated ones: %s.", ", ".join(unfamiliar))
