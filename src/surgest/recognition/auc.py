"""Area under the ROC curve, by frame, by class and by video."""

import numpy as np

from surgest.core.grid import UNLABELLED
from surgest.stats.bootstrap import mean_of_defined
from surgest.stats.ranks import auc


def auc_by_class(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return the AUC of each label against the rest, from label indices (n,) and probabilities (n, labels).

    Unlabelled samples are dropped. A label that is absent, or the only one present, has no AUC: NaN.
    """
    labelled = truth != UNLABELLED
    truth, probabilities = truth[labelled], probabilities[labelled]
    return np.array([auc(truth == label, values) for label, values in enumerate(probabilities.T)])


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean AUC of the labels that are present."""
    return mean_of_defined(auc_by_class(truth, probabilities))
