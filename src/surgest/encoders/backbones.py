"""Loading a backbone of any kind."""

from collections.abc import Mapping
from typing import Any

import torch

from surgest.core.errors import InputError
from surgest.core.offline import stay_offline
from surgest.encoders.backbone import Backbone
from surgest.encoders.image_models import load_image_model
from surgest.encoders.settings import BackboneSettings
from surgest.encoders.video_models import load_video_model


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
