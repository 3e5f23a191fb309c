"""Training the frame model. It is handed its cases, and can see no others."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from surgest.core.grid import UNLABELLED
from surgest.core.lazy import Lazy
from surgest.encoders.encoding import Encoding
from surgest.recognition.frame.model import FrameModel
from surgest.recognition.frame.settings import FrameConfig
from surgest.recognition.frame.windows import WindowSampler, balanced_weights
from surgest.training.loop import History, train
from surgest.training.scaling import mean_and_scale
from surgest.training.streaming import CaseStream


class LabelledCase(NamedTuple):
    encoding: Encoding
    # The label index (n,) of each sample of the encoding.
    labels: np.ndarray
    # A teacher's probabilities (n, labels), which are learned in their place.
    soft_labels: np.ndarray | None = None


def train_frame_model(
    config: FrameConfig, cases: Sequence[LabelledCase], stop: Sequence[LabelledCase] | int, seed: int
) -> tuple[FrameModel, History]:
    """Train a head on vectors. `stop` is the validation cases for early stopping, or a number of epochs."""
    settings = config.settings
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    model = FrameModel.untrained(config)
    network, device = model.network, model.network.mean.device

    stream, steps = CaseStream(cases, _size), settings.steps_per_epoch
    mean, scale = mean_and_scale(Lazy(lambda case: case.encoding.vectors, stream.cases))
    network.mean.copy_(mean)
    network.scale.copy_(scale)

    def group_losses(group: Sequence[LabelledCase], batches: int) -> Iterator[Tensor]:
        vectors = torch.from_numpy(np.concatenate([case.encoding.vectors for case in group])).to(device)
        samples, all_labels = [case.encoding.samples for case in group], np.concatenate([case.labels for case in group])
        sampler = WindowSampler(samples, all_labels, settings.window_samples)
        rows, labels = sampler.draw(batches * settings.batch_windows, settings.speed_jitter, rng)
        # Windows are balanced at their middles only; the weights even out what their other samples bring.
        weights = torch.from_numpy(balanced_weights(labels, len(config.taxonomy.gestures))).to(network.mean)
        split = (torch.from_numpy(each).to(device).split(settings.batch_windows) for each in (rows, labels))
        soft_labels = joined_soft_labels([case.soft_labels for case in group], device)
        for batch_rows, batch_labels in zip(*split, strict=True):
            logits = network(vectors[batch_rows].float())
            taught = None if soft_labels is None else soft_labels[batch_rows]
            yield window_loss(logits, batch_labels, weights, taught, "mean")

    def batch_losses(epoch: int) -> Iterator[Tensor]:
        done = 0.0
        for group, share in stream.groups(rng):
            if batches := round(steps * (done + share)) - round(steps * done):
                yield from group_losses(group, batches)
            done += share

    stopping = stop if isinstance(stop, int) else partial(_validation_loss, model, CaseStream(stop, _size).cases)
    return model, train(network, settings.schedule, batch_losses, steps, stopping)


def _size(case: LabelledCase) -> int:
    return case.encoding.vectors.nbytes


def _validation_loss(model: FrameModel, cases: Sequence[LabelledCase]) -> float:
    """Return the plain cross-entropy. Balanced, it would depend on the few samples of the rarest gesture."""
    chances = []
    for encoding, labels, _ in cases:
        labelled = labels != UNLABELLED
        chances.append(model.predict(encoding).values[labelled, labels[labelled]])
    return float(-np.log(np.concatenate(chances) + 1e-12).mean())


def joined_soft_labels(by_case: Sequence[np.ndarray | None], device: torch.device) -> Tensor | None:
    """Return the cases' soft labels end to end. Either every case has them, or none."""
    return None if by_case[0] is None else torch.from_numpy(np.concatenate(cast(list[np.ndarray], by_case))).to(device)


def window_loss(
    logits: Tensor, labels: Tensor, weights: Tensor | None, taught: Tensor | None, reduction: Literal["mean", "sum"]
) -> Tensor:
    """Return the cross-entropy of logits (windows, length, labels), in which a sample has the weight of its label.

    The probabilities that are `taught`, if any, have the shape of the logits, and are learned in place of the labels.
    """
    logits, labels = logits.flatten(0, 1), labels.flatten()
    if taught is None:
        return cross_entropy(logits, labels, weights, ignore_index=UNLABELLED, reduction=reduction)
    counts = (labels != UNLABELLED) * (1.0 if weights is None else weights[labels])
    total = (counts * cross_entropy(logits, taught.flatten(0, 1), reduction="none")).sum()
    return total / counts.sum() if reduction == "mean" else total
