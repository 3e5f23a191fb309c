"""Image models from timm, torchvision and Hugging Face, each made to return a spatial feature map."""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from surgest.encoders.settings import ImageSettings
from surgest.errors import InputError
from surgest.names import suggest
from surgest.offline import stay_offline

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
# Class, distillation and register tokens together.
MAX_PREFIX_TOKENS = 16


class _LayerReached(Exception):
    """Carries a layer's output out of the forward pass, which need not run further."""

    def __init__(self, output: Any) -> None:
        self.output = output


class Backbone(nn.Module):
    """Maps pixels (n, 3, height, width) in [0, 1] to features (n, channels, rows, columns)."""

    def __init__(
        self, model: nn.Module, run: Callable[[Tensor], Any], mean: Sequence[float], std: Sequence[float]
    ) -> None:
        super().__init__()
        self.model = model
        self._run = run
        self.mean = nn.Buffer(torch.tensor(mean).view(1, -1, 1, 1))
        self.std = nn.Buffer(torch.tensor(std).view(1, -1, 1, 1))

    def stop_at(self, layer: str) -> None:
        modules = dict(self.model.named_modules())
        if layer not in modules:
            raise ValueError(f"it has no layer {layer!r}; {suggest(layer, [n for n in modules if n.count('.') < 2])}")

        def leave(module: nn.Module, inputs: Any, output: Any) -> None:
            raise _LayerReached(output)

        modules[layer].register_forward_hook(leave)

    def forward(self, pixels: Tensor) -> Tensor:
        try:
            output = self._run((pixels - self.mean) / self.std)
        except _LayerReached as reached:
            output = reached.output
        return as_feature_map(output if isinstance(output, Tensor) else output[0], *pixels.shape[2:])


def load_backbone(settings: ImageSettings) -> Backbone:
    stay_offline()
    load = {"timm": _from_timm, "torchvision": _from_torchvision, "huggingface": _from_huggingface}[settings.kind]
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            backbone = load(settings).eval()
        if settings.layer:
            backbone.stop_at(settings.layer)
        with torch.inference_mode():
            backbone(torch.zeros(1, 3, settings.height, settings.width))
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(
            f"the {settings.kind} model {settings.model!r} cannot encode {settings.width}x{settings.height} "
            f"pictures: {error}"
        ) from error
    return backbone


def as_feature_map(output: Tensor, height: int, width: int) -> Tensor:
    """Bring the three layouts that image models use to (n, channels, rows, columns)."""
    if output.ndim == 3:
        return _tokens_as_map(output, height, width)
    if output.ndim == 4:

        def distortion(rows: int, columns: int) -> float:
            return abs(math.log(rows * width / (columns * height)))

        channels_last = distortion(*output.shape[1:3]) < distortion(*output.shape[2:4])
        return output.permute(0, 3, 1, 2) if channels_last else output
    raise ValueError(f"its output of shape {tuple(output.shape)} has no spatial layout; name an earlier `layer`")


def _tokens_as_map(tokens: Tensor, height: int, width: int) -> Tensor:
    """Patch tokens come last, row by row, after any class and register tokens."""
    for patch in range(2, min(height, width) + 1):
        rows, columns = height // patch, width // patch
        if height % patch == width % patch == 0 and 0 <= tokens.shape[1] - rows * columns <= MAX_PREFIX_TOKENS:
            return tokens[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
    raise ValueError(f"its {tokens.shape[1]} tokens fit no grid of patches; use a multiple of its patch size")


def _from_timm(settings: ImageSettings) -> Backbone:
    import timm

    model: Any
    try:
        model = timm.create_model(settings.model, settings.pretrained, img_size=(settings.height, settings.width))
    except TypeError:  # Convolutional models take any size, and no `img_size`.
        model = timm.create_model(settings.model, settings.pretrained)
    return Backbone(model, model.forward_features, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])


def _from_torchvision(settings: ImageSettings) -> Backbone:
    import torchvision

    model = torchvision.models.get_model(settings.model, weights="DEFAULT" if settings.pretrained else None)
    preset = torchvision.models.get_model_weights(settings.model).DEFAULT.transforms()
    backbone = Backbone(model, model, getattr(preset, "mean", IMAGENET_MEAN), getattr(preset, "std", IMAGENET_STD))
    if not settings.layer:
        head = ("avgpool", "permute", "flatten", "dropout", "fc", "classifier", "head", "heads")
        backbone.stop_at([name for name, _ in model.named_children() if name not in head][-1])
    return backbone


def _from_huggingface(settings: ImageSettings) -> Backbone:
    from transformers import AutoConfig, AutoModel
    from transformers.image_processing_base import ImageProcessingMixin

    if settings.pretrained:
        model = AutoModel.from_pretrained(settings.model, trust_remote_code=False, dtype=torch.float32)
    else:
        model = AutoModel.from_config(AutoConfig.from_pretrained(settings.model, trust_remote_code=False))
    # Image-and-text models such as CLIP keep their image tower under this name.
    model = getattr(model, "vision_model", model)
    processor: dict[str, Any] = {}
    with suppress(OSError):  # A folder saved from a bare model has no processor.
        processor, _ = ImageProcessingMixin.get_image_processor_dict(settings.model)
    any_size = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in _parameters(model) else {}
    return Backbone(
        model,
        lambda pixels: model(pixel_values=pixels, **any_size).last_hidden_state,
        processor.get("image_mean", IMAGENET_MEAN),
        processor.get("image_std", IMAGENET_STD),
    )


def _parameters(model: nn.Module) -> list[str]:
    return list(inspect.signature(model.forward).parameters)
