"""The segmenter and the live model as recognition methods. PyTorch is imported late, as for the frame model."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

from surgest.encoders.base import channels_read
from surgest.recognition.method import Method, Sections
from surgest.recognition.recogniser import Recogniser, Training
from surgest.recognition.segmenter.ablations import variants
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.settings import DEFAULT_ENCODERS, SegmenterSettings, live_settings

MEMORISING: dict[str, Any] = {
    "profile": "quick",
    "network": {"blocks": 1, "decoders": 0, "input_dropout": 0},
    "loss": {"label_smoothing": 0, "similarity": 0, "dice": 0},
    "augmentation": {"speed": 1, "unevenness": 0, "shift": 0, "zoom": 1, "splice": 0, "mixup": 0},
    "schedule": {"epochs": 3, "warmup_epochs": 0, "learning_rate": 0.005, "weight_decay": 0},
}


class SegmenterMethod(Method):
    """A temporal network that finds gestures and their boundaries, with priors on their order and duration."""

    name = "segmenter"
    version = 1
    config_type = SegmenterConfig
    takes_missing_inputs = True

    settings: SegmenterSettings

    @property
    def start_from(self) -> str | None:
        return self.settings.start_from

    @property
    def leaves_gaps(self) -> bool:
        return self.settings.network.gaps

    @property
    def reads_unannotated(self) -> bool:
        return self.settings.self_training

    @property
    def architecture(self) -> dict[str, Any]:
        if self.settings.self_configuring:
            return {}
        network = {key: value for key, value in self.settings.network if key not in ("dropout", "input_dropout")}
        others = self.settings.model_dump(mode="json", include={"encoders", "networks_per_encoder", "input_networks"})
        return {f"segmenter.{key}": value for key, value in others.items()} | {
            f"segmenter.network.{key}": value for key, value in network.items()
        }

    def fit(self, training: Training) -> tuple[Recogniser, dict[str, Any]]:
        from surgest.recognition.segmenter.training import fit_segmenter, labelled_by_first_model

        if self.settings.self_training:
            training = replace(training, cases=[*training.cases, *labelled_by_first_model(training, self.settings)])
        model, histories = fit_segmenter(training, self.settings)
        return model, {f"network_{number}": asdict(each) for number, each in enumerate(histories, start=1)}

    @classmethod
    def load(cls, folder: Path, decoder_folder: Path | None = None) -> Recogniser:
        from surgest.recognition.segmenter.model import Segmenter

        return Segmenter.load(folder)

    def with_channels(self, channels: tuple[str, ...]) -> Self:
        """Return the method as it is trained on a cohort. With no channels, it does without sensors if it may."""
        others = tuple(each for each in self.encoders if each.input.source != "sensors")
        if channels or not others or not (self.settings.self_configuring or self.encoders == DEFAULT_ENCODERS):
            return super().with_channels(channels)
        return self.with_settings(self.settings.model_copy(update={"encoders": others}))

    def as_trained(self, folder: Path) -> Self:
        kept = SegmenterConfig.read(folder / "config.json").settings.encoders
        return self.with_settings(self.settings.model_copy(update={"encoders": kept}))

    def memorising(self) -> Self:
        return self.with_settings(SegmenterSettings(**MEMORISING, encoders=(self.encoders[0].frozen,)))

    def training_seconds(self, case_samples: Sequence[float]) -> float:
        from surgest.recognition.segmenter.training import training_seconds

        return training_seconds(case_samples, self.with_channels(channels_read(self.encoders)).settings)

    def from_annotations_alone(self) -> Self:
        changes = {"start_from": None, "distillation": None, "self_training": False}
        return self.with_settings(self.settings.model_copy(update=changes))

    def ablations(self, params: Sections) -> dict[str, Self]:
        by_name = variants(self.from_annotations_alone().settings, params.section("ablation").encoders)
        return {name: self.with_settings(settings) for name, settings in by_name.items()}


class LiveMethod(SegmenterMethod):
    """A causal temporal network, which labels each picture from those before it, for `surgest watch`."""

    name = "live"
    other_sections = ("segmenter",)
    may_start_afresh = True
    calibrated = False
    shares_encodings_with = "segmenter"

    @classmethod
    def of(cls, params: Sections) -> Self:
        return cls(settings=live_settings(params.section("segmenter"), params.section("live")))

    @property
    def section(self) -> str:
        return "segmenter"

    @property
    def architecture(self) -> dict[str, Any]:
        """Return nothing, since it takes the networks of a bundle's live model as they are."""
        return {}
