"""Running a backbone that does not learn, as fast as the device allows."""

import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from surgest.encoders.backbones.int8 import convolve_in_int8
from surgest.encoders.backbones.network import Backbone
from surgest.training.device import best_device, half_type, has_int8, one_thread

# The maps of so many pictures stay in a core's cache.
PICTURES_AT_ONCE = 16


class FrozenBackbone:
    """A function from a batch of pictures to their vectors, which several threads may call at once."""

    def __init__(self, backbone: Backbone, in_half: bool = False) -> None:
        self._device, self._in_half, self._turn = best_device(), in_half, threading.Lock()
        self._backbone = backbone.to(self._device)

    def __call__(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        # One batch fills a GPU, and one of a video model much of the memory. Other threads decode meanwhile.
        if self._backbone.clip_samples > 1 or self._device.type != "cpu":
            with self._turn:
                return self._vectors(pictures)
        with one_thread():
            starts = range(0, len(pictures), PICTURES_AT_ONCE)
            return np.concatenate([self._vectors(pictures[start : start + PICTURES_AT_ONCE]) for start in starts])

    def _vectors(self, pictures: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_half):
            return self._backbone(self._backbone.pixels(pictures[None]))[0].cpu().numpy()


def frozen_image_model(backbone: Backbone, half_precision: bool, int8: bool) -> FrozenBackbone:
    """Return an image model with its batch norms folded, in the narrowest allowed type that the device runs faster."""
    in_half = half_precision and half_type() == torch.bfloat16
    _fold_batch_norms(backbone)
    for module in backbone.modules():
        if isinstance(module, nn.Conv2d):
            module.to(memory_format=torch.channels_last)
    if int8 and not in_half and has_int8():
        convolve_in_int8(backbone)
    return FrozenBackbone(backbone, in_half)


@torch.no_grad()
def _fold_batch_norms(backbone: Backbone) -> None:
    """Fold batch norms into the convolutions before them, which spares a pass over every map.

    It is undone if the vectors change, as they do where a convolution also feeds something else.
    """
    pixels = backbone.noise()
    model, originals = backbone.model, dict[str, Any]()
    expected, pairs = _run_and_find_pairs(backbone, pixels)
    for convolution, norm in pairs:
        originals |= {name: model.get_submodule(name) for name in (convolution, norm)}
        model.set_submodule(convolution, fuse_conv_bn_eval(originals[convolution], originals[norm]))
        model.set_submodule(norm, nn.Identity())
    folded = backbone(pixels)
    if folded.shape != expected.shape or (folded - expected).norm() > 1e-3 * expected.norm():
        for name, module in originals.items():
            model.set_submodule(name, module)


def _run_and_find_pairs(backbone: Backbone, pixels: Tensor) -> tuple[Tensor, list[tuple[str, str]]]:
    # A module with a hook is where the model is left, and must stay.
    names = {
        module: name
        for name, module in backbone.model.named_modules()
        if type(module) in (nn.Conv2d, nn.BatchNorm2d) and not module._forward_hooks
    }
    outputs: dict[str, Tensor] = {}
    pairs: dict[str, str] = {}

    def note(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            outputs[names[module]] = output
        elif module.running_mean is not None:
            pairs.update({name: names[module] for name, each in outputs.items() if each is inputs[0]})

    hooks = [module.register_forward_hook(note) for module in names]
    vectors = backbone(pixels)
    for hook in hooks:
        hook.remove()
    return vectors, list(pairs.items()) if len(set(pairs.values())) == len(pairs) else []
