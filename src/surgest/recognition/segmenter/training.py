"""Training one network of the segmenter. It is handed its video, and can see no other."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from surgest.recognition.segmenter.clips import Clip, ClipSampler
from surgest.recognition.segmenter.losses import total_loss
from surgest.recognition.segmenter.network import SegmenterNetwork
from surgest.recognition.segmenter.settings import SegmenterEncoder, SegmenterSettings
from surgest.recognition.segmenter.targets import make_targets
from surgest.training.device import best_device
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale

# A network that starts from another trains for this share of the epochs, at this share of the learning rate.
FINETUNING_SHARE = 1 / 3


def train_network(
    stretches: Sequence[Clip],
    encoder: SegmenterEncoder,
    n_labels: int,
    settings: SegmenterSettings,
    seed: int,
    start: nn.Module | None = None,
) -> tuple[SegmenterNetwork, History]:
    """Run the whole schedule. One surgeon's validation loss is too noisy to stop by, and that surgeon can train."""
    torch.manual_seed(seed)
    network = SegmenterNetwork(settings.network, stretches[0].vectors.shape[1], n_labels)
    schedule = settings.schedule
    if start is None:
        network.mean.data, network.scale.data = mean_and_scale([stretch.vectors for stretch in stretches])
    else:
        network.load_state_dict(start.state_dict())
        epochs = math.ceil(schedule.epochs * FINETUNING_SHARE)
        rate, warmup = schedule.learning_rate * FINETUNING_SHARE, min(schedule.warmup_epochs, epochs // 4)
        schedule = schedule.model_copy(update={"epochs": epochs, "learning_rate": rate, "warmup_epochs": warmup})
    device = best_device()
    network.to(device)
    sampler = ClipSampler(stretches, encoder, settings.clip_samples, settings.augmentation, seed)

    def clip_losses(epoch: int) -> Iterator[Tensor]:
        for clip in sampler.epoch():
            targets = make_targets(clip.labels, clip.gestures, settings.loss.buffer_share, device)
            if clip.soft_labels is not None:
                targets = targets._replace(soft_labels=torch.from_numpy(clip.soft_labels).to(device))
            yield total_loss(network(torch.from_numpy(clip.vectors).to(device)), targets, settings.loss)

    return network, train(network, schedule, clip_losses, sampler.clips_per_epoch, schedule.epochs)
