"""Give every video a timeline from a segmenter that never saw its fold, and flag the unfamiliar ones."""

import logging
from functools import partial
from pathlib import Path

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.splits import splits_from_table
from surgest.core.timeline import Timeline, window_until
from surgest.experiments.segmenter_data import stored_encodings
from surgest.ops.jobs import run_predictions
from surgest.recognition.segmenter.model import Segmenter
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.predictions import store_probabilities, store_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    mark_folder(workspace.probabilities("segmenter"))
    found = {}
    if folds := {split.number for split in splits_from_table(pd.read_parquet(workspace.splits))}:
        videos = pd.read_parquet(workspace.videos).merge(pd.read_parquet(workspace.cases, columns=["case_id", "fold"]))
        # A fold with no model of its own had nothing to teach, so the final model never saw it.
        jobs = [
            (workspace.fold_segmenters / str(fold) if fold in folds else workspace.segmenter, own)
            for fold, own in videos.groupby("fold")
        ]
        by_fold = run_predictions(workspace, "segmenter", partial(_decode_fold, workspace), jobs, "Segmenting folds")
        found = dict(sorted(each for fold in by_fold for each in fold.items()))
    store_timelines({case_id: timeline for case_id, (timeline, _) in found.items()}, workspace.timelines("segmenter"))
    unfamiliar = [case_id for case_id, (_, is_out_of_distribution) in found.items() if is_out_of_distribution]
    write_json(workspace.unfamiliar, unfamiliar)
    if unfamiliar:
        logger.warning("These videos are unlike the annotated ones: %s.", ", ".join(unfamiliar))


def _decode_fold(workspace: Workspace, job: tuple[Path, pd.DataFrame]) -> dict[str, tuple[Timeline, bool]]:
    model, final, found = Segmenter.load(job[0]), Segmenter.load(workspace.segmenter), {}
    for video in job[1].itertuples():
        encodings = stored_encodings(workspace, video.case_id, video.annotated)
        probabilities, timeline = model.recognise(encodings, window_until(parse_window(video.window), video.duration_s))
        store_probabilities(probabilities, workspace.probabilities("segmenter"), video.case_id)
        found[video.case_id] = timeline, final.is_out_of_distribution(encodings)
    return found
