"""Predicting every video with a recogniser that never saw its fold."""

from functools import partial
from typing import NamedTuple

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.splits import Split
from surgest.core.timeline import Timeline, window_until
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.ops.ray.jobs import run_jobs
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.registry import judge_of
from surgest.runtime.parallel import fan_out
from surgest.storage.schema import Stored


class Predicted(NamedTuple):
    probabilities: Probabilities
    timeline: Timeline
    out_of_distribution: bool


class OutOfFold(NamedTuple):
    videos: dict[str, Predicted]
    # If the method fits them: each fold's, and the final model's.
    fold_decoders: dict[int, Stored]
    decoder: Stored | None


def predict_out_of_fold(kind: RecogniserKind) -> OutOfFold:
    workspace, description = kind.workspace, f"Predicting with {kind.name}"
    videos = kind.recordings.reset_index().merge(pd.read_parquet(workspace.cases, columns=["case_id", "fold"]))
    work = partial(_predict_fold, kind, videos)
    # Only a backbone makes predicting take longer than a process does to start.
    if kind.finetunes:
        by_fold = run_jobs(workspace, work, kind.splits, description)
    else:
        by_fold = fan_out(work, kind.splits, description, "this thread")
    found = {case_id: each for own, _ in by_fold for case_id, each in own.items()}
    decoders = {split.number: each for split, (_, each) in zip(kind.splits, by_fold, strict=True) if each}

    # Out-of-fold probabilities are what the final model will give on surgeons that it has not seen.
    tested = kind.table.index
    decoder = kind.method.fit_decoder((found[each].probabilities, kind.truth[each]) for each in tested)
    # A fold with no model of its own had no case to train on, so the final model never saw it.
    if len(rest := videos[~videos["case_id"].isin(found)]):
        final = kind.method.load(kind.folders[0]).with_decoder(decoder)
        found |= _predict(kind, final, final, rest)
    return OutOfFold(dict(sorted(found.items())), decoders, decoder)


def _predict_fold(
    kind: RecogniserKind, videos: pd.DataFrame, split: Split
) -> tuple[dict[str, Predicted], Stored | None]:
    model = kind.method.load(kind.workspace.fold_models(kind.name) / str(split.number))
    final = kind.method.load(kind.folders[0]) if judge_of(kind.name) == kind.name else None
    decoder = kind.fit_decoder(model, split)
    return _predict(kind, model.with_decoder(decoder), final, videos[videos["fold"] == split.number]), decoder


def _predict(
    kind: RecogniserKind, model: Recogniser, judge: Recogniser | None, videos: pd.DataFrame
) -> dict[str, Predicted]:
    found = {}
    for video in videos.itertuples():
        encodings = kind.encodings(video.case_id, video.annotated)
        probabilities, timeline = model.recognise(encodings, window_until(parse_window(video.window), video.duration_s))
        flagged = judge is not None and judge.is_out_of_distribution(encodings)
        found[video.case_id] = Predicted(probabilities, timeline, flagged)
    return found
