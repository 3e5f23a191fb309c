"""From the networks' output to a timeline. A gesture is parted from its own repeat by the boundary heads."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from surgest.core.grid import stretches
from surgest.core.timeline import Timeline
from surgest.recognition.probabilities import Probabilities, likeliest_runs
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import DecodingSettings
from surgest.recognition.segmenter.viterbi import viterbi

# Durations are followed sample by sample up to this age; beyond it a gesture ends at a steady rate.
AGES = 128
# Log-odds of a boundary at which voting cuts: a chance of 0.3, since a peak is spread over several samples.
VOTING_THRESHOLD = -0.85
MIN_PROBABILITY = 1e-9
Cuts = TypeVar("Cuts", float, np.ndarray)


@dataclass(frozen=True)
class Evidence:
    probabilities: Probabilities
    # Log-odds (n, 2) that a gesture starts, and that one ends, at each sample.
    boundaries: np.ndarray


def decode(evidence: Evidence, priors: GesturePriors, settings: DecodingSettings) -> Timeline:
    """Each gesture's confidence is the mean probability of its label, not yet calibrated."""
    probabilities = evidence.probabilities
    gestures = []
    for stretch in stretches(probabilities.samples):
        values = probabilities.values[stretch]
        starts, ends = evidence.boundaries[stretch].T
        # A cut before a sample is a start there, and an end at the one before.
        cuts = (starts + np.append(starts[0], ends[:-1])) / 2
        if settings.method == "viterbi":
            found = _by_viterbi(values, cuts, priors, settings, probabilities.step_s)
        else:
            found = _by_voting(values, cuts) if settings.method == "voting" else likeliest_runs(values)
        gestures += probabilities.gestures(stretch, found)
    return Timeline(gestures)


def _by_viterbi(
    values: np.ndarray, cuts: np.ndarray, priors: GesturePriors, settings: DecodingSettings, step_s: float
) -> list[tuple[int, int, int]]:
    scores = search_scores(values, cuts, priors, settings, step_s)
    return viterbi(*scores, np.log(priors.initial), np.log(priors.transitions), priors.hazards(AGES, step_s))


def search_scores(
    values: np.ndarray, cuts: Cuts, priors: GesturePriors, settings: DecodingSettings, step_s: float
) -> tuple[np.ndarray, Cuts]:
    # Neighbouring samples say much the same, so evidence is weighed by the gesture and not by the sample.
    weight = settings.emission_weight * step_s / priors.typical_s
    return weight * np.log(values + MIN_PROBABILITY), settings.boundary_weight * cuts + settings.boundary_bias


def _by_voting(values: np.ndarray, cuts: np.ndarray) -> list[tuple[int, int, int]]:
    """Cut at the boundary peaks, and give each piece the label that most of its samples have."""
    # Late, since it takes a second to import.
    from scipy.signal import find_peaks

    edges = [0, *find_peaks(cuts, height=VOTING_THRESHOLD)[0].tolist(), len(values)]
    votes = values.argmax(axis=1)
    return [(start, stop, int(np.bincount(votes[start:stop]).argmax())) for start, stop in pairwise(edges)]
