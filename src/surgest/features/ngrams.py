"""Shares of gesture pairs and triples, and transition probabilities."""

import logging
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import product

import numpy as np

from surgest.features.families import shares_of
from surgest.features.sequence import GestureSequence
from surgest.features.settings import MAX_LABELS_FOR_ALL_NGRAMS

logger = logging.getLogger(__name__)

# These limit pairs and triples separately. A column for every n-gram would grow the table by the square of the cases.
MAX_CELLS, MIN_COLUMNS = 5_000_000, 1000


class NgramColumns:
    """The n-grams that get a column: all of a small taxonomy, and of a large one those seen or asked for."""

    def __init__(self, labels: Sequence[str], cases: Sequence[GestureSequence], wanted: Collection[str]) -> None:
        self._n_labels = len(labels)
        self._pairs, self._triples = (
            {gram: column for column, gram in enumerate(_choose(labels, n, cases, wanted))} for n in (2, 3)
        )
        self._pair_starts = np.array([first for first, _ in self._pairs], dtype=int)
        self.names = [
            _name(prefix, labels, gram)
            for prefix, grams in (("2gram", self._pairs), ("3gram", self._triples), ("trans", self._pairs))
            for gram in grams
        ]

    def values(self, case: GestureSequence) -> np.ndarray:
        pairs, triples = case.ngrams(2), case.ngrams(3)
        pair_counts = _count(pairs, self._pairs)
        followed = np.bincount(pairs[:, 0], minlength=self._n_labels)
        return np.concatenate(
            [
                shares_of(pair_counts, len(pairs)),
                shares_of(_count(triples, self._triples), len(triples)),
                shares_of(pair_counts, followed[self._pair_starts]),
            ]
        )


def _choose(
    labels: Sequence[str], n: int, cases: Sequence[GestureSequence], wanted: Collection[str]
) -> list[tuple[int, ...]]:
    every = product(range(len(labels)), repeat=n)
    if len(labels) <= MAX_LABELS_FOR_ALL_NGRAMS:
        return list(every)
    seen_in = Counter(gram for case in cases for gram in set(map(tuple, case.ngrams(n).tolist())))
    limit = max(MIN_COLUMNS, MAX_CELLS // max(1, len(cases)))
    chosen = set(sorted(seen_in, key=lambda gram: (-seen_in[gram], gram))[:limit])
    if len(chosen) < len(seen_in):
        logger.warning(
            "Of %d different %s of gestures, only the %d that occur in the most cases get a column.",
            *(len(seen_in), "pairs" if n == 2 else "triples", limit),
        )
    if wanted:
        prefixes = ("2gram", "trans") if n == 2 else ("3gram",)
        chosen |= {gram for gram in every if any(_name(prefix, labels, gram) in wanted for prefix in prefixes)}
    return sorted(chosen)


def _name(prefix: str, labels: Sequence[str], gram: tuple[int, ...]) -> str:
    return "_".join([prefix, *(labels[index] for index in gram)])


def _count(grams: np.ndarray, columns: dict[tuple[int, ...], int]) -> np.ndarray:
    places = [columns[gram] for gram in map(tuple, grams.tolist()) if gram in columns]
    return np.bincount(np.array(places, dtype=int), minlength=len(columns))
