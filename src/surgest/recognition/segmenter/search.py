"""The most likely sequence of gestures under a semi-Markov model, in time linear in the length."""

import numpy as np


def best_gestures(
    evidence: np.ndarray, cuts: np.ndarray, first: np.ndarray, follows: np.ndarray, ending: np.ndarray
) -> list[tuple[int, int, int]]:
    """(start, stop, label) in rows. A state is a label and its age; the last age stands for all greater ones.

    Log scores: `evidence` (n, labels) for each label, `cuts` (n,) for a gesture starting at each row, `first`
    (labels,) and `follows` (labels, labels). `ending` (labels, ages) is the chance of ending at each age.
    """
    n_rows, n_labels = evidence.shape
    leave, stay = np.log(ending), np.log1p(-ending)
    labels, oldest = np.arange(n_labels), ending.shape[1] - 1
    scores = np.full(ending.shape, -np.inf)
    scores[:, 0] = first + evidence[0]
    oldest_start = np.zeros(n_labels, dtype=int)
    # For each row and label: where the best gesture that stops there started, and what came before one starting there.
    started = np.zeros((n_rows + 1, n_labels), dtype=int)
    before = np.zeros((n_rows + 1, n_labels), dtype=int)
    for row in range(1, n_rows + 1):
        # The recording's end cuts a gesture off, and says nothing of its length.
        ended = scores + leave if row < n_rows else scores
        ages = ended.argmax(axis=1)
        started[row] = np.where(ages == oldest, oldest_start, row - 1 - ages)
        if row == n_rows:
            break
        entries = ended[labels, ages][:, None] + follows
        before[row] = entries.argmax(axis=0)
        stayed = scores + stay
        oldest_start[stayed[:, -2] > stayed[:, -1]] = row - oldest
        scores[:, 1:] = stayed[:, :-1]
        scores[:, -1] = np.maximum(stayed[:, -2], stayed[:, -1])
        scores[:, 0] = entries.max(axis=0) + cuts[row]
        scores += evidence[row][:, None]

    gestures, stop, label = [], n_rows, int(scores.max(axis=1).argmax())
    while stop:
        start = int(started[stop, label])
        gestures.append((start, stop, label))
        stop, label = start, int(before[start, label])
    return gestures[::-1]
