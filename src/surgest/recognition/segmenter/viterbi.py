"""Viterbi decoding: the most likely sequence of gestures under a semi-Markov model, in linear time."""

import numpy as np


class ViterbiSearch:
    """A search that takes one row at a time. A state is a label and its age; the last age stands for all greater ones.

    `first` (labels,) and `follows` (labels, labels) are log scores. `ending` (labels, ages) is the chance of ending.
    """

    def __init__(self, first: np.ndarray, follows: np.ndarray, ending: np.ndarray) -> None:
        self._first, self._follows = first, follows
        self._leave, self._stay = np.log(ending), np.log1p(-ending)
        self._scores = np.full(ending.shape, -np.inf)
        self._oldest, self._oldest_start = ending.shape[1] - 1, np.zeros(len(first), dtype=int)
        # These say, by row and label, where the best gesture that stops there started, and what precedes one.
        self._started: list[np.ndarray] = []
        self._before: list[np.ndarray] = []

    def add(self, evidence: np.ndarray, cut: float) -> None:
        """Take the next row's log scores: of each label (labels,), and of a gesture starting there."""
        scores, row = self._scores, len(self._started)
        ended = scores + self._leave
        entries = ended.max(axis=1)[:, None] + self._follows
        self._started.append(self._starts(ended))
        self._before.append(entries.argmax(axis=0))
        stayed = scores + self._stay
        self._oldest_start[stayed[:, -2] > stayed[:, -1]] = row - self._oldest
        scores[:, 1:] = stayed[:, :-1]
        scores[:, -1] = np.maximum(stayed[:, -2], stayed[:, -1])
        scores[:, 0] = entries.max(axis=0) + cut if row else self._first
        scores += evidence[:, None]

    def best(self) -> list[tuple[int, int, int]]:
        """Return the best path as (start, stop, label) in rows. The last gesture is taken to be cut off."""
        gestures: list[tuple[int, int, int]] = []
        stop, label = len(self._started), int(self._scores.max(axis=1).argmax())
        while stop:
            start = int((self._started[stop] if gestures else self._starts(self._scores))[label])
            gestures.append((start, stop, label))
            stop, label = start, int(self._before[start][label])
        return gestures[::-1]

    def _starts(self, scores: np.ndarray) -> np.ndarray:
        ages = scores.argmax(axis=1)
        return np.where(ages == self._oldest, self._oldest_start, len(self._started) - 1 - ages)


def viterbi(
    evidence: np.ndarray, cuts: np.ndarray, first: np.ndarray, follows: np.ndarray, ending: np.ndarray
) -> list[tuple[int, int, int]]:
    """Return the best path through all rows at once, given `evidence` (n, labels) and `cuts` (n,)."""
    search = ViterbiSearch(first, follows, ending)
    for row, cut in zip(evidence, cuts, strict=True):
        search.add(row, cut)
    return search.best()
