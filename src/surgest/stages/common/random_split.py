"""One run of a paper's protocol, from training to scores. Test surgeons also train, which flatters a model."""

from collections.abc import Sequence

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import paper_split
from surgest.recognition.change_point_fit import fit_change_points
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.evaluation import MEASURES, Prediction, summarise
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.stages.common.frame_data import stored_encoding, train_on
from surgest.stages.common.label_files import teaching_table
from surgest.stages.common.segmenter_data import EncodingsOf, predict_cases, teaching_cases, train_segmenter_on
from surgest.timeline import WHOLE_RECORDING
from surgest.workspace import Workspace


def score_frame_model(workspace: Workspace, seed: int) -> dict[str, float]:
    """On 80/10/10."""
    split = paper_split(teaching_table(workspace).reset_index(), seed)
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    model, _ = train_on(workspace, split.train, split.validation, seed)
    found = {
        case_id: model.predict(stored_encoding(workspace, case_id)) for case_id in (*split.validation, *split.test)
    }
    validation = [(found[case_id], truth[case_id]) for case_id in split.validation]
    cutter = fit_change_points(validation, workspace.params.change_points)
    return _figures(
        [
            Prediction(truth[case_id], found[case_id], predict_timeline(found[case_id], cutter, WHOLE_RECORDING))
            for case_id in split.test
        ]
    )


def score_segmenter(
    workspace: Workspace, settings: SegmenterSettings, seed: int, encodings_of: EncodingsOf | None = None
) -> dict[str, float]:
    """On 80/20."""
    split = paper_split(teaching_table(workspace).reset_index(), seed)
    train, test = (teaching_cases(workspace, ids, encodings_of) for ids in (split.train, split.validation + split.test))
    model, _ = train_segmenter_on(workspace, list(train.values()), settings, seed)
    return _figures(list(predict_cases(model, test).values()))


def _figures(predictions: Sequence[Prediction]) -> dict[str, float]:
    figures = summarise(pd.DataFrame([prediction.scores() for prediction in predictions]), predictions)
    return {measure: figures[measure] for measure in (*MEASURES, "precision", "recall", "gesture_count_ratio")}
