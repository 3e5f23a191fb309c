"""A trained frame model: its folder, and its probabilities for a recording."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from surgest.encoders.encoding import Encoding
from surgest.errors import InputError
from surgest.grid import stretches
from surgest.recognition.frame_settings import FrameConfig
from surgest.recognition.heads import FrameNetwork
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.windows import sliding_windows
from surgest.training.device import best_device
from surgest.training.weights import load_weights, save_weights

PREDICTION_BATCH_WINDOWS = 256


@dataclass(frozen=True)
class FrameModel:
    config: FrameConfig
    network: FrameNetwork

    @classmethod
    def untrained(cls, config: FrameConfig) -> "FrameModel":
        network = FrameNetwork(config.settings, config.input_width, len(config.taxonomy.gestures))
        return cls(config, network.to(best_device()).eval())

    @classmethod
    def load(cls, folder: Path) -> "FrameModel":
        model = cls.untrained(FrameConfig.read(folder / "config.json"))
        load_weights(model.network, folder)
        return model

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        save_weights(self.network, folder)

    def predict(self, encoding: Encoding) -> Probabilities:
        if encoding.vectors.shape[1] != self.config.input_width:
            raise InputError(f"the model takes {self.config.input_width} values (got {encoding.vectors.shape[1]})")
        values = np.concatenate([self._predict_stretch(encoding.vectors[part]) for part in stretches(encoding.samples)])
        return Probabilities.on_grid(encoding.samples, values, self.config.taxonomy.gestures, self.config.rate_hz)

    @torch.inference_mode()
    def _predict_stretch(self, vectors: np.ndarray) -> np.ndarray:
        """The mean over the windows that cover each sample. A window's middle sees most, and counts most."""
        length = self.config.settings.window_samples
        windows = sliding_windows(len(vectors), length, self.config.settings.overlap)
        taper = np.hanning(length + 2)[1:-1, None]
        sums = np.zeros((len(vectors), len(self.config.taxonomy.gestures)))
        for wanted in np.split(windows, range(PREDICTION_BATCH_WINDOWS, len(windows), PREDICTION_BATCH_WINDOWS)):
            rows = wanted.clip(0, len(vectors) - 1)
            logits = self.network(torch.from_numpy(vectors[rows]).to(self.network.mean))
            inside = rows == wanted
            np.add.at(sums, rows[inside], (logits.softmax(-1).cpu().numpy() * taper)[inside])
        return sums / sums.sum(axis=1, keepdims=True)
