"""Windows of pictures for training: read ahead in threads, and zoomed and turned on the device."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from surgest.encoders.pictures import Pictures
from surgest.recognition.frame.settings import FinetuneSettings

LOADING_THREADS = 8


def read_ahead(cases: Sequence[Pictures], batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the pictures of each batch of rows (windows, samples), which count through the cases laid end to end."""
    starts = np.cumsum([0, *(len(case.samples) for case in cases)])

    def read(rows: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(starts, rows[:, 0], side="right") - 1
        return np.stack([cases[owner].take(row - starts[owner]) for owner, row in zip(owners, rows, strict=True)])

    # OpenCV lets go of Python's lock while it decodes, so threads do as well as processes.
    with ThreadPoolExecutor(LOADING_THREADS) as pool:
        ahead: deque[Future[np.ndarray]] = deque()
        for rows in batches:
            ahead.append(pool.submit(read, rows))
            if len(ahead) > LOADING_THREADS:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def zoomed_and_turned(pixels: Tensor, settings: FinetuneSettings) -> Tensor:
    """Zoom and turn windows (n, samples, 3, height, width). Each gets one draw, or the camera would seem to shake."""
    if settings.zoom == 1 and not settings.rotation_deg:
        return pixels
    # This is imported late, since it takes two seconds to import.
    from torchvision.transforms import InterpolationMode, v2

    move = v2.RandomAffine(settings.rotation_deg, scale=(1, settings.zoom), interpolation=InterpolationMode.BILINEAR)
    return torch.stack([move(window) for window in pixels])
