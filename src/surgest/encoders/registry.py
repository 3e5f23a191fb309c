"""Every input that params.yaml can name, by its `kind`, and the types of the settings that hold one."""

from collections.abc import Mapping
from functools import partial
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from surgest.core.names import suggest
from surgest.core.settings import Settings
from surgest.encoders.backbone import BackboneEncoder
from surgest.encoders.base import Encoder, VideoEncoder
from surgest.encoders.pictures import PictureEncoder

# Each module is imported when its kind is first used.
ENCODERS = {
    "flow": "surgest.encoders.flow:FlowEncoder",
    "edges": "surgest.encoders.edges:EdgeEncoder",
    "colours": "surgest.encoders.colours:ColourEncoder",
    **dict.fromkeys(("timm", "torchvision", "huggingface"), "surgest.encoders.image_model:ImageModelEncoder"),
    "video": "surgest.encoders.video_model:VideoModelEncoder",
    "sensors": "surgest.encoders.sensors:SensorEncoder",
}


def encoder_types(interface: type[Encoder] = Encoder) -> dict[str, type[Encoder]]:
    """Return the classes of the registered encoders that have this interface, by kind."""
    return {kind: cls for kind, name in ENCODERS.items() if issubclass(cls := resolve_name(name), interface)}


def by_kind(interface: type[Encoder], **others: type[Settings]) -> BeforeValidator:
    """Return a validator that reads a mapping as the class that its `kind` names: a registered one, or of `others`."""
    return BeforeValidator(partial(_parsed, interface, others))


def _parsed(interface: type[Encoder], others: Mapping[str, type[Settings]], given: Any) -> Any:
    if isinstance(given, Settings):
        return given
    if not isinstance(given, dict) or "kind" not in given:
        raise ValueError(f"an encoder needs a `kind`, as in {{kind: flow}} (got {given!r})")
    kind = str(given["kind"])
    if kind in others:
        return others[kind].model_validate(given)
    if kind not in ENCODERS or not issubclass(cls := resolve_name(ENCODERS[kind]), interface):
        raise ValueError(f"no encoder of kind {kind!r} can be used here; {suggest(kind, encoder_types(interface))}")
    return cls.model_validate(given)


AnyEncoder = Annotated[SerializeAsAny[Encoder], by_kind(Encoder)]
AnyVideoEncoder = Annotated[SerializeAsAny[VideoEncoder], by_kind(VideoEncoder)]
AnyBackbone = Annotated[SerializeAsAny[BackboneEncoder], by_kind(BackboneEncoder)]
# What is stored of a case for a model. That is the pictures themselves if it learns from pixels.
AnyInput = Annotated[SerializeAsAny[Encoder], by_kind(Encoder, pictures=PictureEncoder)]
