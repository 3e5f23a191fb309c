"""Train the segmenter's causal twin for `surgest watch`, and score what it would have said live, out of fold."""

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import splits_from_table
from surgest.core.bootstrap import means_with_intervals
from surgest.recognition.segmenter.settings import live_settings
from surgest.storage.files import write_json
from surgest.workspace.labels import training_table
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.predictions import store_timelines


def run(workspace: Workspace) -> None:
    params, splits = workspace.params, splits_from_table(pd.read_parquet(workspace.splits))
    mark_folder(workspace.live_model)
    if not params.live.train or not splits or not live_settings(params.segmenter, params.live):
        store_timelines({}, workspace.live_timelines)
        write_json(workspace.live_metrics, {})
        return
    # Late, since a workspace with no live model need not wait for PyTorch.
    from surgest.experiments.live_training import train_live_models
    from surgest.recognition.evaluation import MEASURES, Prediction

    said, cases = train_live_models(workspace, splits), training_table(workspace).query("not model_labelled")
    store_timelines(
        {case_id: timelines["settled"] for case_id, (_, timelines) in said.items()}, workspace.live_timelines
    )
    truth, figures = timelines_from_table(pd.read_parquet(workspace.annotations)), {}
    for kind in ("at_once", "settled"):
        scores = pd.DataFrame(
            Prediction(truth[each], said[each][0], said[each][1][kind]).scores() for each in cases.index
        )
        figures[kind] = means_with_intervals(scores[list(MEASURES)], cases["cluster"].to_numpy(str), params.seed)
    write_json(workspace.live_metrics, {**figures, "cases": len(cases), "simulated": bool(cases["simulated"].any())})
