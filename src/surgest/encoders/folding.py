"""Folding batch norms into the convolutions before them, which spares a frozen model a pass over every map."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from surgest.encoders.backbone import Backbone


@torch.no_grad()
def fold_batch_norms(backbone: Backbone) -> None:
    """It is undone if the vectors change, as they do where a convolution also feeds something else."""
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
