"""A frozen image model, with its feature map averaged on a grid."""

import threading
from typing import Literal

import numpy as np
import torch

from surgest.encoders.backbones import load_backbone
from surgest.encoders.settings import ImageSettings
from surgest.training.device import best_device


class ImageEncoder:
    colours: Literal["gray", "rgb24"] = "rgb24"

    def __init__(self, settings: ImageSettings) -> None:
        self._device = best_device()
        self._backbone = load_backbone(settings).to(self._device).eval()
        self._grid = settings.grid
        # PyTorch spreads one batch over the cores by itself; other threads decode meanwhile.
        self._turn = threading.Lock()

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        with self._turn, torch.inference_mode():
            pixels = torch.from_numpy(pictures).to(self._device).permute(0, 3, 1, 2) / 255
            cells = torch.nn.functional.adaptive_avg_pool2d(self._backbone(pixels), self._grid)
            return cells.flatten(1).cpu().numpy()
