"""One input of one case, for the linear models. It may hold an image model's patches, which are many."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded, Encoding
from surgest.encoders.image_model import ImageModelEncoder

# The patches of so many pictures are unpacked at once.
PICTURES_AT_ONCE = 128
# A picture's tokens are summarised in so many: the class token, and the patches' mean and maximum.
SUMMARIES = 3


class Rows(NamedTuple):
    """Vectors (m, width), and the one that each sample (n,) has."""

    vectors: np.ndarray
    of_sample: np.ndarray


class CaseInput:
    """One input of one case. A slow encoder's vectors are each read once, however long they are held on the grid."""

    def __init__(self, encoder: Encoder, encoded: Encoded, rate_hz: float) -> None:
        self._encoded, self.patches = encoded, patches_of(encoder)
        own_samples = np.floor(encoded.samples * encoder.rate_hz(rate_hz) / rate_hz + 1e-6)
        _, self._firsts, self.of_sample = np.unique(own_samples, return_index=True, return_inverse=True)
        first = encoded.vectors_at(self._firsts[:1])
        self.width, self.is_missing = first.shape[1], first.size == 1 and bool(np.isnan(first).all())

    def tokens(self, rows: np.ndarray) -> np.ndarray:
        """Return the class token and the patches (rows, 1 + patches, width) of these of its pictures."""
        return self._encoded.vectors_at(self._firsts[rows]).astype(np.float32).reshape(len(rows), 1 + self.patches, -1)

    def batches(self) -> Iterator[np.ndarray]:
        """Return the tokens of all its pictures, a few at a time."""
        count = len(self._firsts)
        return map(self.tokens, np.array_split(np.arange(count), math.ceil(count / PICTURES_AT_ONCE)))

    @cached_property
    def rows(self) -> Rows:
        """Return its vectors, or the summaries of its tokens."""
        if not self.patches:
            return Rows(self._encoded.vectors_at(self._firsts).astype(np.float32), self.of_sample)
        summaries = [
            np.hstack([each[:, 0], each[:, 1:].mean(axis=1), each[:, 1:].max(axis=1)]) for each in self.batches()
        ]
        return Rows(np.concatenate(summaries), self.of_sample)

    def on_grid(self) -> Encoding:
        """Return the vector of `rows` that each sample has."""
        return Encoding(self._encoded.samples, self.rows.vectors[self.of_sample])


def patches_of(encoder: Encoder) -> int:
    """Return the number of patches in each of an encoder's vectors, or 0 if it does not give them one by one."""
    return math.prod(encoder.grid) if isinstance(encoder, ImageModelEncoder) and encoder.pooling == "tokens" else 0
