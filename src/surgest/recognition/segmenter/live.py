"""Running a causal segmenter as samples arrive, in memory that does not grow.

Each sample gets a label at once, and a gesture is settled a little after its end.
"""

from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from surgest.core.grid import runs_of, stretches
from surgest.core.timeline import Gesture, Timeline
from surgest.recognition.out_of_distribution import PIECE_SAMPLES
from surgest.recognition.segmenter.config import SegmenterConfig
from surgest.recognition.segmenter.decoding import AGES, Evidence, search_scores
from surgest.recognition.segmenter.model import Segmenter
from surgest.recognition.segmenter.network import Block, Recurrence, SegmenterNetwork
from surgest.recognition.segmenter.viterbi import ViterbiSearch

CHECKED_PIECES = 3

SETTLING_S = 2.0


class StreamingSegmenter:
    """A causal segmenter that gives, sample by sample, what `Segmenter.evidence` would of those so far."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._config, self._encoders = segmenter.config, segmenter.config.settings.encoders
        self._networks = [[_StreamingNetwork(each.cpu().eval()) for each in own] for own in segmenter.networks]
        self._means = [_RunningMean(each.centring_samples) for each in self._encoders]
        self._piece: list[Sequence[np.ndarray]] = []
        self._verdicts: deque[bool] = deque(maxlen=CHECKED_PIECES)

    @property
    def is_out_of_distribution(self) -> bool:
        """Return whether most of the latest pieces are unlike the videos that it learned from."""
        return 2 * sum(self._verdicts) > len(self._verdicts)

    def step(self, vectors: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Take each encoder's vector. Return probabilities (labels,) and the log-odds (2,) of a start and an end."""
        self._check_distribution(vectors)
        logits = []
        for vector, mean_so_far, encoder, networks in zip(
            vectors, self._means, self._encoders, self._networks, strict=True
        ):
            centred = (vector - mean_so_far.after(vector)).astype(vector.dtype) if encoder.is_centred else vector
            logits.append(np.mean([network.step(torch.from_numpy(centred)) for network in networks], axis=0))
        mean = np.average(logits, axis=0, weights=[plan.weight for plan in self._config.plans])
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


class LiveDecoder:
    """The state of decoding one unbroken stretch, whose finished gestures are in `settled`."""

    def __init__(self, config: SegmenterConfig, first_sample: int = 0) -> None:
        self._config, self._first_sample = config, first_sample
        self._follows, self._ending = np.log(config.priors.transitions), config.priors.hazards(AGES, 1 / config.rate_hz)
        self._search = ViterbiSearch(np.log(config.priors.initial), self._follows, self._ending)
        # Each sample since the last settled gesture has its probabilities, and the log-odds of a cut before it.
        self._rows: list[tuple[np.ndarray, float]] = []
        self._last_end = 0.0
        self._label: int | None = None
        self.settled: list[Gesture] = []

    def add(self, probabilities: np.ndarray, boundaries: np.ndarray) -> str:
        """Take the next sample, and give its label. `settled` may grow."""
        self._rows.append((probabilities, (boundaries[0] + self._last_end) / 2))
        self._last_end = boundaries[1]
        self._search_on(self._rows[-1:])
        while (
            len(path := self._search.best()) > 1 and len(self._rows) - path[0][1] >= SETTLING_S * self._config.rate_hz
        ):
            self.settled.append(self._gesture(*path[0]))
            _, stop, label = path[0]
            self._rows, self._first_sample = self._rows[stop:], self._first_sample + stop
            # What has been said stands, so the search begins anew from there.
            self._search = ViterbiSearch(self._follows[label], self._follows, self._ending)
            self._search_on(self._rows)
        decoding = self._config.settings.decoding
        if decoding.live_margin is None:
            self._label = path[-1][2]
        elif self._label is None:
            self._label = int(probabilities.argmax())
        else:
            margins = decoding.live_margin - decoding.live_order_weight * self._follows[self._label]
            margins[self._label] = 0
            self._label = int((probabilities * np.exp(-margins)).argmax())
        return self._config.taxonomy.gestures[self._label]

    def unsettled(self) -> list[Gesture]:
        return [self._gesture(*each) for each in self._search.best()]

    def _search_on(self, rows: list[tuple[np.ndarray, float]]) -> None:
        config = self._config
        for values, cut in rows:
            self._search.add(*search_scores(values, cut, config.priors, config.settings.decoding, 1 / config.rate_hz))

    def _gesture(self, start: int, stop: int, label: int) -> Gesture:
        start_s, end_s = ((self._first_sample + row) / self._config.rate_hz for row in (start, stop))
        confidence = float(np.mean([values[label] for values, _ in self._rows[start:stop]]))
        return Gesture(start_s, end_s, self._config.taxonomy.gestures[label], confidence)


def replayed(evidence: Evidence, config: SegmenterConfig) -> dict[str, Timeline]:
    """Return what would have been said live: the labels given `at_once`, and the `settled` gestures."""
    probabilities, at_once, settled = evidence.probabilities, [], []
    samples = probabilities.samples
    for stretch in stretches(samples):
        first = int(samples[stretch.start])
        decoder = LiveDecoder(config, first)
        labels = list(map(decoder.add, probabilities.values[stretch], evidence.boundaries[stretch]))
        settled += [*decoder.settled, *decoder.unsettled()]
        at_once += [
            Gesture((first + start) / config.rate_hz, (first + stop) / config.rate_hz, labels[start])
            for start, stop in runs_of(np.unique(labels, return_inverse=True)[1])
        ]
    return {"at_once": Timeline(at_once), "settled": Timeline(settled)}
