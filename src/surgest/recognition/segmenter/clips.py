"""Training clips, each varied in speed, in place, and in whose gestures it shows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from surgest.core.grid import runs_of
from surgest.encoders.base import Encoder, Variation
from surgest.recognition.segmenter.settings import AugmentationSettings

# A clip's speed wanders over about this many samples.
TEMPO_SAMPLES = 25


class Clip(NamedTuple):
    """Unbroken video: vectors (n, width), label indices (n,), and a number (n,) that changes between gestures.

    A label below zero is `UNLABELLED` or `GAP`.
    """

    vectors: np.ndarray
    labels: np.ndarray
    gestures: np.ndarray
    soft_labels: np.ndarray | None = None

    def clip_count(self, length: int) -> int:
        return -(-int(np.count_nonzero(self.labels >= 0)) // length)

    def take(self, rows: slice | np.ndarray) -> "Clip":
        soft_labels = None if self.soft_labels is None else self.soft_labels[rows]
        return Clip(self.vectors[rows], self.labels[rows], self.gestures[rows], soft_labels)


class ClipSampler:
    """Draws clips that span up to `length` samples, and that hold every `stride`-th of those."""

    def __init__(
        self,
        stretches: Sequence[Clip],
        encoder: Encoder,
        length: int,
        settings: AugmentationSettings,
        rng: np.random.Generator,
        stride: int = 1,
    ) -> None:
        self._stretches, self._encoder, self._settings, self._rng = stretches, encoder, settings, rng
        self._length, self._stride = max(1, length // stride), stride
        self._turns = np.repeat(np.arange(len(stretches)), [each.clip_count(length) for each in stretches])

    def clips(self, repeats: float) -> Iterator[Clip]:
        """Yield as many clips as cover the labelled samples `repeats` times."""
        for turn in np.resize(self._rng.permutation(self._turns), round(repeats * len(self._turns))):
            donor = self._draw(self._rng.choice(self._turns))
            clip = self._splice(self._draw(turn), donor)
            if self._settings.mixup:
                rows = (self._rng.integers(len(donor.labels)) + np.arange(len(clip.labels))) % len(donor.labels)
                strength = self._settings.mixup * self._rng.random()
                clip.vectors[:] += strength * (donor.vectors[rows] - donor.vectors.mean(axis=0))
            yield clip

    def _draw(self, turn: int) -> Clip:
        """Return a varied clip of one stretch: all of it if that fits, or else a part around a labelled sample."""
        stretch, settings, rng = self._stretches[turn], self._settings, self._rng
        anchor = rng.choice(np.flatnonzero(stretch.labels >= 0))
        steps = np.arange(2 * self._length)
        tempo = TEMPO_SAMPLES / self._stride
        knots = np.arange(0, len(steps) + tempo, tempo)
        wander = np.interp(steps, knots, rng.normal(0, settings.unevenness, len(knots)))
        speeds = settings.speed ** rng.uniform(-1, 1) * np.exp(wander)
        places = self._stride * np.cumsum(speeds)
        rows = anchor + np.rint(places - places[self._length]).astype(int)
        inside = np.flatnonzero((rows >= 0) & (rows < len(stretch.labels)))
        kept = np.sort(inside[np.argsort(np.abs(inside - self._length))[: self._length]])
        clip = stretch.take(rows[kept])
        # PyTorch widens half precision many times faster than NumPy.
        vectors = torch.from_numpy(clip.vectors).float().numpy()
        variation = Variation(rng, speeds[kept], settings.shift, settings.zoom, settings.roll_deg)
        return clip._replace(vectors=self._encoder.augmented(vectors, variation))

    def _splice(self, clip: Clip, donor: Clip) -> Clip:
        """Keep the order of gestures, but take some from the donor, so that no clip can be learned by heart."""
        offers: dict[int, list[slice]] = {}
        for start, stop in runs_of(donor.gestures):
            offers.setdefault(donor.labels[start], []).append(slice(start, stop))
        pieces = []
        for start, stop in runs_of(clip.gestures):
            label = clip.labels[start]
            swap = label >= 0 and label in offers and self._rng.random() < self._settings.splice
            pieces.append(
                donor.take(offers[label][self._rng.integers(len(offers[label]))])
                if swap
                else clip.take(slice(start, stop))
            )
        return Clip(
            np.concatenate([piece.vectors for piece in pieces]),
            np.concatenate([piece.labels for piece in pieces]),
            np.repeat(np.arange(len(pieces)), [len(piece.labels) for piece in pieces]),
            None if clip.soft_labels is None else np.concatenate([piece.soft_labels for piece in pieces]),
        )
