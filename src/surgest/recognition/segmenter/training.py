"""Training one network of the segmenter. It is handed its video, and can see no other."""

import math
import time
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from surgest.core.lazy import Lazy
from surgest.encoders.base import Encoder
from surgest.recognition.segmenter.clips import Clip, ClipSampler
from surgest.recognition.segmenter.losses import total_loss
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.recognition.segmenter.targets import make_targets
from surgest.training.device import best_device, one_thread
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale
from surgest.training.streaming import CaseStream

# A network that starts from another trains for this share of the epochs, at this share of the learning rate.
FINETUNING_SHARE = 1 / 3
# A small cohort still needs this many steps in an epoch to be learned.
MIN_CLIPS_PER_EPOCH = 32
# Drawing a clip, its loss and the optimiser's step take about half as long again as the network itself.
STEP_OVERHEAD = 1.5


def train_network(
    stream: CaseStream[list[Clip]],
    encoder: Encoder,
    n_labels: int,
    settings: SegmenterSettings,
    seed: int,
    start: nn.Module | None = None,
) -> tuple[SegmenterNetwork, History]:
    """Train one network on each case's unbroken stretches.

    It runs the whole schedule. One surgeon's validation loss is too noisy to stop by, so no cases are set aside.
    """
    torch.manual_seed(seed)
    network = SegmenterNetwork(settings.network_for(encoder), stream.cases[0][0].vectors.shape[1], n_labels)
    schedule = settings.schedule
    if start is None:
        whole = Lazy(lambda case: np.concatenate([stretch.vectors for stretch in case]), stream.cases)
        network.mean.data, network.scale.data = mean_and_scale(whole)
    else:
        network.load_state_dict(start.state_dict())
        epochs = math.ceil(schedule.epochs * FINETUNING_SHARE)
        rate, warmup = schedule.learning_rate * FINETUNING_SHARE, min(schedule.warmup_epochs, epochs // 4)
        schedule = schedule.model_copy(update={"epochs": epochs, "learning_rate": rate, "warmup_epochs": warmup})
    device = best_device()
    network.to(device)
    rng, length = np.random.default_rng(seed), settings.clip_samples
    covering = sum(stretch.clip_count(length) for case in stream.cases for stretch in case)
    steps = max(MIN_CLIPS_PER_EPOCH, covering)

    def clips() -> Iterator[Clip]:
        for group, _ in stream.groups(rng):
            stretches = list(chain.from_iterable(group))
            yield from ClipSampler(stretches, encoder, length, settings.augmentation, rng).clips(steps / covering)
            stretches.clear()

    def clip_losses(epoch: int) -> Iterator[Tensor]:
        for clip in clips():
            targets = make_targets(clip.labels, clip.gestures, settings.loss.buffer_share, device)
            if clip.soft_labels is not None:
                targets = targets._replace(soft_labels=torch.from_numpy(clip.soft_labels).to(device))
            yield total_loss(network(torch.from_numpy(clip.vectors).to(device)), targets, settings.loss)

    return network, train(network, schedule, clip_losses, steps, schedule.epochs)


@one_thread()
def training_seconds(case_samples: Sequence[float], settings: SegmenterSettings) -> float:
    """Estimate how long one network trains, by timing a step on a usual clip with as many inputs as flow has."""
    clips = np.ceil(np.array(case_samples) / settings.clip_samples).sum()
    network = SegmenterNetwork(settings.network, 256, 10).to(best_device())
    vectors = torch.zeros(
        math.ceil(min(settings.clip_samples, float(np.mean(case_samples)))), 256, device=best_device()
    )

    def step_s() -> float:
        start = time.perf_counter()
        network(vectors)[-1].actions.sum().backward()
        return time.perf_counter() - start

    return STEP_OVERHEAD * min(step_s() for _ in range(3)) * max(MIN_CLIPS_PER_EPOCH, clips) * settings.schedule.epochs
