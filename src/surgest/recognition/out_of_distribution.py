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
        # Each video is read once, and only its directions are held.
        wholes, pieces_of = zip(*((_direction(each), _piece_directions(each)) for each in videos), strict=True)
        directions, site_of = np.array(wholes), np.array(sites)
        groups = np.array(surgeons) if len(set(surgeons)) > 1 else np.arange(len(videos))

        def centres(chosen: np.ndarray) -> np.ndarray:
            return np.array([_direction(directions[chosen & (site_of == site)]) for site in np.unique(site_of[chosen])])

        whole, pieces = [], []
        for direction, own_pieces, group in zip(directions, pieces_of, groups, strict=True):
            if len(others := centres(groups != group)):
                whole.append(_distance(direction, others))
                pieces += [_distance(each, others) for each in own_pieces]
        every = centres(np.full(len(videos), True))
        return cls(centres=every.tolist(), video_limit=_limit(whole), piece_limit=_limit(pieces))

    def beside(self, earlier: "OutOfDistributionDetector") -> "OutOfDistributionDetector":
        """Join it with the detector of a model that was started from. A few new videos set the limits too tight."""
        limits = {name: max(getattr(self, name), getattr(earlier, name)) for name in ("video_limit", "piece_limit")}
        return OutOfDistributionDetector(centres=earlier.centres + self.centres, **limits)

    def is_out_of_distribution(self, vectors: np.ndarray) -> bool:
        centres = np.array(self.centres)
        share = np.mean([_distance(each, centres) > self.piece_limit for each in _piece_directions(vectors)])
        return bool(_distance(_direction(vectors), centres) > self.video_limit or share > MAX_OUTLYING_SHARE)

    def is_piece_out_of_distribution(self, vectors: np.ndarray) -> bool:
        return _distance(_direction(vectors), np.array(self.centres)) > self.piece_limit


def _limit(distances: list[float]) -> float:
    return min(MARGIN * float(np.quantile(distances, QUANTILE)), MAX_LIMIT) if distances else MAX_LIMIT


def _piece_directions(vectors: np.ndarray) -> list[np.ndarray]:
    return [_direction(piece) for piece in np.array_split(vectors, max(1, len(vectors) // PIECE_SAMPLES))]


def _distance(direction: np.ndarray, centres: np.ndarray) -> float:
    return float(np.linalg.norm(centres - direction, axis=1).min())


def _direction(vectors: np.ndarray) -> np.ndarray:
    """Return the mean vector at unit length, so that a surgeon's speed does not count, or zero if nothing moves."""
    mean = vectors.mean(axis=0, dtype=float)
    return mean / max(float(np.linalg.norm(mean)), 1e-9)
