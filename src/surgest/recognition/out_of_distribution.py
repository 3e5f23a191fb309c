"""Out-of-distribution detection: the distance of a video's mean direction from the nearest site's centroid."""

from collections.abc import Sequence

import numpy as np

from surgest.core.settings import Settings

# The threshold is this many times a high quantile of the distances of other surgeons' videos.
MARGIN = 1.25
QUANTILE = 0.95
# A still picture's flow lies at distance 1, and stays out of distribution even if training videos were still too.
MAX_LIMIT = 0.95
# A video is also checked in pieces, since a black stretch adds nothing to the mean of its flow.
PIECE_SAMPLES = 100
MAX_OUTLYING_SHARE = 1 / 3


class OutOfDistributionDetector(Settings):
    """One encoder's centre for each site, and how far from the nearest a video, or a piece of one, may lie."""

    centres: tuple[tuple[float, ...], ...]
    video_limit: float
    piece_limit: float

    @classmethod
    def learn(
        cls, videos: Sequence[np.ndarray], sites: Sequence[str], surgeons: Sequence[str]
    ) -> "OutOfDistributionDetector":
        """Learn from each video's vectors (n, width). A video is measured against other surgeons' videos, if any."""
        directions, site_of = np.array([_direction(vectors) for vectors in videos]), np.array(sites)
        groups = np.array(surgeons) if len(set(surgeons)) > 1 else np.arange(len(videos))

        def centres(chosen: np.ndarray) -> np.ndarray:
            return np.array([_direction(directions[chosen & (site_of == site)]) for site in np.unique(site_of[chosen])])

        whole, pieces = [], []
        for vectors, group in zip(videos, groups, strict=True):
            if len(others := centres(groups != group)):
                whole.append(_distance(vectors, others))
                pieces += _piece_distances(vectors, others)
        every = centres(np.full(len(videos), True))
        return cls(centres=every.tolist(), video_limit=_limit(whole), piece_limit=_limit(pieces))

    def beside(self, earlier: "OutOfDistributionDetector") -> "OutOfDistributionDetector":
        """Join it with the detector of a model that was started from. A few new videos set the limits too tight."""
        limits = {name: max(getattr(self, name), getattr(earlier, name)) for name in ("video_limit", "piece_limit")}
        return OutOfDistributionDetector(centres=earlier.centres + self.centres, **limits)

    def is_out_of_distribution(self, vectors: np.ndarray) -> bool:
        centres = np.array(self.centres)
        share = np.mean(np.array(_piece_distances(vectors, centres)) > self.piece_limit)
        return bool(_distance(vectors, centres) > self.video_limit or share > MAX_OUTLYING_SHARE)

    def is_piece_out_of_distribution(self, vectors: np.ndarray) -> bool:
        return _distance(vectors, np.array(self.centres)) > self.piece_limit


def _limit(distances: list[float]) -> float:
    return min(MARGIN * float(np.quantile(distances, QUANTILE)), MAX_LIMIT) if distances else MAX_LIMIT


def _piece_distances(vectors: np.ndarray, centres: np.ndarray) -> list[float]:
    return [_distance(piece, centres) for piece in np.array_split(vectors, max(1, len(vectors) // PIECE_SAMPLES))]


def _distance(vectors: np.ndarray, centres: np.ndarray) -> float:
    return float(np.linalg.norm(centres - _direction(vectors), axis=1).min())


def _direction(vectors: np.ndarray) -> np.ndarray:
    """Return the mean vector at unit length, so that a surgeon's speed does not count, or zero if nothing moves."""
    mean = vectors.mean(axis=0, dtype=float)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)
