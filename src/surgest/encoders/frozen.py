"""An image or video model as it was published, used as an encoder."""

import threading

import numpy as np
import torch

from surgest.encoders.backbone import Backbone
from surgest.training.device import best_device


class FrozenEncoder:
    def __init__(self, backbone: Backbone) -> None:
        self._backbone = backbone.to(best_device())
        # PyTorch spreads one batch over the cores by itself; other threads decode meanwhile.
        self._turn = threading.Lock()

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        with self._turn, torch.inference_mode():
            return self._backbone(self._backbone.pixels(pictures[None]))[0].cpu().numpy()
