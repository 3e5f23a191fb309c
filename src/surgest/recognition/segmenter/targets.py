"""What the segmenter is trained towards: labels, starts and ends, and where features should be smooth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surgest.core.grid import UNLABELLED, runs_of

# A gesture's smoothness weight falls off from its middle with this share of its length as standard deviation.
SMOOTHNESS_SHARE = 0.25
# The label of a sample at which the annotator saw no gesture.
GAP = -2
# A longer stretch with no gesture is taken for one that nobody annotated.
MAX_GAP_S = 30
# A Gaussian is zero beyond so many standard deviations.
REACH = 6


class Targets(NamedTuple):
    labels: Tensor
    # Both are (samples, 2), for starts and ends: 1 in the transition buffer, and a Gaussian as wide as that buffer.
    buffers: Tensor
    peaks: Tensor
    # The weight (samples - 1,) between each sample and the next, which is 0 across a boundary.
    smoothness: Tensor
    # A teacher's probabilities (samples, labels).
    soft_labels: Tensor | None = None


def with_gaps(labels: np.ndarray, gestures: np.ndarray, rate_hz: float) -> np.ndarray:
    """Return the labels (n,), with `GAP` in each short stretch that no gesture holds, not even an excluded one."""
    marked = labels.copy()
    for start, stop in runs_of(gestures):
        if gestures[start] == UNLABELLED and stop - start <= MAX_GAP_S * rate_hz:
            marked[start:stop] = GAP
    return marked


def make_targets(labels: np.ndarray, gestures: np.ndarray, buffer_share: float, device: torch.device) -> Targets:
    """Return a clip's targets. `gestures` numbers its gestures, so a repeat has a boundary; its edges are none."""
    n = len(labels)
    rows, runs = np.arange(n), np.array(list(runs_of(gestures)))
    starts, stops = np.repeat(runs, runs[:, 1] - runs[:, 0], axis=0).T
    labelled, spreads = labels[starts] >= 0, np.maximum(1.0, buffer_share * (stops - starts))
    buffers, peaks = np.zeros((n, 2)), np.zeros((n, 2))
    for side, edges in enumerate((starts, stops - 1)):
        has_edge = labelled & (edges != (0, n - 1)[side])
        buffers[:, side] = has_edge & (np.abs(rows - edges) < spreads.round())
        edge_rows, reach = np.flatnonzero(has_edge & (rows == edges))[:, None], int(REACH * spreads.max())
        near = (edge_rows + np.arange(-reach, reach + 1)).clip(0, n - 1)
        np.maximum.at(peaks[:, side], near, _gaussian(near - edge_rows, spreads[edge_rows]))
    smoothness = _gaussian(rows + 1 - (starts + stops) / 2, SMOOTHNESS_SHARE * (stops - starts))
    smoothness = np.where(labelled & (rows < stops - 1), smoothness, 0)[:-1]
    weights = (torch.from_numpy(each).to(device, torch.float32) for each in (buffers, peaks, smoothness))
    return Targets(torch.from_numpy(labels).to(device), *weights)


def _gaussian(distance: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return a Gaussian that is zero far out, where its tail would be the denormal numbers that slow a CPU down."""
    return np.where(np.abs(distance) < REACH * spread, np.exp(-0.5 * (distance / spread) ** 2), 0)
