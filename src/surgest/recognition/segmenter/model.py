"""A trained segmenter: its folder, and what it makes of a recording."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from surgest.core.grid import stretches
from surgest.core.timeline import Timeline, Window
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded, Encoding
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.decoding import Evidence, decode
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.training.device import best_device
from surgest.training.weights import load_weights, save_weights

if TYPE_CHECKING:
    from surgest.recognition.frame.model import FrameModel


@dataclass(frozen=True)
class Segmenter(Recogniser):
    config: SegmenterConfig
    # The networks of the first encoder come first, and then those of the next.
    networks: nn.ModuleList
    # The frame model of each encoder that it fine-tuned, by that encoder's place.
    finetuned: Mapping[int, "FrameModel"] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> "Segmenter":
        config = SegmenterConfig.read(folder / "config.json")
        networks = nn.ModuleList(
            SegmenterNetwork(config.settings.network_for(encoder), width, len(config.taxonomy.gestures))
            for encoder, width in zip(config.settings.encoders, config.input_widths, strict=True)
            for _ in range(config.settings.networks_per_encoder)
        )
        load_weights(networks, folder)
        finetuned = {}
        for index in config.settings.finetuned:
            # This is imported late, since few segmenters fine-tune anything.
            from surgest.recognition.frame.model import FrameModel

            finetuned[index] = FrameModel.load(folder / f"encoder_{index}")
        return cls(config, networks.to(best_device()).eval(), finetuned)

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        save_weights(self.networks, folder)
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
        """Return the weighted mean of the networks' logits, which is a geometric mean of their probabilities.

        A network counts only at the samples at which its input is present.
        """
        config, settings, encodings = self.config, self.config.settings, self.encode(inputs)
        config.check_widths(encodings)
        labels, samples, networks = config.taxonomy.gestures, encodings[0].samples, iter(self.networks)
        shape = len(self.networks), len(samples), len(labels) + 2 + settings.network.gaps
        logits, weights, place = np.zeros(shape, np.float32), np.zeros((*shape[:2], 1)), 0
        for encoding, encoder in zip(map(Encoding.present, encodings), settings.encoders, strict=True):
            rows = samples.searchsorted(encoding.samples)
            vectors = network_input(encoding, encoder, settings) if len(rows) else encoding.vectors
            for network in islice(networks, settings.networks_per_encoder):
                for part in stretches(encoding.samples):
                    logits[place, rows[part]] = _logits(network, vectors[part])
                weights[place, rows], place = settings.network_weights[place], place + 1
        total = weights.sum(axis=0)
        mean = (weights * logits).sum(axis=0) / np.where(total, total, 1)
        actions, boundaries, gaps = np.split(mean, [len(labels), len(labels) + 2], axis=1)
        probabilities = Probabilities.on_grid(samples, softmax(actions, axis=1), labels, config.rate_hz)
        # Where every input is missing, nothing is labelled.
        gaps = np.where(total, gaps if gaps.size else -np.inf, np.inf)
        return Evidence(probabilities, boundaries, gaps[:, 0])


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
