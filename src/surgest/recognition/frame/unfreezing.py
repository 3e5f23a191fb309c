"""Choosing which weights of a backbone learn: none, all, those of its last blocks, or low-rank adapters."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from surgest.core.errors import InputError
from surgest.core.wording import counted
from surgest.encoders.backbones.network import Backbone
from surgest.recognition.frame.settings import FinetuneSettings

CONTAINERS = nn.Sequential | nn.ModuleList


@contextmanager
def unfrozen(backbone: Backbone, settings: FinetuneSettings) -> Iterator[None]:
    """Let just the weights that are to learn require a gradient. Afterwards it is a plain backbone again."""
    backbone.requires_grad_(settings.mode == "all")
    if settings.mode in ("frozen", "all"):
        yield
        return
    modules = _from_last_blocks(backbone, settings.blocks if settings.mode == "last_blocks" else settings.lora_blocks)
    if settings.mode == "last_blocks":
        for module in modules.values():
            module.requires_grad_(True)
        yield
        return

    from peft import LoraConfig, get_peft_model

    names = [
        name
        for name, module in modules.items()
        if isinstance(module, nn.Linear) or (isinstance(module, nn.Conv2d) and module.groups == 1)
    ]
    config = LoraConfig(
        r=settings.lora_rank, lora_alpha=settings.lora_alpha, target_modules="|".join(map(re.escape, names))
    )
    adapted = get_peft_model(backbone, config)
    yield
    adapted.merge_and_unload()


def _from_last_blocks(backbone: Backbone, count: int | None) -> dict[str, nn.Module]:
    """Return the modules that run from the start of the last `count` blocks on, or of all blocks."""
    ran = _running_order(backbone)
    blocks = _blocks(backbone)
    starts = [place for place, module in enumerate(ran.values()) if module in blocks]
    if len(starts) < (count or 1):
        raise InputError(
            f"{backbone.name!r} runs {counted(len(starts), 'block')}, so the last {count or 1} cannot be fine-tuned"
        )
    # A pooler runs, but its output is never used.
    return {name: ran[name] for name in list(ran)[starts[-count if count else 0] :] if "pooler" not in name}


def _blocks(backbone: Backbone) -> set[nn.Module]:
    """Return the innermost members of stacks that have several matrices. Libraries name blocks as they like."""
    members = {
        member
        for stack in backbone.modules()
        if isinstance(stack, CONTAINERS)
        for member in stack.children()
        if not isinstance(member, CONTAINERS) and sum(weights.ndim > 1 for weights in member.parameters()) > 1
    }
    return {member for member in members if members.isdisjoint(list(member.modules())[1:])}


def _running_order(backbone: Backbone) -> dict[str, nn.Module]:
    names, ran = {module: name for name, module in backbone.named_modules()}, {}

    def note(module: nn.Module, inputs: object) -> None:
        ran[names[module]] = module

    with ExitStack() as hooks, torch.no_grad():
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(note))
        backbone(backbone.blank())
    return ran
