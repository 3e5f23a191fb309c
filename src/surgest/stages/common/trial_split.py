"""Training a recogniser on one split, and trying it on the split's test cases. Nothing is stored."""

from collections.abc import Mapping

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import Split, paper_split
from surgest.recognition.change_point_fit import fit_change_points
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.evaluation import MEASURES, Prediction, summarise
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.stages.common.frame_data import stored_encoding, train_on
from surgest.stages.common.label_files import teaching_table
from surgest.stages.common.segmenter_data import EncodingsOf, predict_cases, teaching_cases, train_segmenter_on
from surgest.timeline import WHOLE_RECORDING
from surgest.workspace import Workspace


def try_frame_model(workspace: Workspace, split: Split, seed: int) -> dict[str, Prediction]:
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    model, _ = train_on(workspace, split.train, split.validation, seed)
    found = {
        case_id: model.predict(stored_encoding(workspace, case_id)) for case_id in (*split.validation, *split.test)
    }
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
    train = teaching_cases(workspace, sorted({*split.train, *split.validation}), encodings_of)
    model, _ = train_segmenter_on(workspace, list(train.values()), settings, seed)
    return predict_cases(model, teaching_cases(workspace, split.test, encodings_of))


def score_frame_model(workspace: Workspace, seed: int) -> dict[str, float]:
    """On its paper's 80/10/10, in which test surgeons also train."""
    return _figures(try_frame_model(workspace, paper_split(teaching_table(workspace).reset_index(), seed), seed))


def score_segmenter(
    workspace: Workspace, settings: SegmenterSettings, seed: int, encodings_of: EncodingsOf | None = None
) -> dict[str, float]:
    """On its paper's 80/20."""
    split = paper_split(teaching_table(workspace).reset_index(), seed)
    split = Split(seed, split.train, (), split.validation + split.test)
    return _figures(try_segmenter(workspace, split, seed, settings, encodings_of))


def _figures(by_case: Mapping[str, Prediction]) -> dict[str, float]:
    predictions = list(by_case.values())
    figures = summarise(pd.DataFrame([prediction.scores() for prediction in predictions]), predictions)
    return {measure: figures[measure] for measure in (*MEASURES, "precision", "recall", "gesture_count_ratio")}
