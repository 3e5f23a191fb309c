"""One run of the paper's protocol, from training to scores."""

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import paper_split
from surgest.encoders.encoding import Encoding
from surgest.recognition.change_point_fit import fit_change_points
from surgest.recognition.change_points import predict_timeline
from surgest.recognition.evaluation import MEASURES, Prediction, summarise
from surgest.stages.common.training_data import train_on
from surgest.timeline import WHOLE_RECORDING
from surgest.workspace import Workspace, table_for


def score_random_split(workspace: Workspace, cases: pd.DataFrame, seed: int) -> dict[str, float]:
    split = paper_split(cases, seed)
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    model, _ = train_on(workspace, split.train, split.validation, seed)
    probabilities = {
        case_id: model.predict(Encoding.read(table_for(workspace.annotated_encodings, case_id)))
        for case_id in (*split.validation, *split.test)
    }
    validation = [(probabilities[case_id], truth[case_id]) for case_id in split.validation]
    cutter = fit_change_points(validation, workspace.params.change_points)
    predictions = [
        Prediction(
            truth[case_id], probabilities[case_id], predict_timeline(probabilities[case_id], cutter, WHOLE_RECORDING)
        )
        for case_id in split.test
    ]
    figures = summarise(pd.DataFrame([prediction.scores() for prediction in predictions]), predictions)
    return {measure: figures[measure] for measure in (*MEASURES, "frame_auc", "gesture_count_ratio")}
