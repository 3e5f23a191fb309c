"""A causal segmenter's evidence, one sample at a time, in memory that does not grow."""

from collections import deque
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from surgest.recognition.out_of_distribution import PIECE_SAMPLES
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.network import Block, Recurrence, SegmenterNetwork

CHECKED_PIECES = 3


class StreamingSegmenter:
    """A causal segmenter that gives, sample by sample, what `Segmenter.evidence` would of those so far."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._config, settings = segmenter.config, segmenter.config.settings
        self._encoders = settings.encoders
        self._networks = [_StreamingNetwork(cast(SegmenterNetwork, each).cpu().eval()) for each in segmenter.networks]
        self._means = [_RunningMean(each.centring_samples) for each in self._encoders]
        self._piece: list[Sequence[np.ndarray]] = []
        self._verdicts: deque[bool] = deque(maxlen=CHECKED_PIECES)

    @property
    def is_out_of_distribution(self) -> bool:
        """Return whether most of the latest pieces are unlike the videos that it learned from."""
        return 2 * sum(self._verdicts) > len(self._verdicts)

    def step(self, vectors: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Take each encoder's vector. Return probabilities (labels,) and the log-odds (2,) of a start and an end."""
        settings = self._config.settings
        self._check_distribution(vectors)
        inputs = []
        for vector, mean_so_far, encoder in zip(vectors, self._means, self._encoders, strict=True):
            centred = (vector - mean_so_far.after(vector)).astype(vector.dtype) if encoder.is_centred else vector
            inputs += [torch.from_numpy(centred)] * settings.networks_per_encoder
        logits = [network.step(each) for network, each in zip(self._networks, inputs, strict=True)]
        mean = np.average(logits, axis=0, weights=settings.network_weights)
        return softmax(mean[:-2]), mean[-2:]

    def _check_distribution(self, vectors: Sequence[np.ndarray]) -> None:
        self._piece.append(vectors)
        if len(self._piece) == PIECE_SAMPLES:
            pairs = zip(self._config.detectors, zip(*self._piece, strict=True), strict=True)
            self._verdicts.append(any(each.is_piece_out_of_distribution(np.array(piece)) for each, piece in pairs))
            self._piece.clear()


class _RunningMean:
    """The mean of the latest `length` vectors, or of all."""

    def __init__(self, length: int | None) -> None:
        self._latest: deque[np.ndarray] = deque(maxlen=length or 0)
        self._sum, self._count = np.zeros(1, np.float32), 0

    def after(self, vector: np.ndarray) -> np.ndarray:
        self._latest.append(vector)
        self._sum, self._count = self._sum + vector, self._count + 1
        return np.mean(self._latest, axis=0, dtype=float) if self._latest else self._sum / np.float32(self._count)


class _StreamingNetwork:
    def __init__(self, network: SegmenterNetwork) -> None:
        self._network = network
        self._past: dict[Block, deque[Tensor]] = {}
        self._states: dict[Recurrence, tuple[Tensor, Tensor]] = {}

    @torch.inference_mode()
    def step(self, vector: Tensor) -> np.ndarray:
        last = self._network(vector[None], self._run_block)[-1]
        return torch.cat([last.actions, last.boundaries], dim=1)[0].numpy()

    def _run_block(self, block: Block | Recurrence, inputs: Tensor) -> Tensor:
        if isinstance(block, Recurrence):
            outputs, self._states[block] = block.lstm(inputs, self._states.get(block))
            return inputs + outputs
        if block not in self._past:
            self._past[block] = deque([torch.zeros_like(inputs)] * 2 * block.dilation, 2 * block.dilation)
        past = self._past[block]
        taps = [past[0], past[block.dilation], inputs]
        past.append(inputs)
        return block.respond(inputs, taps)
