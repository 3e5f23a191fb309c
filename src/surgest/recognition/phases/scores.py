"""The scores of phase recognition, with strict boundaries and video by video (Funke et al. 2023)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgest.core.grid import UNLABELLED, label_indices
from surgest.core.steps import Step
from surgest.recognition.evaluation import Prediction

MEASURES = ["precision", "recall", "jaccard"]


def phase_scores(prediction: Prediction) -> pd.DataFrame:
    """Return each phase's scores, from 0 to 100. One with no denominator is NaN, and is left out of means."""
    probabilities = prediction.probabilities
    said = label_indices(prediction.timeline, probabilities.labels, probabilities.samples, 1 / probabilities.step_s)
    return scores_on_grid(prediction.true_labels, said, probabilities.labels)


def scores_on_grid(truth: np.ndarray, said: np.ndarray, labels: Sequence[str]) -> pd.DataFrame:
    """Return the table of `phase_scores`, given the true and the predicted index (n,) of each sample's label."""
    labelled, count = truth != UNLABELLED, len(labels)
    hits, true, predicted = (
        pd.Series(np.bincount(each, minlength=count), labels)
        for each in (truth[labelled & (said == truth)], truth[labelled], said[labelled & (said != UNLABELLED)])
    )
    scores = [hits / predicted, hits / true, hits / (true + predicted - hits)]
    return 100 * pd.concat(scores, axis="columns", keys=MEASURES).rename_axis("phase")


def edge_errors(true: Step, predicted: Step) -> dict[str, float]:
    """Return how many seconds later the predicted step first begins and last ends, or NaN if either is absent."""
    if not (true.window and predicted.window):
        return {"start_error_s": np.nan, "end_error_s": np.nan}
    return {
        "start_error_s": predicted.window[0].start_s - true.window[0].start_s,
        "end_error_s": predicted.window[-1].end_s - true.window[-1].end_s,
    }
