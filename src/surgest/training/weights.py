"""A network's weights in its model folder."""

from pathlib import Path

import safetensors.torch
from torch import nn

from surgest.core.errors import InputError

WEIGHTS_FILE = "weights.safetensors"


def save_weights(network: nn.Module, folder: Path) -> None:
    weights = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(safetensors.torch.save(weights))


def load_weights(network: nn.Module, folder: Path) -> None:
    try:
        network.load_state_dict(safetensors.torch.load_file(folder / WEIGHTS_FILE))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder}: its weights cannot be loaded ({error})") from error
