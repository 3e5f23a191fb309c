"""Training a frame model from pixels. It is handed its cases, and can see no others.

Every draw is seeded by its epoch and its place in it. So a run that resumes, and one that is spread over several
workers, take the same steps as one that does neither.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from surgest.core.grid import UNLABELLED
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.backbone import BackboneEncoder
from surgest.encoders.backbones.network import Backbone
from surgest.encoders.pictures import Pictures
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.frame.settings import FinetuneSettings, FrameConfig, FrameSettings
from surgest.recognition.frame.training import joined_soft_labels, window_loss
from surgest.recognition.frame.unfreezing import unfrozen
from surgest.recognition.frame.windows import WindowSampler, balanced_weights
from surgest.runtime.parallel import overlapped
from surgest.training.device import best_device, half_type, one_thread
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale
from surgest.training.workers import summed, this_worker

SCALING_WINDOWS = 32
# Validation takes one window for so many in training.
VALIDATE_EVERY = 4


class LabelledPictures(NamedTuple):
    pictures: Pictures
    # The label index (n,) of each picture.
    labels: np.ndarray
    # A teacher's probabilities (n, labels), which are learned in their place.
    soft_labels: np.ndarray | None = None


@dataclass(frozen=True)
class Finetuning:
    """All that a run depends on. `stop` is the validation cases, or the number of epochs to train without any."""

    backbone: BackboneEncoder
    settings: FrameSettings
    taxonomy: Taxonomy
    rate_hz: float
    simulated: bool
    cases: Sequence[LabelledPictures]
    stop: Sequence[LabelledPictures] | int
    seed: int


@one_thread()
def finetune(job: Finetuning, checkpoint: Path | None = None) -> tuple[FrameModel, History]:
    """Train a backbone with its head, from `checkpoint` if that holds an earlier state of this job."""
    settings, tuning = job.settings, job.settings.finetune
    backbone = job.backbone.load_backbone().to(best_device())
    windows = _Windows(job.cases, settings)
    model = _untrained(job, backbone, windows)
    half = half_type() if tuning.mixed_precision else None

    soft_labels = joined_soft_labels([case.soft_labels for case in job.cases], best_device())

    def loss_sum(pixels: Tensor, labels: np.ndarray, weights: Tensor | None, taught: Tensor | None = None) -> Tensor:
        with torch.autocast(pixels.device.type, half, enabled=half is not None):
            vectors = backbone(pixels)
        return window_loss(model.network(vectors), torch.from_numpy(labels).to(pixels.device), weights, taught, "sum")

    def batch_losses(epoch: int) -> Iterator[Iterator[Tensor]]:
        rng = np.random.default_rng([job.seed, epoch])
        rows, labels = windows.sampler.draw(
            settings.steps_per_epoch * settings.batch_windows, settings.speed_jitter, rng
        )
        seeds = rng.integers(2**31, size=len(rows))
        weights = balanced_weights(labels, len(job.taxonomy.gestures))
        on_device = torch.from_numpy(weights).to(model.network.mean)
        batches = np.split(np.arange(len(rows)), settings.steps_per_epoch)
        of_worker = [windows.worker_parts(batch) for batch in batches]
        loaded = windows.read([rows[part] for parts in of_worker for part in parts])

        def part_losses(batch: np.ndarray, parts: list[np.ndarray]) -> Iterator[Tensor]:
            whole_weight = weights[labels[batch][labels[batch] != UNLABELLED]].sum()
            for part in parts:
                torch.manual_seed(seeds[part[0]])
                pixels = zoomed_and_turned(backbone.pixels(next(loaded)), tuning)
                taught = None if soft_labels is None else soft_labels[torch.from_numpy(rows[part])]
                yield loss_sum(pixels, labels[part], on_device, taught) / whole_weight

        return map(part_losses, batches, of_worker)

    @torch.no_grad()
    def validation_loss(held: _Windows) -> float:
        """Return the plain cross-entropy, on the same evenly spread windows after every epoch."""
        rows, labels = held.sampler.spread(-(-settings.windows_per_epoch // VALIDATE_EVERY))
        parts = held.worker_parts(np.arange(len(rows)))
        pairs = zip(held.read([rows[part] for part in parts]), parts, strict=True)
        losses = [loss_sum(backbone.pixels(pictures), labels[part], None) for pictures, part in pairs]
        return summed(losses) / int(np.count_nonzero(labels != UNLABELLED))

    with unfrozen(backbone, tuning):
        history = train(
            nn.ModuleList([backbone, model.network]),
            settings.schedule,
            batch_losses,
            settings.steps_per_epoch,
            job.stop if isinstance(job.stop, int) else partial(validation_loss, _Windows(job.stop, settings)),
            module_rates={backbone: tuning.lora_learning_rate if tuning.mode == "lora" else tuning.learning_rate},
            scale_losses=half == torch.float16,
            checkpoint=checkpoint,
        )
    return model, history


class _Windows:
    def __init__(self, cases: Sequence[LabelledPictures], settings: FrameSettings) -> None:
        pictures, labels = [case.pictures for case in cases], np.concatenate([case.labels for case in cases])
        self.sampler = WindowSampler([each.samples for each in pictures], labels, settings.window_samples)
        self.read = partial(read_ahead, pictures)
        self._at_once = settings.finetune.windows_at_once

    def parts(self, windows: np.ndarray) -> list[np.ndarray]:
        return np.split(windows, range(self._at_once, len(windows), self._at_once))

    def worker_parts(self, windows: np.ndarray) -> list[np.ndarray]:
        rank, among = this_worker()
        return self.parts(windows)[rank::among]


@torch.no_grad()
def _untrained(job: Finetuning, backbone: Backbone, windows: _Windows) -> FrameModel:
    rows, _ = windows.sampler.spread(SCALING_WINDOWS)
    vectors = [
        backbone(backbone.pixels(each)).flatten(0, 1).cpu().numpy() for each in windows.read(windows.parts(rows))
    ]
    config = FrameConfig(
        taxonomy=job.taxonomy,
        rate_hz=job.rate_hz,
        encoders=(job.backbone.pictures,),
        input_width=vectors[0].shape[1],
        settings=job.settings,
        simulated=job.simulated,
        architecture=backbone.architecture,
    )
    torch.manual_seed(job.seed)
    model = FrameModel.untrained(config, backbone)
    mean, scale = mean_and_scale(vectors)
    model.network.mean.copy_(mean)
    # A feature that is silent in these few windows may wake as the backbone learns, and must not be blown up.
    model.network.scale.copy_(scale.clamp(max=scale.median()))
    return model


def read_ahead(cases: Sequence[Pictures], batches: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the pictures of each batch of rows (windows, samples), which count through the cases laid end to end."""
    starts = np.cumsum([0, *(len(case.samples) for case in cases)])

    def read(rows: np.ndarray) -> np.ndarray:
        owners = np.searchsorted(starts, rows[:, 0], side="right") - 1
        return np.stack([cases[owner].take(row - starts[owner]) for owner, row in zip(owners, rows, strict=True)])

    # OpenCV lets go of Python's lock while it decodes, so threads do as well as processes.
    return overlapped(read, batches)


def zoomed_and_turned(pixels: Tensor, settings: FinetuneSettings) -> Tensor:
    """Zoom and turn windows (n, samples, 3, height, width). Each gets one draw, or the camera would seem to shake."""
    if settings.zoom == 1 and not settings.rotation_deg:
        return pixels
    # This is imported late, since it takes two seconds to import.
    from torchvision.transforms import InterpolationMode, v2

    move = v2.RandomAffine(settings.rotation_deg, scale=(1, settings.zoom), interpolation=InterpolationMode.BILINEAR)
    return torch.stack([move(window) for window in pixels])
