"""Score the out-of-fold probabilities and timelines. Held-out cases are in no figure."""

from typing import Any

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.bootstrap import interval
from surgest.cohort.splits import splits_from_table
from surgest.recognition.auc import mean_of_defined
from surgest.recognition.evaluation import MEASURES, Prediction, commonest_label_scores, roc_curves, summarise
from surgest.stages.common.probability_files import load_probabilities
from surgest.storage.files import write_json
from surgest.workspace import Workspace


def run(workspace: Workspace) -> None:
    workspace.case_scores.parent.mkdir(parents=True, exist_ok=True)
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    if not splits:
        pd.DataFrame().to_parquet(workspace.case_scores)
        pd.DataFrame().to_parquet(workspace.roc_curves)
        write_json(workspace.recognition_metrics, {})
        return
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    predicted = timelines_from_table(pd.read_parquet(workspace.timelines))
    predictions = {
        case_id: Prediction(truth[case_id], load_probabilities(workspace.probabilities, case_id), predicted[case_id])
        for case_id in sorted(case_id for split in splits for case_id in split.test)
    }
    cases = pd.read_parquet(workspace.cases).set_index("case_id").loc[list(predictions)]
    scores = pd.DataFrame([prediction.scores() for prediction in predictions.values()], index=cases.index)
    baseline = pd.DataFrame(
        row
        for split in splits
        for row in commonest_label_scores(
            [predictions[case_id] for case_id in split.test], [predictions[case_id] for case_id in split.train]
        )
    )

    def interval_of(measure: str) -> dict[str, float]:
        values, groups = scores[measure].to_numpy(), cases["cluster"].to_numpy(dtype=str)
        return interval(lambda rows: mean_of_defined(values[rows]), groups, workspace.params.seed)

    figures: dict[str, Any] = {
        **summarise(scores, list(predictions.values())),
        "interval": {measure: interval_of(measure) for measure in MEASURES},
        "commonest_label": baseline.mean().to_dict(),
        "simulated": bool(cases["simulated"].any()),
    }
    scores.to_parquet(workspace.case_scores)
    roc_curves(list(predictions.values())).to_parquet(workspace.roc_curves)
    write_json(workspace.recognition_metrics, {"frame_model": figures})
