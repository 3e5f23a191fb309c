"""The settings of the track model, and its config.json."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt, SerializeAsAny

from surgest.annotations.track_settings import TrackSettings
from surgest.core.names import folded
from surgest.core.settings import Settings
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.base import Encoder
from surgest.encoders.flow import FLOW
from surgest.encoders.image_model import PATCHES
from surgest.encoders.registry import AnyEncoder, by_kind
from surgest.recognition.out_of_distribution import OutOfDistributionDetector
from surgest.recognition.recogniser import RecogniserConfig
from surgest.recognition.settings import Distillation
from surgest.recognition.tracks.gesture_input import GestureEncoder


class TrackModelSettings(Settings):
    # What it may read, beside the predicted gestures. It keeps those that help. With `pooling: tokens`, an image
    # model's patches are also scored one by one, which finds an instrument's tip.
    encoders: tuple[AnyEncoder, ...] = Field((PATCHES, FLOW), min_length=1)
    # Its inputs are weighed by how they do on surgeons who are left out of its training, in up to so many folds.
    inner_folds: PositiveInt = 4
    # With `true`, the final model learns from the fold models' labels in place of the annotations, and so gives less
    # of its cases away.
    distillation: Distillation = None


class LearnedTrackSettings(TrackSettings):
    """The section `tracks` of params.yaml."""

    # The model that learns them.
    model: TrackModelSettings = TrackModelSettings()

    @property
    def train(self) -> bool:
        """Return whether there is a model to train."""
        return bool(self.learn)

    @property
    def taxonomy(self) -> Taxonomy:
        """Return the labels to learn as a table of tracks has them, each with its spelling in params.yaml."""
        return Taxonomy(labels={folded(label): label for label in self.learn})


class View(Settings):
    """One way to read an input.

    That is sample by sample, as its mean over each predicted gesture, by how often the motion reverses in each, as it
    does when a step is tried again, or patch by patch.
    """

    # The input's place among the model's.
    input: int
    by: Literal["sample", "gesture", "reversal", "patch"]

    @property
    def needs_gestures(self) -> bool:
        return self.by in ("gesture", "reversal")


class TrackConfig(RecogniserConfig):
    """The config.json of a track model."""

    settings: TrackModelSettings
    # The inputs that earned their place, and the width of each one's vectors.
    kept: tuple[Annotated[SerializeAsAny[Encoder], by_kind(Encoder, gestures=GestureEncoder)], ...]
    input_widths: tuple[int, ...]
    views: tuple[View, ...]
    # A detector for each input but the gestures, by its place.
    detectors: dict[int, OutOfDistributionDetector]
    # The probability from which a label counts as present. A label that no training case showed has none.
    thresholds: dict[str, float]
    # For each label, each input's share of the weights.
    shares: dict[str, tuple[float, ...]]

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        return self.kept
