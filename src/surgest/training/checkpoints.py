"""The state of a training run after an epoch. It leaves out frozen weights, which are most of a backbone."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from surgest.storage.checksums import read_checksummed, write_checksummed
from surgest.training.workers import this_worker


def learned_state(network: nn.Module) -> dict[str, Tensor]:
    frozen = {name for name, weights in network.named_parameters() if not weights.requires_grad}
    return {name: tensor.to("cpu", copy=True) for name, tensor in network.state_dict().items() if name not in frozen}


def write_checkpoint(path: Path, network: nn.Module, parts: Mapping[str, Any], progress: Mapping[str, Any]) -> None:
    """`parts` have a `state_dict`. All workers hold the same state, so the first writes it."""
    if this_worker().rank == 0:
        states, content = {name: part.state_dict() for name, part in parts.items()}, io.BytesIO()
        torch.save({"network": learned_state(network), "parts": states, "progress": dict(progress)}, content)
        write_checksummed(path, content.getvalue())


def read_checkpoint(path: Path, network: nn.Module, parts: Mapping[str, Any]) -> dict[str, Any] | None:
    """Restore the network and the parts, and return the progress. None if there is no whole checkpoint."""
    if (content := read_checksummed(path)) is None:
        return None
    state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"], strict=False)
    for name, part in parts.items():
        # A run may resume on another kind of device, and then has a loss scaler where it had none.
        if state["parts"][name]:
            part.load_state_dict(state["parts"][name])
    return state["progress"]
