"""From probabilities to a timeline: PELT with an RBF kernel, then the best weighted label for each segment."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from scipy.spatial.distance import pdist

from surgest.core.errors import InputError
from surgest.core.grid import stretches
from surgest.core.timeline import Gesture, Timeline, Window
from surgest.recognition.change_point_model import ChangePointModel
from surgest.recognition.probabilities import Probabilities

PAPER_PENALTY = 0.5
MIN_SEGMENT_SAMPLES = 2
# Pairwise distances among this many samples take 64 MB.
GAMMA_SAMPLES = 4000
# KernelCPD clips a sample's distance from itself to 0.01, and ruptures.Pelt does not. Each segment costs this more.
KERNEL_SURCHARGE = 1 - math.exp(-0.01)


def segment_probabilities(
    probabilities: Probabilities,
    penalty: float = PAPER_PENALTY,
    *,
    gamma: float | None = None,
    weights: Mapping[str, float] | None = None,
) -> Timeline:
    """Return a gesture for each segment between change points; neighbours with one label are kept apart.

    The default penalty is the paper's, and does not carry over between cohorts: expect too many gestures
    where they last longer than two seconds. `gamma` defaults to the median heuristic. `weights` multiply a
    segment's mean probabilities, and the winner's share is the gesture's confidence.
    """
    for name, value in (("penalty", penalty), ("gamma", gamma)):
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"the {name} must be a number above 0 (got {value})")
    times_s, values, labels = probabilities.times_s, probabilities.values, probabilities.labels
    gamma = gamma or median_gamma(values)
    weight_of = np.array([(weights or {}).get(label, 1.0) for label in labels])
    gestures = []
    for stretch in stretches(probabilities.samples):
        edges_s = np.append(times_s[stretch], times_s[stretch.stop - 1] + probabilities.step_s)
        for start, stop in pairwise([0, *find_cuts(values[stretch], penalty, gamma), len(edges_s) - 1]):
            votes = values[stretch][start:stop].mean(axis=0) * weight_of
            confidence = float(votes.max() / votes.sum()) if votes.max() > 0 else 0.0
            gestures.append(Gesture(float(edges_s[start]), float(edges_s[stop]), labels[votes.argmax()], confidence))
    return Timeline(gestures)


def predict_timeline(probabilities: Probabilities, model: ChangePointModel, window: Window) -> Timeline:
    """Segment with fitted settings. The last sample of a span may stand for time past its end, which is cut."""
    return segment_probabilities(probabilities, model.penalty, gamma=model.gamma, weights=model.weights).within(window)


def find_cuts(values: np.ndarray, penalty: float, gamma: float) -> list[int]:
    """Return the rows of values (n, labels) at which a new segment starts."""
    # This is imported late, since it takes a second to import, and the segmenter does not need it.
    import ruptures

    if len(values) < 2 * MIN_SEGMENT_SAMPLES:
        return []
    # KernelCPD is PELT in C, in linear memory if given gamma; ruptures.Pelt builds an n-by-n matrix.
    search = ruptures.KernelCPD("rbf", min_size=MIN_SEGMENT_SAMPLES, params={"gamma": gamma})
    ends = search.fit(np.ascontiguousarray(values)).predict(pen=max(penalty - KERNEL_SURCHARGE, 1e-9))
    return [int(cut) for cut in ends[:-1]]


def median_gamma(values: np.ndarray) -> float:
    """Return one over the median squared distance between rows, as in ruptures, but on a bounded sample."""
    if len(values) > GAMMA_SAMPLES:
        values = values[np.random.default_rng(0).choice(len(values), GAMMA_SAMPLES, replace=False)]
    median = np.median(pdist(values, "sqeuclidean"), overwrite_input=True) if len(values) > 1 else 0
    return float(1 / median) if median else 1.0
