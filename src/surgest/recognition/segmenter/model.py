"""A trained segmenter: its folder, and what it makes of a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch import nn

from surgest.core.grid import stretches
from surgest.core.timeline import Timeline, Window
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded, Encoding
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.segmenter.config import InputPlan, SegmenterConfig
from surgest.recognition.segmenter.decoding import Evidence, decode, pooled_evidence
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.training.device import best_device
from surgest.training.weights import load_weights, save_weights

if TYPE_CHECKING:
    from surgest.recognition.frame.model import FrameModel


@dataclass(frozen=True)
class Segmenter(Recogniser):
    config: SegmenterConfig
    # Each encoder's networks.
    networks: Sequence[Sequence[SegmenterNetwork]]
    # The frame model of each encoder that it fine-tuned, by that encoder's place.
    finetuned: Mapping[int, "FrameModel"] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Segmenter":
        config = SegmenterConfig.read(folder / "config.json")
        networks = [
            [SegmenterNetwork(each, width, len(config.taxonomy.gestures), read.cell_shape) for each in plan.networks]
            for plan, width, read in zip(config.plans, config.input_widths, config.inputs, strict=True)
        ]
        load_weights(in_one_module := nn.ModuleList(chain(*networks)), folder)
        in_one_module.to(best_device()).eval()
        finetuned = {}
        for index in config.settings.finetuned:
            # This is imported late, since few segmenters fine-tune anything.
            from surgest.recognition.frame.model import FrameModel

            finetuned[index] = FrameModel.load(folder / f"encoder_{index}")
        return cls(config, networks, finetuned)

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        save_weights(nn.ModuleList(chain(*self.networks)), folder)
        for index, model in self.finetuned.items():
            model.save(folder / f"encoder_{index}")

    def encode(self, inputs: Sequence[Encoded]) -> list[Encoding]:
        return [
            self.finetuned[index].encode(each) if index in self.finetuned else cast(Encoding, each)
            for index, each in enumerate(inputs)
        ]

    def probabilities(self, encodings: Sequence[Encoded]) -> Probabilities:
        return self.evidence(encodings).probabilities

    def recognise(self, encodings: Sequence[Encoded], window: Window) -> tuple[Probabilities, Timeline]:
        evidence = self.evidence(encodings)
        timeline = decode(evidence, self.config.priors, self.config.settings.decoding).within(window)
        return evidence.probabilities, self.config.calibration.of_timeline(timeline)

    def is_out_of_distribution(self, encodings: Sequence[Encoded]) -> bool:
        return self.config.is_out_of_distribution(self.encode(encodings))

    def evidence(self, inputs: Sequence[Encoded]) -> Evidence:
        """Return what the networks of all encoders say together."""
        config, encodings = self.config, self.encode(inputs)
        config.check_widths(encodings)
        parts = zip(self.networks, encodings, config.settings.encoders, config.plans, strict=True)
        logits = np.array([input_logits(*each, config.settings) for each in parts])
        weights = np.array([plan.weight for plan in config.plans])
        return pooled_evidence(logits, weights, encodings[0].samples, config.taxonomy.gestures, config.rate_hz)


def input_logits(
    networks: Sequence[SegmenterNetwork],
    encoding: Encoding,
    encoder: Encoder,
    plan: InputPlan,
    settings: SegmenterSettings,
) -> np.ndarray:
    """Return the mean logits (n, outputs) of one encoder's networks, which are NaN where its input is missing."""
    logits = np.full((len(encoding.samples), networks[0].n_outputs), np.nan, np.float32)
    present = encoding.present()
    rows = encoding.samples.searchsorted(present.samples)
    vectors = network_input(present, encoder, settings) if len(rows) else present.vectors
    for part in stretches(present.samples):
        smoothed = moving_mean(vectors[part], plan.stride)
        # A network reads every `stride`-th sample, so it runs once from each of the first ones.
        for first in range(min(plan.stride, len(smoothed))):
            read = slice(first, None, plan.stride)
            logits[rows[part][read]] = np.mean([_logits(network, smoothed[read]) for network in networks], axis=0)
    return logits


def moving_mean(vectors: np.ndarray, length: int) -> np.ndarray:
    """Return the mean of the `length` vectors around each of an unbroken stretch (n, width), in their precision."""
    if length == 1:
        return vectors
    # PyTorch widens half precision many times faster than NumPy.
    padded = torch.from_numpy(np.pad(vectors, ((length // 2, (length - 1) // 2), (0, 0)), "edge"))
    mean = padded[: len(vectors)] / length
    for shift in range(1, length):
        mean.add_(padded[shift : shift + len(vectors)], alpha=1 / length)
    return mean.numpy()


@torch.inference_mode()
def _logits(network: nn.Module, vectors: np.ndarray) -> np.ndarray:
    """Return the last stage's logits for the labels, for a start and an end, and for a gap."""
    last = network(torch.from_numpy(vectors).to(best_device()))[-1]
    return torch.cat([last.actions, last.boundaries, last.gaps], dim=1).cpu().numpy()


def network_input(encoding: Encoding, encoder: Encoder, settings: SegmenterSettings) -> np.ndarray:
    """Return the vectors, centred if the encoder asks for that. A causal model may know only the mean so far."""
    if not encoder.frozen.is_centred:
        return encoding.vectors
    centred = encoding.centred_on_past if settings.network.causal == "all" else encoding.centred
    return centred(encoder.frozen.centring_samples).vectors
