"""The one training loop: Adam with weight decay, linear warm-up, cosine annealing and early stopping."""

import math
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from surgest.errors import InputError
from surgest.training.device import one_thread
from surgest.training.schedule import Schedule


@dataclass
class History:
    """Mean losses by epoch, and the epoch (from 1) whose weights were kept."""

    train_loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)
    kept_epoch: int = 0


@one_thread()
def train(
    network: nn.Module,
    schedule: Schedule,
    batch_losses: Callable[[], Iterable[Tensor]],
    steps_per_epoch: int,
    stop: Callable[[], float] | int,
    wrap: Callable[[torch.optim.Optimizer], torch.optim.Optimizer] | None = None,
) -> History:
    """Train in place. `batch_losses()` yields the loss of each batch of one epoch.

    `stop` is a function that gives the validation loss, and then the best epoch is kept; or, where no
    case is set aside, the epoch at which to leave the same schedule. `wrap` puts another optimiser around Adam.
    """
    optimiser: torch.optim.Optimizer = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: schedule.factor(step, steps_per_epoch))
    optimiser = wrap(optimiser) if wrap else optimiser
    history = History()
    best_weights = None
    for epoch in range(1, (schedule.epochs if callable(stop) else stop) + 1):
        network.train()
        losses = []
        for loss in batch_losses():
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            scheduler.step()
            losses.append(loss.detach())
        history.train_loss.append(torch.stack(losses).mean().item())
        if not math.isfinite(history.train_loss[-1]):
            raise InputError(f"training diverged in epoch {epoch}; lower learning_rate ({schedule.learning_rate})")
        network.eval()
        if not callable(stop):
            history.kept_epoch = epoch
            continue
        history.validation_loss.append(stop())
        if history.validation_loss[-1] <= min(history.validation_loss):
            history.kept_epoch, best_weights = epoch, deepcopy(network.state_dict())
        elif epoch - history.kept_epoch >= schedule.patience:
            break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    return history
