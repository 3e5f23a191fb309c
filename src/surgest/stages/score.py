"""Score each recogniser's out-of-fold probabilities and timelines. Held-out cases are in no figure."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from surgest.experiments.scoring import out_of_fold_predictions, score_recogniser
from surgest.recognition.evaluation import ROC_POINTS, roc_curves
from surgest.recognition.registry import RECOGNISERS
from surgest.storage.files import write_json
from surgest.storage.user_files.sheets import to_csv
from surgest.workspace.params import Params
from surgest.workspace.paths import Workspace, mark_folder
from surgest.workspace.tables.labels import trainable


def run(workspace: Workspace) -> None:
    mark_folder(workspace.scores)
    trained = trainable(workspace, workspace.params.recognisers)
    figures = {recogniser: _score(workspace, recogniser) for recogniser in trained}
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


def _score(workspace: Workspace, recogniser: str) -> dict[str, Any]:
    predictions = out_of_fold_predictions(workspace, recogniser)
    figures, scores = score_recogniser(workspace, predictions)
    scores.to_parquet(workspace.case_scores(recogniser))
    roc_curves([predictions[case_id] for case_id in scores.index]).to_parquet(workspace.roc_curves(recogniser))
    return figures
