"""Fit the penalty and weights on each fold's validation cases, and cut every video into gestures."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.annotations.window import parse_window
from surgest.cohort.splits import splits_from_table
from surgest.core.parallel import progress
from surgest.core.timeline import window_until
from surgest.recognition.change_point_fit import fit_change_points
from surgest.recognition.change_point_model import ChangePointModel
from surgest.recognition.change_points import predict_timeline
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.predictions import load_probabilities, store_timelines


def run(workspace: Workspace) -> None:
    mark_folder(workspace.change_points)
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    out_of_fold = workspace.probabilities("frame_model")

    def fit(folder: Path, case_ids: Iterable[str]) -> ChangePointModel:
        cases = [(load_probabilities(folder, case_id), truth[case_id]) for case_id in case_ids]
        return fit_change_points(cases, workspace.params.change_points)

    by_fold = {
        split.number: fit(workspace.validation_probabilities / str(split.number), split.validation)
        for split in progress(splits, "Fitting change points")
    }
    timelines = {}
    if splits:
        # Out-of-fold probabilities are what the final model will give on surgeons that it has not seen.
        final = fit(out_of_fold, sorted(case_id for split in splits for case_id in split.test))
        final.write(workspace.change_points / "config.json")
        videos = pd.read_parquet(workspace.videos).merge(pd.read_parquet(workspace.cases, columns=["case_id", "fold"]))
        for video in progress(videos.itertuples(), "Cutting timelines", len(videos)):
            timelines[video.case_id] = predict_timeline(
                load_probabilities(out_of_fold, video.case_id),
                by_fold.get(video.fold, final),
                window_until(parse_window(video.window), video.duration_s),
            )
    write_json(workspace.fold_change_points, {fold: model.model_dump() for fold, model in by_fold.items()})
    store_timelines(timelines, workspace.timelines("frame_model"))
