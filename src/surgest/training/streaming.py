"""Training on more cases than memory holds. They are read from disk in shuffled groups, once in each epoch."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import numpy as np

from surgest.core.grid import runs_of

Item = TypeVar("Item")

# Each model that is training holds so many bytes of vectors, which is nine hours of flow at five samples a second.
HELD_BYTES = 256_000_000


class CaseStream(Generic[Item]):
    """Cases that may each be read when they are asked for. If they all fit in memory, they are read only once."""

    def __init__(self, cases: Sequence[Item], size_in_bytes: Callable[[Item], int]) -> None:
        held, self._sizes = list[Item](), list[int]()
        for case in cases:
            self._sizes.append(size_in_bytes(case))
            held = [*held, case] if sum(self._sizes) <= HELD_BYTES else []
        self.cases = held or cases
        self._is_held = bool(held)

    def groups(self, rng: np.random.Generator) -> Iterator[tuple[list[Item], float]]:
        """Yield every case once, in groups, each with its share of the bytes. Drawing a group empties the last."""
        if self._is_held:
            yield list(self.cases), 1.0
            return
        order = rng.permutation(len(self._sizes))
        sizes = np.array(self._sizes)[order]
        # Groups are of like size, so that the last does not consist of a single case.
        bytes_each = sizes.sum() / np.ceil(sizes.sum() / HELD_BYTES)
        for start, stop in runs_of((sizes.cumsum() - sizes / 2) // bytes_each):
            group = [self.cases[index] for index in order[start:stop]]
            yield group, sizes[start:stop].sum() / sizes.sum()
            group.clear()
