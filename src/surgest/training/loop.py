"""The one training loop: Adam with weight decay, linear warm-up, cosine annealing and early stopping."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor, nn

from surgest.core.errors import InputError
from surgest.training.checkpoints import learned_state, read_checkpoint, write_checkpoint
from surgest.training.device import one_thread
from surgest.training.schedule import Schedule
from surgest.training.workers import sum_gradients, summed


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
    batch_losses: Callable[[int], Iterable[Tensor | Iterable[Tensor]]],
    steps_per_epoch: int,
    stop: Callable[[], float] | int,
    *,
    wrap: Callable[[torch.optim.Optimizer], torch.optim.Optimizer] | None = None,
    own_rates: Mapping[nn.Module, float] | None = None,
    scale_losses: bool = False,
    checkpoint: Path | None = None,
) -> History:
    """Train in place. `batch_losses(epoch)` yields each batch's loss, or this worker's parts of it, which add up.

    `stop` is a function that gives the validation loss, and then the best epoch is kept; or, where no
    case is set aside, the epoch at which to leave the same schedule. `wrap` puts another optimiser around Adam.
    `scale_losses` is for float16. A run resumes exactly from `checkpoint` if an epoch's draws depend on its number.
    """
    optimiser: torch.optim.Optimizer = torch.optim.AdamW(
        _groups(network, own_rates or {}), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: schedule.factor(step, steps_per_epoch))
    optimiser = wrap(optimiser) if wrap else optimiser
    scaler = torch.amp.GradScaler(enabled=scale_losses)
    # It sets itself up when first used, and a worker may get no part of a batch.
    scaler.scale(torch.zeros((), device=next(network.parameters()).device))
    parts = {"optimiser": optimiser, "scheduler": scheduler, "scaler": scaler}
    history, best_weights = History(), {}
    if checkpoint and (progress := read_checkpoint(checkpoint, network, parts)):
        history, best_weights = History(**progress["history"]), progress["best_weights"]

    for epoch in range(len(history.train_loss) + 1, (schedule.epochs if callable(stop) else stop) + 1):
        if epoch - history.kept_epoch > schedule.patience:
            break
        network.train()
        losses, steps = [], 0
        for batch in batch_losses(epoch):
            optimiser.zero_grad()
            for loss in [batch] if isinstance(batch, Tensor) else batch:
                scaler.scale(loss).backward()
                losses.append(loss.detach())
            sum_gradients(network)
            scaler.step(optimiser)
            scaler.update()
            scheduler.step()
            steps += 1
        history.train_loss.append(summed(losses) / steps)
        if not math.isfinite(history.train_loss[-1]):
            raise InputError(f"training diverged in epoch {epoch}; lower learning_rate ({schedule.learning_rate})")
        network.eval()
        if callable(stop):
            history.validation_loss.append(stop())
            if history.validation_loss[-1] <= min(history.validation_loss):
                history.kept_epoch, best_weights = epoch, learned_state(network)
        else:
            history.kept_epoch = epoch
        if checkpoint:
            write_checkpoint(checkpoint, network, parts, {"history": asdict(history), "best_weights": best_weights})
    network.load_state_dict(best_weights, strict=False)
    network.eval()
    return history


def _groups(network: nn.Module, own_rates: Mapping[nn.Module, float]) -> list[dict[str, object]]:
    rate_of = {weights: rate for module, rate in own_rates.items() for weights in module.parameters()}
    by_rate: dict[float | None, list[Tensor]] = {}
    for weights in network.parameters():
        if weights.requires_grad:
            by_rate.setdefault(rate_of.get(weights), []).append(weights)
    return [{"params": members, **({"lr": rate} if rate else {})} for rate, members in by_rate.items()]
