"""From the networks' output to a timeline. A gesture is parted from its own repeat by the boundary heads."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np
from scipy.special import softmax

from surgest.core.grid import runs_of, stretches
from surgest.core.timeline import Timeline
from surgest.recognition.probabilities import Probabilities, likeliest_runs
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import DecodingSettings
from surgest.recognition.segmenter.viterbi import viterbi

# Durations are followed sample by sample up to this age; beyond it a gesture ends at a steady rate.
AGES = 128
# Log-odds of a boundary at which voting cuts: a chance of 0.3, since a peak is spread over several samples.
VOTING_THRESHOLD = -0.85
# Log-odds above which a sample is left unlabelled: a chance of 0.7, since a gap cut into a gesture loses more.
GAP_THRESHOLD = 0.85
MIN_GAP_SAMPLES = 2
CERTAIN_CUT = 20.0
MIN_PROBABILITY = 1e-9
Cuts = TypeVar("Cuts", float, np.ndarray)


@dataclass(frozen=True)
class Evidence:
    """What the networks say of each sample of one recording."""

    probabilities: Probabilities
    # Log-odds (n, 2) that a gesture starts, and that one ends, at each sample.
    boundaries: np.ndarray
    # Log-odds (n,) that no gesture is under way, if the networks learned that.
    gaps: np.ndarray | None = None


def pooled_evidence(
    logits: np.ndarray, weights: np.ndarray, samples: np.ndarray, labels: tuple[str, ...], rate_hz: float
) -> Evidence:
    """Return the weighted mean of the inputs' logits (inputs, n, outputs), a geometric mean of their probabilities.

    An input counts only at the samples at which it is present, which are those whose logits are not NaN.
    """
    counts = weights[:, None, None] * ~np.isnan(logits[:, :, :1])
    total = counts.sum(axis=0)
    mean = (counts * np.nan_to_num(logits)).sum(axis=0) / np.where(total, total, 1)
    actions, boundaries, gaps = np.split(mean, [len(labels), len(labels) + 2], axis=1)
    # Where every input is missing, nothing is labelled.
    gaps = np.where(total, gaps if gaps.size else -np.inf, np.inf)
    return Evidence(Probabilities.on_grid(samples, softmax(actions, axis=1), labels, rate_hz), boundaries, gaps[:, 0])


def decode(evidence: Evidence, priors: GesturePriors, settings: DecodingSettings) -> Timeline:
    """Return the timeline. A gesture's confidence is the mean probability of its label, not yet calibrated."""
    probabilities = evidence.probabilities
    gestures, in_gap = [], _gaps(evidence)
    for stretch in stretches(probabilities.samples):
        starts, ends = evidence.boundaries[stretch].T
        # A cut before a sample is a start there, and an end at the one before.
        cuts = (starts + np.append(starts[0], ends[:-1])) / 2
        rows = np.flatnonzero(~in_gap[stretch])
        if not len(rows):
            continue
        # The search steps over a gap, so that the order of gestures carries across it.
        values, cuts = probabilities.values[stretch][rows], cuts[rows]
        parts = stretches(rows)
        cuts[[part.start for part in parts[1:]]] = CERTAIN_CUT
        if settings.method == "viterbi":
            segments = _by_viterbi(values, cuts, priors, settings, probabilities.step_s)
        else:
            segments = _by_voting(values, cuts) if settings.method == "voting" else likeliest_runs(values)
        pieces = [(rows[start:stop], label) for start, stop, label in segments]
        gestures += probabilities.gestures(
            stretch, [(run[part][0], run[part][-1] + 1, label) for run, label in pieces for part in stretches(run)]
        )
    return Timeline(gestures)


def _gaps(evidence: Evidence) -> np.ndarray:
    """Return whether each sample lies in a gap. A timeline is never all gap."""
    in_gap = np.zeros(len(evidence.boundaries), bool)
    if evidence.gaps is not None:
        likely = evidence.gaps > GAP_THRESHOLD
        for start, stop in runs_of(likely):
            in_gap[start:stop] = likely[start] and MIN_GAP_SAMPLES <= stop - start < len(in_gap)
    return in_gap


def _by_viterbi(
    values: np.ndarray, cuts: np.ndarray, priors: GesturePriors, settings: DecodingSettings, step_s: float
) -> list[tuple[int, int, int]]:
    scores = search_scores(values, cuts, priors, settings, step_s)
    return viterbi(*scores, np.log(priors.initial), np.log(priors.transitions), priors.hazards(AGES, step_s))


def search_scores(
    values: np.ndarray, cuts: Cuts, priors: GesturePriors, settings: DecodingSettings, step_s: float
) -> tuple[np.ndarray, Cuts]:
    """Return the log scores of the labels and of the cuts, weighted against the priors."""
    # Neighbouring samples say much the same, so evidence is weighed by the gesture and not by the sample.
    weight = settings.emission_weight * step_s / priors.typical_s
    logs = np.log(values + MIN_PROBABILITY) + (settings.balance * priors.log_rarities() if settings.balance else 0)
    return weight * logs, settings.boundary_weight * cuts + settings.boundary_bias


def _by_voting(values: np.ndarray, cuts: np.ndarray) -> list[tuple[int, int, int]]:
    """Cut at the boundary peaks, and give each piece the label that most of its samples have."""
    # This is imported late, since it takes a second to import.
    from scipy.signal import find_peaks

    edges = [0, *find_peaks(cuts, height=VOTING_THRESHOLD)[0].tolist(), len(values)]
    votes = values.argmax(axis=1)
    return [(start, stop, int(np.bincount(votes[start:stop]).argmax())) for start, stop in pairwise(edges)]
