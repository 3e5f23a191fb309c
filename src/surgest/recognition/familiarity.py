"""Noticing a video that is unlike those a model learned from, by the direction of its mean vector."""

from collections.abc import Sequence

import numpy as np

from surgest.storage.schema import Settings

# A video is unfamiliar beyond this many times the distance within which most new surgeons' videos fall.
MARGIN = 1.25
MOST = 0.95


class Familiarity(Settings):
    """For one encoder. `limit` is None where a single video gave no measure of how videos differ."""

    centre: tuple[float, ...]
    limit: float | None

    @classmethod
    def learn(cls, videos: Sequence[np.ndarray], surgeons: Sequence[str]) -> "Familiarity":
        """From each video's vectors (n, width). A video is measured against other surgeons' videos, if any."""
        directions = np.array([_direction(vectors) for vectors in videos])
        groups = np.array(surgeons) if len(set(surgeons)) > 1 else np.arange(len(videos))
        if len(videos) == 1:
            return cls(centre=np.zeros_like(directions[0]).tolist(), limit=None)
        distances = [
            np.linalg.norm(direction - _direction(directions[groups != group]))
            for direction, group in zip(directions, groups, strict=True)
        ]
        return cls(centre=_direction(directions).tolist(), limit=MARGIN * np.quantile(distances, MOST))

    def is_unfamiliar(self, vectors: np.ndarray) -> bool:
        return self.limit is not None and bool(np.linalg.norm(_direction(vectors) - self.centre) > self.limit)


def _direction(vectors: np.ndarray) -> np.ndarray:
    """Of unit length, so that a brisk surgeon is no stranger; but zero where nothing moves."""
    mean = vectors.mean(axis=0, dtype=float)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)
