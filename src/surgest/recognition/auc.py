"""Area under the ROC curve, by frame, by class and by video."""

from collections.abc import Iterable

import numpy as np
from sklearn.metrics import roc_auc_score

from surgest.grid import UNLABELLED


def auc_by_class(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """One label against the rest, from label indices (n,) and probabilities (n, labels).

    Unlabelled samples are dropped. A label that is absent, or the only one present, has no AUC: NaN.
    """
    labelled = truth != UNLABELLED
    truth, probabilities = truth[labelled], probabilities[labelled]
    aucs = np.full(probabilities.shape[1], np.nan)
    present = np.unique(truth)
    if len(present) > 1:
        aucs[present] = [roc_auc_score(truth == label, probabilities[:, label]) for label in present]
    return aucs


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean over the labels present."""
    return mean_of_defined(auc_by_class(truth, probabilities))


def mean_of_defined(values: Iterable[float]) -> float:
    defined = [value for value in values if not np.isnan(value)]
    return float(np.mean(defined)) if defined else np.nan
