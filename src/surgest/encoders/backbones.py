"""Loading a backbone of any kind as it was published, and storing it in a folder."""

from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from surgest.core.errors import InputError
from surgest.encoders.backbone import Backbone
from surgest.encoders.hub_storage import load_hub_weights, save_hub_weights
from surgest.encoders.image_models import load_image_model
from surgest.encoders.settings import BackboneSettings
from surgest.encoders.video_models import load_video_model
from surgest.runtime.offline import stay_offline
from surgest.training.weights import load_weights, save_weights


def load_backbone(settings: BackboneSettings, architecture: Mapping[str, Any] | None = None) -> Backbone:
    """Given a stored `architecture`, nothing is downloaded, and the weights are left for the caller to load."""
    stay_offline()
    wanted = settings if architecture is None else settings.model_copy(update={"pretrained": False})
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            if wanted.kind == "video":
                backbone = Backbone(load_video_model(wanted, architecture), settings)
            else:
                backbone = Backbone(load_image_model(wanted, architecture), settings)
        # A video model states its size, which has been checked, and a trial clip can take a minute.
        if settings.kind != "video":
            with torch.no_grad():
                backbone(backbone.blank())
    except (OSError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(
            f"the {settings.kind} model {settings.model!r} cannot encode {settings.width}x{settings.height} "
            f"pictures: {error}"
        ) from error
    return backbone


def save_backbone(backbone: Backbone, folder: Path) -> None:
    """The caller stores `backbone.settings` and `backbone.architecture`, which `read_backbone` needs."""
    # An image tower that is no model of its own has no saving of its own.
    if backbone.architecture and hasattr(backbone.model, "save_pretrained"):
        save_hub_weights(backbone, folder)
    else:
        save_weights(backbone, folder)


def read_backbone(settings: BackboneSettings, architecture: Mapping[str, Any] | None, folder: Path) -> Backbone:
    """What `save_backbone` wrote, or a state dict of format 1. It is on the CPU, and nothing is downloaded."""
    if not architecture:
        backbone = load_backbone(settings, {})
        load_weights(backbone, folder)
        return backbone
    try:
        backbone = load_backbone(settings, architecture)
        load_hub_weights(backbone, folder)
    except Exception as error:  # The library's errors share no narrower base.
        saved_under, installed = architecture.get("transformers_version"), version("transformers")
        remedy = "" if saved_under == installed else f"; install transformers=={saved_under}, or train it again"
        raise InputError(
            f"{folder}: its weights were saved under transformers {saved_under}, "
            f"and cannot be loaded under {installed} ({error}){remedy}"
        ) from error
    return backbone
