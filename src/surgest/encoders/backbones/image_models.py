"""Image models from timm, torchvision and Hugging Face, each made to return a spatial feature map."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from surgest.core.names import suggest
from surgest.encoders.backbones.hub import IMAGENET_MEAN, IMAGENET_STD, load_hub_model
from surgest.encoders.backbones.network import Features, Published, Request

# Class, distillation and register tokens together.
MAX_PREFIX_TOKENS = 16


class _LayerReached(Exception):
    """Carries a layer's output out of the forward pass, which need not run further."""

    def __init__(self, output: Any) -> None:
        self.output = output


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
    """Return the patch tokens as a map. They come last, row by row, after any class and register tokens."""
    for patch in range(2, min(height, width) + 1):
        rows, columns = height // patch, width // patch
        if height % patch == width % patch == 0 and 0 <= tokens.shape[1] - rows * columns <= MAX_PREFIX_TOKENS:
            return tokens[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
    raise ValueError(f"its {tokens.shape[1]} tokens fit no grid of patches; use a multiple of its patch size")


def _features(model: nn.Module, run: Callable[[Tensor], Any], layer: str | None) -> Callable[[Tensor], Features]:
    def leave(module: nn.Module, inputs: Any, output: Any) -> None:
        raise _LayerReached(output)

    if layer:
        modules = dict(model.named_modules())
        if layer not in modules:
            raise ValueError(f"it has no layer {layer!r}; {suggest(layer, [n for n in modules if n.count('.') < 2])}")
        modules[layer].register_forward_hook(leave)

    def features(clips: Tensor) -> Features:
        try:
            output = run(clips.flatten(0, 1))
        except _LayerReached as reached:
            output = reached.output
        output = output if isinstance(output, Tensor) else output[0]
        maps = as_feature_map(output, *clips.shape[-2:])
        has_class_token = output.ndim == 3 and output.shape[1] > maps[0, 0].numel()
        return Features(maps, output[:, 0] if has_class_token else None)

    return features


def _from_timm(request: Request) -> Published:
    import timm

    model: Any
    try:
        model = timm.create_model(request.name, request.pretrained, img_size=(request.height, request.width))
    except TypeError:  # Convolutional models take any size, and no `img_size`.
        model = timm.create_model(request.name, request.pretrained)
    features = _features(model, model.forward_features, request.layer)
    return Published(model, features, model.pretrained_cfg["mean"], model.pretrained_cfg["std"], {})


def _from_torchvision(request: Request) -> Published:
    import torchvision

    model = torchvision.models.get_model(request.name, weights="DEFAULT" if request.pretrained else None)
    preset = torchvision.models.get_model_weights(request.name).DEFAULT.transforms()
    head = ("avgpool", "permute", "flatten", "dropout", "fc", "classifier", "head", "heads")
    layer = request.layer or [name for name, _ in model.named_children() if name not in head][-1]
    mean, std = getattr(preset, "mean", IMAGENET_MEAN), getattr(preset, "std", IMAGENET_STD)
    return Published(model, _features(model, model, layer), mean, std, {})


def _from_huggingface(request: Request) -> Published:
    loaded = load_hub_model(request)
    # Image-and-text models such as CLIP keep their image tower under this name.
    model = getattr(loaded.model, "vision_model", loaded.model)
    stretches = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    any_size = {"interpolate_pos_encoding": True} if stretches else {}
    features = _features(model, lambda pixels: model(pixel_values=pixels, **any_size).last_hidden_state, request.layer)
    return Published(model, features, loaded.mean, loaded.std, loaded.architecture)


LIBRARIES = {"timm": _from_timm, "torchvision": _from_torchvision, "huggingface": _from_huggingface}
