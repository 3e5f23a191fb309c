"""Every model, with made-up cases that it learns in seconds, for `surgest check-gpu`. Nothing is downloaded."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch

from surgest.encoders.backbone import BackboneEncoder, backbone_encoders
from surgest.encoders.base import VideoEncoder
from surgest.encoders.edges import EDGES
from surgest.encoders.encoding import Encoded
from surgest.encoders.flow import FLOW
from surgest.encoders.image_model import DINOV2, ImageModelEncoder
from surgest.encoders.preprocessing import Preprocessor
from surgest.encoders.video_model import VideoModelEncoder
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.learners.base import TrainingSet
from surgest.outcomes.learners.transformer import Transformer
from surgest.outcomes.settings import TransformerSettings
from surgest.recognition.method import Method
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.registry import GESTURE_METHODS, METHODS, TITLES
from surgest.recognition.segmenter.network import Recurrence
from surgest.storage.hashing import hash_values
from surgest.style.cases import StyleCase
from surgest.style.model import StyleModel, Vision
from surgest.style.training import train_style_model
from surgest.training.device import best_device
from surgest.training.search_space import changed
from surgest.workspace.params import Params

LABELS = 3
# The image model has a workload of its own.
SEGMENTER = {"encoders": [FLOW, EDGES]}
PARAMS = Params.parse({"taxonomy": {"labels": ["a", "b", "c"]}, "segmenter": SEGMENTER}, "check-gpu")
RESNET = ImageModelEncoder(kind="torchvision", model="resnet18", pretrained=False, width=64, height=64)
# What the published models change from the library's defaults.
VIDEO_MODELS: dict[str, dict[str, Any]] = {
    "TimeSformer-HR": {"model_type": "timesformer", "image_size": 448, "num_frames": 16},
    "VideoMAE": {"model_type": "videomae"},
    "ViViT": {"model_type": "vivit"},
}
TINY: dict[str, Any] = {
    "image_size": 32,
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
}
LONG_SAMPLES = round(4 * 3600 * PARAMS.rate_hz)
SHORT = {"schedule": {"epochs": 1, "warmup_epochs": 0}}


@dataclass(frozen=True)
class Workload:
    """One model to try. Its functions run on `best_device()`."""

    name: str
    # Given a model's folder, a function that predicts (samples, values) for a case that did not train it.
    load: Callable[[Path], Callable[[], np.ndarray]]
    # It gives a trained model that has `save(folder)`. A frozen encoder has none.
    fit: Callable[[], Any] | None = None
    # How many samples it trains on, over all epochs.
    training_samples: int = 0
    # The right label of each predicted sample. None for a model that is too large to train on a CPU as well.
    truth: np.ndarray | None = None


def workloads(scratch: Path, small: bool) -> Iterator[Workload]:
    """Yield a workload for every model. `small` shrinks the video models, and trains for one epoch."""
    # The phase model runs on the CPU, so only its encoder needs a trial.
    methods = {TITLES[name]: PARAMS.method(name) for name in GESTURE_METHODS}
    for encoder in backbone_encoders(
        dict.fromkeys(encoder for name in METHODS for encoder in PARAMS.method(name).inputs)
    ):
        yield _frozen_encoder(encoder, 4 if small else 64)
    for title, method in methods.items():
        yield _recogniser(title, _changed(method, SHORT) if small else method, scratch, 64 if small else 512)
    yield _long_lstm(small)
    yield _style(small)
    yield _outcome_transformer(small)
    yield from _finetunings(PARAMS.method("frame_model"), scratch, small)


def _finetunings(method: Method, scratch: Path, small: bool) -> Iterator[Workload]:
    from transformers import AutoConfig

    def tuned(backbone: BackboneEncoder, windows: int, windows_at_once: int) -> Method:
        changes = {
            "backbone": backbone.model_dump(),
            "finetune": {"mixed_precision": True, "windows_at_once": windows_at_once},
            "windows_per_epoch": 4 if small else windows,
            "batch_windows": 4,
            "overlap": 1,
        }
        return _changed(method, changes | (SHORT if small else {"schedule": {"epochs": 3}}))

    yield _recogniser("Fine-tuning ResNet-18", tuned(RESNET, 64, 4), scratch, 64 if small else 128)
    for name, changes in VIDEO_MODELS.items():
        config = AutoConfig.for_model(**changes | (TINY if small else {}))
        config.save_pretrained(scratch / name)
        size = config.image_size
        backbone = VideoModelEncoder(model=str(scratch / name), pretrained=False, width=size, height=size)
        # One clip is all that a CPU has the time for.
        yield _recogniser(f"Fine-tuning {name}", tuned(backbone, 16, 1), scratch, 64, backbone.clip_samples)


def _recogniser(name: str, method: Method, scratch: Path, samples: int, only_predicts: int | None = None) -> Workload:
    def case(seed: int, length: int) -> TrainingCase:
        gestures = np.arange(length) // (9 + seed)
        labels = (gestures + seed) % LABELS
        encodings = [_encoded(encoder, labels, np.random.default_rng(seed), scratch) for encoder in method.inputs]
        return TrainingCase(
            encodings, labels, gestures, "site", f"surgeon {seed}", simulated=True, inputs=method.inputs
        )

    held_out, cases = case(0, only_predicts or samples), [case(seed, samples) for seed in range(1, 5)]
    training, settings = Training(cases, PARAMS.taxonomy, PARAMS.rate_hz, seed=0), method.settings

    def load(folder: Path) -> Callable[[], np.ndarray]:
        recogniser = method.load(folder)
        return lambda: recogniser.probabilities(held_out.encodings_of(recogniser.config.inputs)).values

    # An epoch is a pass over the cases, unless the method draws a set number of windows.
    drawn = getattr(settings, "windows_per_epoch", 0) * getattr(settings, "window_samples", 0)
    trained = (drawn or len(cases) * samples) * settings.schedule.epochs
    return Workload(name, load, lambda: method.fit(training)[0], trained, None if only_predicts else held_out.labels)


def _encoded(encoder: Any, labels: np.ndarray, rng: np.random.Generator, scratch: Path) -> Encoded:
    """Return a video encoder's output in which each label has its colour, or its vector, under the noise."""
    blank = av.VideoFrame.from_ndarray(np.zeros((encoder.height, encoder.width, 3), np.uint8))
    (picture,) = Preprocessor([encoder], 1, None)(0, blank)
    shape = encoder.model_copy(update={"pretrained": False}).load(1)(picture[None], None).shape[1:]
    if len(shape) > 1:
        values = _pictures(encoder, labels, rng)
    else:
        values = np.random.default_rng(0).random((LABELS, *shape))[labels] + rng.random((len(labels), *shape))
    with encoder.stored_as.writer(path := scratch / hash_values(encoder.model_dump(), labels.tolist())) as append:
        append(np.arange(len(labels)), values)
    return encoder.stored_as.read(path)


