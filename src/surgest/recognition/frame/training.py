"""Training the frame model. It is handed its cases, and can see no others."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from surgest.core.grid import UNLABELLED
from surgest.encoders.encoding import Encoding
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.frame.settings import FrameConfig
from surgest.recognition.frame.windows import WindowSampler, balanced_weights
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale


class LabelledCase(NamedTuple):
    encoding: Encoding
    # Label indices (n,), one for each sample of the encoding.
    labels: np.ndarray


def train_frame_model(
    config: FrameConfig, cases: Sequence[LabelledCase], stop: Sequence[LabelledCase] | int, seed: int
) -> tuple[FrameModel, History]:
    """`stop` is the validation cases for early stopping, or the number of epochs to train without any."""
    settings = config.settings
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = FrameModel.untrained(config)
    network, device = model.network, model.network.mean.device

    mean, scale = mean_and_scale([case.encoding.vectors for case in cases])
    network.mean.copy_(mean)
    network.scale.copy_(scale)
    vectors = torch.from_numpy(np.concatenate([case.encoding.vectors for case in cases])).to(device)
    sampler = WindowSampler(
        [case.encoding.samples for case in cases],
        np.concatenate([case.labels for case in cases]),
        settings.window_samples,
    )
    steps = settings.steps_per_epoch

    def batch_losses(epoch: int) -> Iterator[Tensor]:
        rows, labels = sampler.draw(steps * settings.batch_windows, settings.speed_jitter, rng)
        # Windows are balanced at their middles only; the weights even out what their other samples bring.
        weights = torch.from_numpy(balanced_weights(labels, len(config.taxonomy.gestures))).to(network.mean)
        batches = (torch.from_numpy(each).to(device).split(settings.batch_windows) for each in (rows, labels))
        for batch_rows, batch_labels in zip(*batches, strict=True):
            logits = network(vectors[batch_rows].float()).flatten(0, 1)
            yield torch.nn.functional.cross_entropy(logits, batch_labels.flatten(), weights, ignore_index=UNLABELLED)

    stopping = stop if isinstance(stop, int) else partial(_validation_loss, model, stop)
    return model, train(network, settings.schedule, batch_losses, steps, stopping)


def _validation_loss(model: FrameModel, cases: Sequence[LabelledCase]) -> float:
    """Plain cross-entropy: balanced, it would hang on the few samples of the rarest gesture."""
    labels = np.concatenate([case.labels for case in cases])
    values = np.concatenate([model.predict(case.encoding).values for case in cases])
    labelled = labels != UNLABELLED
    return float(-np.log(values[labelled, labels[labelled]] + 1e-12).mean())
