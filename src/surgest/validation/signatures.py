"""Knowing footage again after it was encoded anew, scaled or trimmed (after Oostveen et al. 2002).

A video's signature is the sign of how random projections of an encoder's vectors change from one second to the next.
A model keeps a few excerpts of each, which are sought at every moment of another video.
"""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from surgest.core.settings import Settings
from surgest.encoders.base import Encoder, video_encoders
from surgest.encoders.encoding import Encoded
from surgest.encoders.grids import CellShape, mean_in_cells
from surgest.storage.hashing import hash_values

BITS = 64
# An excerpt has one row of bits for each of so many seconds, or fewer from a short video.
EXCERPT_S, MIN_EXCERPT_S = 40, 6
MAX_EXCERPTS = 12
# From this likeness two videos are the same footage, and from the lower one they may be. Recoded copies had 0.54
# or more, trimmed and shrunk ones 0.30 or more, and other videos at most 0.22, or 0.29 against windows of 8 s.
SAME, DOUBTFUL = 0.35, 0.28
# Whitening adds this share of the mean variance to each direction's, so that it does not blow up the coding noise.
SHRINKAGE = 0.3
# Finer cells are averaged on this grid, since a copy differs most in its detail.
GRID = 6, 8
# So many samples are held in single precision at once.
CHUNK_SAMPLES = 1024


class Signatures(Settings):
    """Excerpts of a model's training videos. They are sorted, so that nothing says which belong together."""

    # Only the vectors of the same encoder, at the same rate, can be compared with them.
    encoder: str | None
    # They are in hexadecimal.
    excerpts: tuple[str, ...]
    # Whether every training video was at hand to be signed.
    complete: bool

    @classmethod
    def of(cls, videos: Iterable["Signature"], encoder: str | None, complete: bool) -> Self:
        excerpts = sorted(each for video in videos for each in video.excerpts())
        return cls(encoder=encoder, excerpts=tuple(excerpts), complete=complete)

    def covers(self, encoder: str | None) -> bool:
        """Return whether any copy of a training video would be known from the vectors of this encoder."""
        return self.complete and (encoder == self.encoder or not self.excerpts)

    def likeness(self, video: "Signature") -> float:
        """Return the share of bits that agree less the share that differ, at the best excerpt and moment.

        A short excerpt counts for less, since it agrees more often by chance.
        """
        if video.encoder != self.encoder or not self.excerpts or not len(video.signs):
            return 0.0
        sought = np.zeros((len(self.excerpts), EXCERPT_S * BITS), np.float32)
        for row, excerpt in zip(sought, self.excerpts, strict=True):
            bits = np.unpackbits(np.frombuffer(bytes.fromhex(excerpt), np.uint8))
            row[: len(bits)] = (2.0 * bits - 1) / len(bits) * (len(bits) / len(row)) ** 0.25
        return max(float((moments @ sought.T).max()) for moments in video.moments())


class Signature:
    """The signs (samples, BITS) of one video, which are 0 where its picture stands quite still."""

    def __init__(self, encoded: Encoded, settings: Encoder, rate_hz: float) -> None:
        self.encoder, self._step = encoder_key(settings, rate_hz), max(1, round(rate_hz))
        projected = np.concatenate(
            [each @ _projection(each.shape[1]) for each in _chunks(encoded, settings.cell_shape)]
        )
        sums, step = np.cumsum(projected, axis=0, dtype=float), self._step
        seconds = sums[step:] - sums[:-step]
        # They are rounded, so that the errors of arithmetic make no pattern of a still picture.
        self.signs = np.sign(_whitened((seconds[step:] - seconds[:-step]).round(5))).astype(np.int8)

    def excerpts(self) -> list[str]:
        rows = self.signs[:: self._step]
        if len(rows) < MIN_EXCERPT_S:
            return []
        count = min(MAX_EXCERPTS, -(-len(rows) // EXCERPT_S))
        starts = np.linspace(0, max(0, len(rows) - EXCERPT_S), count).astype(int)
        return [np.packbits(rows[start : start + EXCERPT_S] > 0).tobytes().hex() for start in starts]

    def moments(self) -> Iterator[np.ndarray]:
        """Yield the excerpts (moments, EXCERPT_S * BITS) that start at each sample, also beyond the video's edges."""
        reach = (EXCERPT_S - 1) * self._step
        padded = np.pad(self.signs, ((reach, reach), (0, 0)))
        every = sliding_window_view(padded, reach + 1, axis=0)[:, :, :: self._step].transpose(0, 2, 1)
        for start in range(0, len(every), CHUNK_SAMPLES):
            yield every[start : start + CHUNK_SAMPLES].reshape(-1, EXCERPT_S * BITS).astype(np.float32)


def encoder_key(settings: Encoder, rate_hz: float) -> str:
    return hash_values(settings.value_settings(), float(rate_hz))[:16]


def signed_input(inputs: Iterable[Encoder]) -> Encoder | None:
    """Return the one of a recogniser's inputs from which signatures are made, if it reads video."""
    return next(iter(video_encoders(inputs)), None)


def _whitened(changes: np.ndarray) -> np.ndarray:
    """Whiten the changes, or a few large movements decide every bit and two trials of one task look alike."""
    if not changes.any():
        return changes
    directions = changes / (np.linalg.norm(changes, axis=1, keepdims=True) + 1e-9)
    variances, axes = np.linalg.eigh(directions.T @ directions)
    return changes @ (axes / np.sqrt(variances + SHRINKAGE * variances.mean())) @ axes.T


def _chunks(encoded: Encoded, cells: CellShape | None) -> Iterator[np.ndarray]:
    """Yield its vectors, or a coarse grid of its cells or its pixels."""
    for start in range(0, count := len(encoded.samples), CHUNK_SAMPLES):
        vectors = encoded.vectors_at(np.arange(start, min(start + CHUNK_SAMPLES, count))).astype(np.float32)
        if cells and cells.rows * cells.columns > math.prod(GRID):
            maps = vectors[:, : math.prod(cells)].reshape(-1, *cells).transpose(0, 3, 1, 2)
            vectors = mean_in_cells(maps, GRID).reshape(len(maps), -1)
        yield vectors


@cache
def _projection(width: int) -> np.ndarray:
    # Stored signatures depend on these draws, and NumPy keeps only this generator the same across its releases.
    return np.random.RandomState(0).standard_normal((width, BITS))
