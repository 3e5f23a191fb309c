"""The interface that every encoder offers."""

from typing import Protocol

import numpy as np

from surgest.encoders.settings import EdgeSettings, EncoderSettings, FlowSettings


class Encoder(Protocol):
    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        """Vectors (n, width) for n consecutive samples, as `Preprocessor` gives them. Safe in several threads.

        `previous` is the sample before these, or None at the start of a recording or a window.
        """
        ...


def build_encoder(settings: EncoderSettings, rate_hz: float) -> Encoder:
    # Imported here, so that flow and edges do not wait for the model libraries.
    if isinstance(settings, FlowSettings):
        from surgest.encoders.flow import FlowEncoder, StabilisedFlowEncoder

        return (StabilisedFlowEncoder if settings.stabilise else FlowEncoder)(settings, rate_hz)
    if isinstance(settings, EdgeSettings):
        from surgest.encoders.edges import EdgeEncoder

        return EdgeEncoder(settings)
    from surgest.encoders.backbones import load_backbone
    from surgest.encoders.frozen import FrozenEncoder

    return FrozenEncoder(load_backbone(settings))
