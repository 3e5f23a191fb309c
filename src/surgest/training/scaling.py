"""Standardising a network's inputs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

# An input that hardly varies in training is not blown up where it does vary.
MIN_SPREAD = 1e-3


def mean_and_scale(cases: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """Return what to subtract from vectors (n, width) and multiply them by. It holds one case at a time."""
    counts, sums = zip(*((len(vectors), vectors.sum(axis=0, dtype=float)) for vectors in cases), strict=True)
    mean = np.sum(sums, axis=0) / (count := sum(counts))
    spread = np.sqrt(np.sum([((vectors - mean) ** 2).sum(axis=0) for vectors in cases], axis=0) / count)
    return torch.from_numpy(mean).float(), torch.from_numpy(1 / np.maximum(spread, MIN_SPREAD)).float()
