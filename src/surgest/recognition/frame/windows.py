"""Choosing the windows of samples that the frame model trains and predicts on."""

from collections.abc import Sequence

import numpy as np

from surgest.core.grid import UNLABELLED, stretches


class WindowSampler:
    """Class-balanced, overlapping windows over the samples of several cases laid end to end.

    Every label gets the same number of windows, centred on its samples at an even stride. So the rarer a
    label, the shorter its stride and the more its windows overlap. No window crosses a case's edge or a gap.
    """

    def __init__(self, samples: Sequence[np.ndarray], labels: np.ndarray, length: int) -> None:
        self._length = length
        self._labels = labels
        self._rows_by_label = [np.flatnonzero(labels == label) for label in np.unique(labels[labels != UNLABELLED])]
        sizes = [stretch.stop - stretch.start for case in samples for stretch in stretches(case)]
        self._stretch_edges = np.cumsum([0, *sizes])

    def draw(self, count: int, speed_jitter: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return rows (count, length) in random order, and their labels. Past an edge the row repeats, unlabelled."""
        per_label = -(-count // len(self._rows_by_label))
        centres = np.concatenate(
            [
                rows[((np.arange(per_label) + rng.random()) * len(rows) / per_label).astype(int)]
                for rows in self._rows_by_label
            ]
        )
        return self._around(rng.permutation(centres)[:count, None], speed_jitter ** rng.uniform(-1, 1, size=(count, 1)))

    def spread(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows and labels of windows at even steps through the labelled samples, at most one deep."""
        labelled = np.flatnonzero(self._labels != UNLABELLED)
        count = min(count, -(-len(labelled) // self._length))
        return self._around(labelled[((np.arange(count) + 0.5) * len(labelled) / count).astype(int), None], 1)

    def _around(self, centres: np.ndarray, speeds: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        wanted = centres + np.rint((np.arange(self._length) - self._length // 2) * speeds).astype(int)
        stretch = np.searchsorted(self._stretch_edges, centres, side="right")
        rows = np.clip(wanted, self._stretch_edges[stretch - 1], self._stretch_edges[stretch] - 1)
        return rows, np.where(rows == wanted, self._labels[rows], UNLABELLED)


def sliding_windows(n_samples: int, length: int, overlap: int) -> np.ndarray:
    """Return rows (windows, length) that cover one stretch `overlap` times. Rows past its edges are out of range."""
    stride = max(1, length // overlap)
    return np.arange(stride - length, n_samples, stride)[:, None] + np.arange(length)


def balanced_weights(labels: np.ndarray, n_labels: int) -> np.ndarray:
    """Return weights (n_labels,) under which every label that occurs counts equally."""
    counts = np.bincount(labels[labels != UNLABELLED], minlength=n_labels)
    return np.where(counts > 0, counts.sum() / np.maximum(counts, 1) / np.count_nonzero(counts), 0.0)
