"""Data-parallel training. Outside a process group there is one worker, and nothing here does anything."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, distributed, nn

from surgest.training.device import best_device


class Worker(NamedTuple):
    rank: int
    among: int


def this_worker() -> Worker:
    if distributed.is_available() and distributed.is_initialized():
        return Worker(distributed.get_rank(), distributed.get_world_size())
    return Worker(0, 1)


def summed(values: Sequence[Tensor]) -> float:
    """Return the sum of all workers' values."""
    total = torch.stack(list(values)).sum() if values else torch.zeros((), device=best_device())
    if this_worker().among > 1:
        distributed.all_reduce(total)
    return total.item()


def sum_gradients(network: nn.Module) -> None:
    """Add up all workers' gradients of a batch. DistributedDataParallel would hang on unequal numbers of parts."""
    if this_worker().among == 1:
        return
    learning = [weights for weights in network.parameters() if weights.requires_grad]
    flat = [(torch.zeros_like(each) if each.grad is None else each.grad).flatten() for each in learning]
    # Weights that no worker used keep no gradient, so that they do not decay either.
    together = torch.cat([*flat, flat[0].new_tensor([each.grad is not None for each in learning])])
    distributed.all_reduce(together)
    *gradients, users = together.split([*map(len, flat), len(learning)])
    for weights, gradient, used in zip(learning, gradients, users.tolist(), strict=True):
        weights.grad = torch.empty_like(weights).copy_(gradient.view(weights.shape)) if used else None
