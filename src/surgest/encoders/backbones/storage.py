"""A backbone's weights in a folder. Hugging Face renames weights, and only its own loading follows that."""

import copy
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from surgest.encoders.backbones.hub import PROCESSOR_FILE, quiet
from surgest.encoders.backbones.network import Backbone
from surgest.storage.files import read_json, write_json
from surgest.training.weights import WEIGHTS_FILE, save_weights


def save_backbone(backbone: Backbone, folder: Path) -> None:
    """Write a backbone's weights. The caller stores its encoder and its `architecture`, which reading it needs."""
    model: Any = backbone.model
    # An image tower that is only part of a model cannot save itself.
    if not (backbone.architecture and hasattr(model, "save_pretrained")):
        save_weights(backbone, folder)
        return
    with quiet():
        model.save_pretrained(folder)
    _config_of_weights(model).save_pretrained(folder)
    scaling = {"image_mean": backbone.mean.flatten().tolist(), "image_std": backbone.std.flatten().tolist()}
    write_json(folder / PROCESSOR_FILE, scaling)
    # The library leaves them readable by their owner alone.
    for file in folder.glob("*.safetensors"):
        shutil.copymode(folder / PROCESSOR_FILE, file)


def load_hub_weights(backbone: Backbone, folder: Path) -> None:
    model: Any = backbone.model
    if (folder / PROCESSOR_FILE).is_file():
        scaling = read_json(folder / PROCESSOR_FILE)
        mean, std = torch.tensor(scaling["image_mean"]), torch.tensor(scaling["image_std"])
        weights = _through_the_library(model, folder, use_safetensors=True)
    else:  # Format 1 is the backbone's state dict, under the names of the transformers that wrote it.
        state = safetensors.torch.load_file(folder / WEIGHTS_FILE)
        mean, std = state.pop("mean"), state.pop("std")
        weights = {name.removeprefix("model."): tensor for name, tensor in state.items()}
        if weights.keys() != model.state_dict().keys():
            weights = _through_the_library(model, None, state_dict=weights)
    model.load_state_dict(weights)
    backbone.mean.copy_(mean.view(-1, 1, 1))
    backbone.std.copy_(std.view(-1, 1, 1))


def _through_the_library(model: Any, folder: Path | None, **source: Any) -> dict[str, torch.Tensor]:
    """Return the stored weights, under the names that `model` has for them."""
    with quiet():
        loaded, report = type(model).from_pretrained(
            folder,
            config=_config_of_weights(model),
            dtype=torch.float32,
            local_files_only=True,
            output_loading_info=True,
            **source,
        )
    # Up to 5.17, VideoMAE had a bias on its keys. Softmax cancels it, so it can go.
    extra = {name for name in report["unexpected_keys"] if not name.endswith(".key.bias")}
    # The library would go on with random numbers in their place.
    if unmatched := sorted({*report["missing_keys"], *extra}):
        raise ValueError(f"weights are missing or unknown, such as {unmatched[0]} ({len(unmatched)} in all)")
    return loaded.state_dict()


def _config_of_weights(model: Any) -> Any:
    """Return the configuration that fits the weights. TimeSformer keeps the time embeddings that it was made with."""
    config = copy.deepcopy(model.config)
    if config.model_type == "timesformer":
        config.num_frames = model.embeddings.time_embeddings.shape[1]
    return config
