"""Training the networks on one of a segmenter's encoders."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from surgest.core.grid import stretches
from surgest.core.lazy import Lazy
from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoding
from surgest.encoders.grids import CellShape
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.segmenter.clips import Clip, ClipSampler
from surgest.recognition.segmenter.config import InputPlan
from surgest.recognition.segmenter.losses import make_targets, total_loss, with_gaps
from surgest.recognition.segmenter.model import moving_mean, network_input
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import NetworkSettings, SegmenterSettings
from surgest.training.device import best_device, one_thread
from surgest.training.loop import History, train
from surgest.training.muon import with_muon
from surgest.training.scaling import mean_and_scale
from surgest.training.schedule import Schedule
from surgest.training.streaming import CaseStream

# A small cohort still needs this many steps in an epoch to be learned.
MIN_CLIPS_PER_EPOCH = 32
# Drawing a clip, its loss and the optimiser's step take about half as long again as the network itself.
STEP_OVERHEAD = 1.5
# Each case's unbroken stretches.
Stretches = CaseStream[list[Clip]]


@dataclass(frozen=True)
class InputTrainer:
    """One encoder, with its plan and its vectors of the training cases that have any."""

    training: Training
    settings: SegmenterSettings
    encoder: Encoder
    plan: InputPlan
    # The places of those cases among the training's, and their vectors, which may be read at each use.
    places: Sequence[int]
    encodings: Sequence[Encoding]

    @property
    def cases(self) -> list[TrainingCase]:
        return [self.training.cases[place] for place in self.places]

    def stretches(self, among: Sequence[int] | None = None) -> Stretches:
        """Return what a network learns of its cases, or of those at these places."""
        chosen = [index for index, place in enumerate(self.places) if among is None or place in among]
        return CaseStream(Lazy(self._stretches_of, chosen), lambda clips: sum(each.vectors.nbytes for each in clips))

    def _stretches_of(self, index: int) -> list[Clip]:
        case, encoding = self.training.cases[self.places[index]], self.encodings[index]
        learns_gaps = self.settings.network.gaps
        labels = with_gaps(case.labels, case.gestures, self.training.rate_hz) if learns_gaps else case.labels
        whole, present = Clip(encoding.vectors, labels, case.gestures, case.soft_labels), encoding.present()
        if len(present.samples) < len(encoding.samples):
            whole = whole.take(np.isin(encoding.samples, present.samples))
        whole = whole._replace(vectors=network_input(present, self.encoder, self.settings))
        parts = map(whole.take, stretches(present.samples))
        return [part._replace(vectors=moving_mean(part.vectors, self.plan.stride)) for part in parts]

    def new_networks(self, stream: Stretches, seeds: Sequence[int]) -> Iterator[SegmenterNetwork]:
        """Yield each network of its plan, untrained and standardised for these cases. PyTorch is seeded for each."""
        mean, scale = mean_and_scale(Lazy(lambda case: np.concatenate([each.vectors for each in case]), stream.cases))
        n_labels, cells = len(self.training.taxonomy.gestures), self.encoder.input.cell_shape
        for settings, seed in zip(self.plan.networks, seeds, strict=True):
            torch.manual_seed(seed)
            network = SegmenterNetwork(settings, len(mean), n_labels, cells)
            network.standardise(mean, scale)
            yield network

    def train(self, network: SegmenterNetwork, stream: Stretches, schedule: Schedule, seed: int) -> History:
        """Train a network in place.

        It runs the whole schedule. One surgeon's validation loss is too noisy to stop by.
        """
        settings, device, rng = self.settings, best_device(), np.random.default_rng(seed)
        network.to(device)
        length = settings.clip_samples
        covering = sum(stretch.clip_count(length) for case in stream.cases for stretch in case)
        share = len(self.training.cases) / audited.cases if (audited := self.training.audited) else 1
        steps = max(math.ceil(share * MIN_CLIPS_PER_EPOCH), covering)

        def clips() -> Iterator[Clip]:
            for group, _ in stream.groups(rng):
                held = list(chain.from_iterable(group))
                sampler = ClipSampler(held, self.encoder, length, settings.augmentation, rng, self.plan.stride)
                yield from sampler.clips(steps / covering)
                held.clear()

        def clip_losses(epoch: int) -> Iterator[Tensor]:
            for clip in clips():
                targets = make_targets(clip.labels, clip.gestures, settings.loss.buffer_share, device)
                if clip.soft_labels is not None:
                    targets = targets._replace(soft_labels=torch.from_numpy(clip.soft_labels).to(device))
                yield total_loss(network(torch.from_numpy(clip.vectors).to(device)), targets, settings.loss)

        wrap = partial(with_muon, matrices=network.hidden_matrices()) if settings.optimiser == "muon" else None
        return train(network, schedule, clip_losses, steps, schedule.epochs, wrap=wrap)


@one_thread()
def step_seconds(settings: NetworkSettings, cells: CellShape | None, samples: int) -> float:
    """Time one step of training on a clip of so many samples. An input is taken to have at least 256 values."""
    vectors = torch.zeros(samples, max(256, math.prod(cells or ())), device=best_device())
    network = SegmenterNetwork(settings, vectors.shape[1], 10, cells).to(best_device())

    def step_s() -> float:
        # The clock would also count the stage that runs meanwhile.
        start = time.thread_time()
        network(vectors)[-1].actions.sum().backward()
        return time.thread_time() - start

    return STEP_OVERHEAD * min(step_s() for _ in range(3))
