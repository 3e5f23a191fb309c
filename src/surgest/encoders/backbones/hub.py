"""Models in Hugging Face's layout, from its hub or a local folder. Downloaded code is never run."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import torch

from surgest.encoders.backbones.network import Request

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class HubModel(NamedTuple):
    model: Any
    mean: Sequence[float]
    std: Sequence[float]
    architecture: dict[str, Any]


def load_hub_model(request: Request, check: Callable[[Any], None] = lambda _: None) -> HubModel:
    """Return a model with the scaling of its pixels. `check` sees its configuration before any weights are fetched."""
    from transformers import CONFIG_MAPPING, AutoConfig, AutoModel, PreTrainedConfig
    from transformers.image_processing_base import ImageProcessingMixin

    processor: dict[str, Any] = {}
    if request.architecture:
        config = AutoConfig.for_model(**request.architecture)
    else:
        stated, _ = PreTrainedConfig.get_config_dict(request.name)
        if "auto_map" in stated and stated.get("model_type") not in CONFIG_MAPPING:
            raise ValueError("it comes with code of its own, which surgest never runs")
        config = AutoConfig.from_pretrained(request.name, trust_remote_code=False)
        with suppress(OSError):  # A folder saved from a bare model has no processor.
            processor, _ = ImageProcessingMixin.get_image_processor_dict(request.name)
    check(config)
    if request.pretrained:
        model, loading = AutoModel.from_pretrained(
            request.name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # The library would fill these with random numbers, and only warn. No pooler is ever used.
        if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
            raise ValueError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
    else:
        model = AutoModel.from_config(config, dtype=torch.float32)
    mean, std = processor.get("image_mean", IMAGENET_MEAN), processor.get("image_std", IMAGENET_STD)
    return HubModel(model, mean, std, _described(config.to_dict()))


def _described(config: dict[str, Any]) -> dict[str, Any]:
    """Return a configuration without its classes' names and the folder that it was loaded from."""
    kept = {key: value for key, value in config.items() if key not in ("id2label", "label2id", "_name_or_path")}
    return {key: _described(value) if isinstance(value, dict) else value for key, value in kept.items()}
