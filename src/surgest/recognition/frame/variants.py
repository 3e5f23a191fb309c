"""The variants of the frame model that its paper compares in Figure 5."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from surgest.encoders.backbone import BackboneEncoder
from surgest.recognition.frame.settings import FrameSettings
from surgest.storage.schema import overlaid


def variants(base: FrameSettings, backbones: Sequence[BackboneEncoder]) -> dict[str, FrameSettings]:
    """By name. The first is the baseline, and each other differs from it in one thing; the last is `base` itself."""
    names = [f"{number}. {PurePath(each.model).name}" for number, each in enumerate(backbones, start=1)]

    def variant(backbone: BackboneEncoder, head: str = "linear", mode: str = "frozen") -> FrameSettings:
        changes: dict[str, Any] = {"backbone": backbone, "head": head, "finetune": {"mode": mode}}
        return FrameSettings(**overlaid(base.model_dump(exclude={"backbone"}), changes))

    return {
        **{f"{name}, frozen, linear head": variant(each) for name, each in zip(names, backbones, strict=True)},
        f"{names[0]}, frozen, transformer head": variant(backbones[0], head="transformer"),
        f"{names[0]}, last blocks, linear head": variant(backbones[0], mode="last_blocks"),
        f"{names[0]}, LoRA, linear head": variant(backbones[0], mode="lora"),
        "as in params.yaml": base,
    }
