"""Loading a checkpoint into a timm or torchvision model. No code of the file runs, and no weight stays random."""

import argparse
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.encoders.backbones.network import Backbone
from surgest.encoders.checkpoint import Checkpoint

# Of several copies of a network, the running average is the one that its authors evaluate.
AVERAGED = re.compile(r"(^|[._])(teacher|ema)[._]")
# Weights that change a vision transformer's output, and belong to no layer.
LOOSE_WEIGHTS = ("reg_token", "dist_token")

Weights = dict[str, Tensor]


class _Inert:
    """It stands in for each class or function that a pickle names beside its tensors, such as its options."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


@torch.no_grad()
def load_checkpoint(backbone: Backbone, checkpoint: Checkpoint) -> None:
    """Give a backbone the checkpoint's weights, or raise an InputError if it needs one that the file lacks."""
    model, expected = backbone.model, backbone.model.state_dict()
    found = _network_in(dict(_named_tensors(_read(checkpoint.located()))), model, checkpoint)
    fitting = _fitting(found, model)
    layers = {name.partition(".")[0] for name in fitting} | set(LOOSE_WEIGHTS)
    # A smaller architecture can have a part of a larger one's weights, with the same shapes.
    unknown = [name for name in found if name not in expected and name.partition(".")[0] in layers]
    if unknown := [name for name in unknown if not name.endswith(("relative_position_index", "attn_mask"))]:
        raise InputError(f"{checkpoint.file}: is of another architecture, since {backbone.name} has no {unknown[0]}")
    missing = [name for name, tensor in expected.items() if name not in fitting and tensor.is_floating_point()]
    # A classifier is never run, and may be missing. Any weight that is run carries its NaN into the vector.
    model.load_state_dict(expected | fitting | {name: expected[name] * torch.nan for name in missing})
    if backbone(backbone.noise()).isnan().any():
        cause = f"lacks {missing[0]}, or has it in another shape" if missing else "holds weights that are no numbers"
        raise InputError(f"{checkpoint.file}: does not fit {backbone.name}, since it {cause}")
    for name in missing:
        expected[name].zero_()
    for scaling, given in (backbone.mean, checkpoint.mean), (backbone.std, checkpoint.std):
        if given:
            scaling.copy_(torch.tensor(given).view_as(scaling))


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            # After the length of its header, a safetensors file has JSON.
            if file.read(9)[8:] == b"{":
                return safetensors.torch.load(path.read_bytes())
        stand_ins: list[Any] = [argparse.Namespace]
        with suppress(ValueError):  # PyTorch cannot list them in its older format.
            stand_ins = [(_Inert, name) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path)]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # The libraries' errors share no narrower base, and advise to run the file's code.
        raise InputError(
            f"{path}: is damaged, or no checkpoint that can be read without running its code; ask for its "
            "state_dict as a `.pth` or safetensors file"
        ) from error


def _named_tensors(content: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield the tensors in nested mappings, each under its keys joined by dots."""
    for key, value in content.items() if isinstance(content, Mapping) else ():
        if isinstance(value, Tensor):
            yield f"{prefix}{key}", value
        else:
            yield from _named_tensors(value, f"{prefix}{key}.")


def _network_in(tensors: Weights, model: nn.Module, checkpoint: Checkpoint) -> Weights:
    """Return the tensors under the prefix at which most of the model's weights lie, by the model's names."""
    under = f"{checkpoint.under.strip('.')}." if checkpoint.under else ""
    prefixes = {name[: dot.end()] for name in tensors for dot in re.finditer(r"^|\.", name)}
    least = len(model.state_dict()) / 4
    groups = {
        prefix: {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
        for prefix in sorted(prefixes)
        if prefix.startswith(under)
    }
    networks = {prefix: _converted(group, model) for prefix, group in groups.items() if len(group) >= least}
    counts = {prefix: len(_fitting(network, model)) for prefix, network in networks.items()}
    if not any(counts.values()):
        held = f"its weights are named like {next(iter(tensors))}" if tensors else "it holds no state_dict"
        raise InputError(f"{checkpoint.file}: has no weights of this architecture{under and f' under {under}'}; {held}")
    best = [prefix for prefix, count in counts.items() if count == max(counts.values())]
    best = [prefix for prefix in best if AVERAGED.search(prefix)] or best
    first, *others = (_fitting(networks[prefix], model) for prefix in best)
    if any(
        other.keys() != first.keys() or not all(first[name].equal(other[name]) for name in first) for other in others
    ):
        raise InputError(
            f"{checkpoint.file}: holds this architecture under {listed(each.rstrip('.') for each in best)}; "
            f"choose one, as in `weights: {{file: {checkpoint.file}, under: {best[0].rstrip('.')}}}`"
        )
    return networks[best[0]]


def _converted(weights: Weights, model: nn.Module) -> Weights:
    """Return the weights as timm loads its own: renamed from their authors' layout, and fitted to the pictures."""
    if convert := getattr(inspect.getmodule(model), "checkpoint_filter_fn", None):
        with suppress(KeyError, IndexError, ValueError, RuntimeError, AssertionError):
            return max(convert(dict(weights), model), weights, key=lambda each: len(_fitting(each, model)))
    return weights


def _fitting(weights: Weights, model: nn.Module) -> Weights:
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
    return {name: tensor for name, tensor in weights.items() if shapes.get(name) == tensor.shape}
