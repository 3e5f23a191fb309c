"""An image or video model as it was published, used as an encoder."""

import threading

import numpy as np
import torch

from surgest.encoders.backbone import Backbone
from surgest.encoders.folding import fold_batch_norms
from surgest.encoders.int8 import convolve_in_int8
from surgest.training.device import best_device, half_type, has_int8, one_thread

# Few enough that their maps stay in a core's cache.
PICTURES_AT_ONCE = 16


class FrozenEncoder:
    def __init__(self, backbone: Backbone) -> None:
        settings, self._device = backbone.settings, best_device()
        self._in_half = settings.kind != "video" and settings.half_precision and half_type() == torch.bfloat16
        if settings.kind != "video":
            fold_batch_norms(backbone)
            for module in backbone.modules():
                if isinstance(module, torch.nn.Conv2d):
                    module.to(memory_format=torch.channels_last)
            if settings.int8 and not self._in_half and has_int8():
                convolve_in_int8(backbone)
        self._backbone = backbone.to(self._device)
        self._turn = threading.Lock()

    def encode(self, pictures: np.ndarray, previous: np.ndarray | None) -> np.ndarray:
        # One batch fills a GPU, and one of a video model much of the memory. Other threads decode meanwhile.
        if self._backbone.settings.kind == "video" or self._device.type != "cpu":
            with self._turn:
                return self._vectors(pictures)
        with one_thread():
            starts = range(0, len(pictures), PICTURES_AT_ONCE)
            return np.concatenate([self._vectors(pictures[start : start + PICTURES_AT_ONCE]) for start in starts])

    def _vectors(self, pictures: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_half):
            return self._backbone(self._backbone.pixels(pictures[None]))[0].cpu().numpy()
