"""Training a recogniser on one split, and trying it on the split's test cases. No model is stored."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import Split, paper_split
from surgest.core.timeline import WHOLE_RECORDING
from surgest.experiments.cache import remembered
from surgest.experiments.frame_data import EncodedOf, stored_encoding, train_on
from surgest.experiments.segmenter_data import EncodingsOf, predict_cases, train_segmenter_on, training_cases
from surgest.ops.code_hash import code_hash
from surgest.ops.jobs import run_jobs
from surgest.recognition.change_point_fit import fit_change_points
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.evaluation import MEASURES, Prediction, summarise
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.storage.hashing import hash_paths
from surgest.workspace.labels import training_table
from surgest.workspace.params import Recogniser
from surgest.workspace.paths import Workspace


def trial_basis(workspace: Workspace, name: Recogniser) -> list[object]:
    """JSON that changes with all that a trial depends on, but for its split, its seed and the recogniser's settings."""
    return [
        hash_paths(workspace.labels, workspace.annotations, workspace.encodings(name, annotated=True)),
        code_hash(__name__),
        workspace.params.model_dump(mode="json", include={"rate_hz", "taxonomy", "change_points"}),
    ]


def scores_on_splits(
    workspace: Workspace, name: Recogniser, splits: Sequence[Split], seeds: Sequence[int], description: str
) -> list[pd.DataFrame]:
    """Each split's test cases' scores. They are kept, so that an audit resumes."""
    basis = [trial_basis(workspace, name), name, getattr(workspace.params, name).model_dump()]
    jobs = list(dict.fromkeys(zip(splits, seeds, strict=True)))
    work, finetunes = partial(_kept_scores, workspace, basis, name), workspace.params.finetunes(name)
    found = dict(zip(jobs, run_jobs(workspace, work, jobs, description, finetunes=finetunes), strict=True))
    return [pd.DataFrame(found[job], dtype=float).T for job in zip(splits, seeds, strict=True)]


def _kept_scores(workspace: Workspace, basis: object, name: Recogniser, job: tuple[Split, int]) -> dict[str, Any]:
    split, seed = job

    def scores() -> dict[str, Any]:
        trial = partial(try_segmenter, settings=workspace.params.segmenter) if name == "segmenter" else try_frame_model
        return {case_id: each.scores() for case_id, each in trial(workspace, split, seed).items()}

    return remembered(workspace, "trials", (basis, vars(split), seed), scores)


def try_frame_model(
    workspace: Workspace, split: Split, seed: int, encoded_of: EncodedOf | None = None
) -> dict[str, Prediction]:
    read = encoded_of or partial(stored_encoding, workspace)
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    model, _ = train_on(workspace, split.train, split.validation, seed, read)
    found = {case_id: model.predict(read(case_id)) for case_id in (*split.validation, *split.test)}
    validation = [(found[case_id], truth[case_id]) for case_id in split.validation]
    cutter = fit_change_points(validation, workspace.params.change_points)
    return {
        case_id: Prediction(truth[case_id], found[case_id], predict_timeline(found[case_id], cutter, WHOLE_RECORDING))
        for case_id in split.test
    }


def try_segmenter(
    workspace: Workspace, split: Split, seed: int, settings: SegmenterSettings, encodings_of: EncodingsOf | None = None
) -> dict[str, Prediction]:
    """It needs no validation cases, so they train too."""
    train = training_cases(workspace, sorted({*split.train, *split.validation}), encodings_of)
    model, _ = train_segmenter_on(workspace, list(train.values()), settings, seed)
    return predict_cases(model, training_cases(workspace, split.test, encodings_of))


def score_frame_model(workspace: Workspace, seed: int) -> dict[str, float]:
    """On its paper's 80/10/10, in which test surgeons also train."""
    return _figures(try_frame_model(workspace, paper_split(training_table(workspace).reset_index(), seed), seed))


def score_segmenter(
    workspace: Workspace, settings: SegmenterSettings, seed: int, encodings_of: EncodingsOf | None = None
) -> dict[str, float]:
    """On its paper's 80/20."""
    split = paper_split(training_table(workspace).reset_index(), seed)
    split = Split(seed, split.train, (), split.validation + split.test)
    return _figures(try_segmenter(workspace, split, seed, settings, encodings_of))


def _figures(by_case: Mapping[str, Prediction]) -> dict[str, float]:
    predictions = list(by_case.values())
    figures = summarise(pd.DataFrame([prediction.scores() for prediction in predictions]), predictions)
    return {measure: figures[measure] for measure in (*MEASURES, "precision", "recall", "gesture_count_ratio")}