def _pictures(encoder: VideoEncoder, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    noise = rng.integers(128, size=(len(labels), encoder.height, encoder.width, 3), dtype=np.uint8)
    return noise + 127 * np.eye(LABELS, dtype=np.uint8)[labels, None, None]


def _frozen_encoder(encoder: BackboneEncoder, samples: int) -> Workload:
    pictures = _pictures(encoder, np.arange(samples) % LABELS, np.random.default_rng(0))

    def load(folder: Path) -> Callable[[], np.ndarray]:
        # The GPU's narrower type is held to the CPU's float32.
        changes: dict[str, Any] = {"pretrained": False, "int8": False, "half_precision": best_device().type != "cpu"}
        # Hugging Face would download the architecture, and timm has the same one built in.
        changes |= {"kind": "timm", "model": "vit_small_patch14_reg4_dinov2"} if encoder.model == DINOV2.model else {}
        return partial(encoder.model_copy(update=changes).load(PARAMS.rate_hz), pictures, None)

    return Workload(f"Frozen {encoder.model}", load)


def _long_lstm(small: bool) -> Workload:
    width = 4 if small else PARAMS.segmenter.network.width
    features = torch.from_numpy(np.random.default_rng(0).random((LONG_SAMPLES, width), np.float32))

    def load(folder: Path) -> Callable[[], np.ndarray]:
        torch.manual_seed(0)
        blocks = [Recurrence(width, causal).to(best_device()).eval() for causal in (False, True)]
        inputs = features.to(best_device())
        # The residual is taken off, since it would hide an error of the LSTM.
        return torch.inference_mode()(lambda: torch.cat([block(inputs) - inputs for block in blocks], 1).cpu().numpy())

    return Workload("LSTM over four hours", load)


def _style(small: bool) -> Workload:
    settings = PARAMS.style.changed(prompt_encoder=None, fit_epochs=False, **SHORT if small else {})
    labels, rng = np.arange(30) % LABELS, np.random.default_rng(0)
    held_out, *cases = (
        StyleCase(labels, f"surgeon {number % 2}", pictures=rng.random((len(labels), 8), np.float32))
        for number in range(9)
    )
    vision = Vision(encoders=PARAMS.encode.encoders, rate_hz=PARAMS.rate_hz)

    def load(folder: Path) -> Callable[[], np.ndarray]:
        model = StyleModel.load(folder)
        return lambda: model.forecasts(held_out)[:-1, 0]

    def fit() -> StyleModel:
        return train_style_model(cases, PARAMS.taxonomy, settings, 0, vision, simulated=True)[0]

    return Workload("Style model", load, fit, len(cases) * len(labels) * settings.schedule.epochs, labels)


def _outcome_transformer(small: bool) -> Workload:
    """Return the outcome transformer on the device. A study keeps it on the CPU, where it is quick enough."""
    settings = TransformerSettings.model_validate(SHORT if small else {})
    features, held_out = np.random.default_rng(0).normal(size=(2, 200, 10)).astype(np.float32)
    kind = kind_of(Outcome(kind="binary", better="higher"))

    def fit() -> Transformer:
        with best_device():
            return Transformer.fit([TrainingSet(features, 1.0 * (features[:, 0] > 0))], kind.link, settings, 0)[0]

    def load(folder: Path) -> Callable[[], np.ndarray]:
        network = Transformer.load(folder, features.shape[1], settings).to(best_device())

        @torch.inference_mode()
        def predict() -> np.ndarray:
            chances = network(torch.from_numpy(held_out).to(best_device())).sigmoid().cpu().numpy()
            return np.column_stack([1 - chances, chances])

        return predict

    return Workload("Outcome transformer", load, fit, len(features) * settings.schedule.epochs, held_out[:, 0] > 0)


def _changed(method: Method, changes: dict[str, Any]) -> Method:
    return method.with_settings(changed(method.settings, changes))
