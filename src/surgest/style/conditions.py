"""What the denoiser is told about a block of gestures, which is only what came before it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

# Later occurrences of a label are all told as this one.
MAX_OCCURRENCE = 12


class Conditions(NamedTuple):
    """The conditions, with a row for each block. The token after the labels stands for the time outside the case."""

    # (..., context): the last gestures, and how often each one's label had occurred by then.
    past: Tensor
    occurrences: Tensor
    # (..., labels): the logarithm of one more than each label's count so far.
    counts: Tensor
    # (...): rows of the tables. Row 0 is that of an unknown one.
    surgeon: Tensor
    task: Tensor
    # (..., width): NaN where there is none.
    picture: Tensor

    @classmethod
    def along(
        cls, labels: np.ndarray, pictures: np.ndarray, n_labels: int, context: int, surgeon: int, task: int
    ) -> Self:
        """Return n + 1 rows: for the blocks that start at each of a case's n gestures, and at its end."""
        counts = np.vstack([np.zeros(n_labels), np.eye(n_labels)[labels].cumsum(axis=0)])
        occurrences = counts[np.arange(1, len(counts)), labels].clip(max=MAX_OCCURRENCE).astype(np.int64)
        places = np.arange(len(counts))[:, None] + np.arange(context)
        columns = (
            np.pad(labels, (context, 0), constant_values=n_labels)[places],
            np.pad(occurrences, (context, 0))[places],
            # With no context, as in the paper, nothing of the past is told.
            np.log1p(counts, dtype=np.float32) * (context > 0),
            np.full(len(counts), surgeon),
            np.full(len(counts), task),
            np.pad(pictures.astype(np.float32), ((1, 0), (0, 0)), constant_values=np.nan),
        )
        return cls(*map(torch.from_numpy, columns))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def rows(self, chosen: Tensor | slice) -> Self:
        return type(self)(*(column[chosen] for column in self))

    def to(self, device: torch.device) -> Self:
        return type(self)(*(column.to(device) for column in self))


def blocks_along(labels: np.ndarray, n_labels: int, block: int) -> Tensor:
    """Return the clean tokens (n + 1, block) of the blocks that start at each of a case's gestures, and at its end."""
    places = np.arange(len(labels) + 1)[:, None] + np.arange(block)
    return torch.from_numpy(np.pad(labels, (0, block), constant_values=n_labels)[places])
