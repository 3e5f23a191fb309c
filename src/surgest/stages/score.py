"""Score each recogniser's out-of-fold probabilities and timelines. Held-out cases are in no figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.splits import Split, splits_from_table
from surgest.core.bootstrap import means_with_intervals
from surgest.core.timeline import Timeline
from surgest.recognition.evaluation import (
    MEASURES,
    ROC_POINTS,
    Prediction,
    commonest_label_scores,
    roc_curves,
    summarise,
)
from surgest.recognition.registry import RECOGNISERS
from surgest.storage.files import write_json
from surgest.storage.sheets import to_csv
from surgest.workspace.params import Params
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.predictions import load_probabilities, load_timelines


def run(workspace: Workspace) -> None:
    mark_folder(workspace.scores)
    splits = splits_from_table(pd.read_parquet(workspace.splits))
    truth = timelines_from_table(pd.read_parquet(workspace.annotations))
    figures = {
        recogniser: _score(workspace, recogniser, splits, truth)
        for recogniser in workspace.params.recognisers
        if splits
    }
    write_json(workspace.recognition_metrics, figures)
    _write_plots(workspace, figures)


def _write_plots(workspace: Workspace, figures: Mapping[str, Any]) -> None:
    """For `dvc plots`. With no recogniser, they show just the line of chance, and no reliability curve."""
    workspace.plots.mkdir(parents=True, exist_ok=True)
    rates = pd.Index(np.linspace(0, 1, ROC_POINTS), name="false_positive_rate")
    curves: dict[str, pd.Series] = {
        name: pd.read_parquet(workspace.roc_curves(name)).mean(axis="columns") for name in figures
    }
    roc = pd.DataFrame({"chance": rates, **curves}, rates).reindex(columns=["chance", *RECOGNISERS])
    (workspace.plots / "roc.csv").write_text(to_csv(roc.reset_index(), decimals=4))
    # The default recogniser's, as the plot's title in dvc.yaml says.
    own = figures.get(Params.model_fields["recogniser"].default)
    reliability = pd.DataFrame(own["reliability"] if own else {"confidence": [0], "right": [0]})
    (workspace.plots / "reliability.csv").write_text(to_csv(reliability, decimals=4))


def _score(
    workspace: Workspace, recogniser: str, splits: Sequence[Split], truth: Mapping[str, Timeline]
) -> dict[str, Any]:
    predicted, folder = load_timelines(workspace.timelines(recogniser)), workspace.probabilities(recogniser)
    predictions = {
        case_id: Prediction(truth[case_id], load_probabilities(folder, case_id), predicted[case_id])
        for case_id in sorted(case_id for split in splits for case_id in split.test)
    }
    # A corrector leaves much of a model's timeline as it is, so its agreement with a model shows little.
    cases = pd.read_parquet(workspace.cases).set_index("case_id").loc[list(predictions)].query("not model_labelled")
    scored = [predictions[case_id] for case_id in cases.index]
    scores = pd.DataFrame([prediction.scores() for prediction in scored], index=cases.index)
    baseline = pd.DataFrame(
        row
        for split in splits
        for row in commonest_label_scores(
            [predictions[case_id] for case_id in split.test if case_id in cases.index],
            [predictions[case_id] for case_id in split.train],
        )
    )

    means = means_with_intervals(scores[list(MEASURES)], cases["cluster"].to_numpy(dtype=str), workspace.params.seed)
    scores.to_parquet(workspace.case_scores(recogniser))
    roc_curves(scored).to_parquet(workspace.roc_curves(recogniser))
    return {
        **summarise(scores, scored),
        "interval": means["interval"],
        "commonest_label": baseline.mean().to_dict(),
        "simulated": bool(cases["simulated"].any()),
    }
