"""The frame model's loss, on annotated labels or on a teacher's probabilities."""

from collections.abc import Sequence
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from surgest.core.grid import UNLABELLED


def joined_soft_labels(by_case: Sequence[np.ndarray | None], device: torch.device) -> Tensor | None:
    """Return the cases' soft labels end to end. Either every case has them, or none."""
    return None if by_case[0] is None else torch.from_numpy(np.concatenate(cast(list[np.ndarray], by_case))).to(device)


def window_loss(
    logits: Tensor, labels: Tensor, weights: Tensor | None, taught: Tensor | None, reduction: Literal["mean", "sum"]
) -> Tensor:
    """Return the cross-entropy of logits (windows, length, labels), in which a sample has the weight of its label.

    The probabilities that are `taught`, if any, have the shape of the logits, and are learned in place of the labels.
    """
    logits, labels = logits.flatten(0, 1), labels.flatten()
    if taught is None:
        return cross_entropy(logits, labels, weights, ignore_index=UNLABELLED, reduction=reduction)
    counts = (labels != UNLABELLED) * (1.0 if weights is None else weights[labels])
    total = (counts * cross_entropy(logits, taught.flatten(0, 1), reduction="none")).sum()
    return total / counts.sum() if reduction == "mean" else total
