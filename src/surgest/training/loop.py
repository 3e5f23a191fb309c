"""The one training loop: Adam with weight decay, linear warm-up, cosine annealing and early stopping."""

import io
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from surgest.core.errors import InputError
from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.training.device import one_thread
from surgest.training.schedule import Schedule
from surgest.training.workers import sum_gradients, summed, this_worker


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
    module_rates: Mapping[nn.Module, float] | None = None,
    scale_losses: bool = False,
    checkpoint: Path | None = None,
) -> History:
    """Train in place. `batch_losses(epoch)` yields each batch's loss, or this worker's parts of it, which add up.

    `stop` is a function that gives the validation loss, and then the best epoch is kept; or, where no
    case is set aside, the epoch at which to leave the same schedule. `wrap` puts another optimiser around Adam.
    `scale_losses` is for float16. A run resumes exactly from `checkpoint` if an epoch's draws depend on its number.
    """
    optimiser: torch.optim.Optimizer = torch.optim.AdamW(
        _groups(network, module_rates or {}), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: schedule.factor(step, steps_per_epoch))
    optimiser = wrap(optimiser) if wrap else optimiser
    scaler = torch.amp.GradScaler(enabled=scale_losses)
    # It sets itself up when first used, and a worker may get no part of a batch.
    scaler.scale(torch.zeros((), device=next(network.parameters()).device))
    parts = {"optimiser": optimiser, "scheduler": scheduler, "scaler": scaler}
    history, best_weights = History(), {}
    if checkpoint and (progress := _read_checkpoint(checkpoint, network, parts)):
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
                history.kept_epoch, best_weights = epoch, _learned_state(network)
        else:
            history.kept_epoch = epoch
        if checkpoint:
            _write_checkpoint(checkpoint, network, parts, {"history": asdict(history), "best_weights": best_weights})
    network.load_state_dict(best_weights, strict=False)
    network.eval()
    return history


def _groups(network: nn.Module, module_rates: Mapping[nn.Module, float]) -> list[dict[str, object]]:
    rate_of = {weights: rate for module, rate in module_rates.items() for weights in module.parameters()}
    by_rate: dict[float | None, list[Tensor]] = {}
    for weights in network.parameters():
        if weights.requires_grad:
            by_rate.setdefault(rate_of.get(weights), []).append(weights)
    return [{"params": members, **({"lr": rate} if rate else {})} for rate, members in by_rate.items()]


def _learned_state(network: nn.Module) -> dict[str, Tensor]:
    """Return a copy of a network's state without its frozen weights, which are most of a backbone."""
    frozen = {name for name, weights in network.named_parameters() if not weights.requires_grad}
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items() if name not in frozen}


def _write_checkpoint(path: Path, network: nn.Module, parts: Mapping[str, Any], progress: Mapping[str, Any]) -> None:
    """Save the network and the `state_dict` of each part. All workers hold the same, so the first writes it."""
    if this_worker().rank == 0:
        states, content = {name: part.state_dict() for name, part in parts.items()}, io.BytesIO()
        torch.save({"network": _learned_state(network), "parts": states, "progress": dict(progress)}, content)
        write_checksummed(path, content.getvalue())


def _read_checkpoint(path: Path, network: nn.Module, parts: Mapping[str, Any]) -> dict[str, Any] | None:
    """Restore the network and the parts, and return the progress, or None if there is no whole checkpoint."""
    if (content := read_checksummed(path)) is None:
        return None
    state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"], strict=False)
    for name, part in parts.items():
        # A run may resume on another kind of device, and then has a loss scaler where it had none.
        if state["parts"][name]:
            part.load_state_dict(state["parts"][name])
    return state["progress"]
