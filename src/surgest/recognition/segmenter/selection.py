"""Choosing how much each input counts, which ones are dropped, and how to decode, from held-out predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from surgest.core.grid import gesture_numbers, label_indices, runs_of
from surgest.encoders.base import Encoder
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.recognition.scores import Segments, count_hits, edit_distance
from surgest.recognition.segmenter.choice import Choice, InputVerdict
from surgest.recognition.segmenter.decoding import Evidence, decode, pooled_evidence
from surgest.recognition.segmenter.priors import GesturePriors
from surgest.recognition.segmenter.settings import DecodingSettings

# Equal weights count as much as the evidence of so many surgeons.
PRIOR_SURGEONS = 3
# To drop an input or to change the decoding takes so many surgeons or, failing that, so many operations.
MIN_SURGEONS, MIN_OPERATIONS = 4, 8
# An input is dropped if, even with a standard error added, it gains fewer points of accuracy than this.
LEAST_GAIN = 0.3
# An image model takes most of an analysis's time, so it has to show this gain. Gains of about three points beside
# the briefly trained networks did not last in the finished model.
LEAST_GAIN_OF_IMAGE_MODEL = 4.0
# The decoding is changed only for so many points, after a standard error is taken off.
LEAST_DECODING_GAIN = 0.2
# Each key of the decoding is tried in up to so many steps, to either side.
MAX_STEPS = 2
DECODING_STEPS = {
    "emission_weight": lambda value, side: value * 2.0**side,
    "boundary_bias": lambda value, side: value + 3 * side,
    "balance": lambda value, side: min(1.0, max(0.0, round(value + 0.3 * side, 6))),
}
# The choice rests on at most so many cases, and on so many samples of each, so that its cost has a limit.
MAX_CASES, MAX_SAMPLES = 48, 1200
# This slight pull towards equal weights settles those on which no case bears.
RIDGE = 1e-3
# For the weights and the decoding, a label's samples count by this power of its rarity, or rare ones would be given up.
# Inputs are dropped by plain accuracy, since a few rare gestures would otherwise decide that by chance.
RARITY_POWER = 0.5


@dataclass(frozen=True)
class HeldOutCase:
    """A part of one case, with what networks that had not learned from it said."""

    samples: np.ndarray
    labels: np.ndarray
    gestures: np.ndarray
    # Each input's logits (inputs, n, outputs), which are NaN where it has none.
    logits: np.ndarray
    # The priors of the cases that those networks learned from.
    priors: GesturePriors
    surgeon: str
    operation: str

    @classmethod
    def of(cls, case: TrainingCase, logits: np.ndarray, priors: GesturePriors) -> "HeldOutCase":
        """Return the part around the case's middle labelled sample."""
        labelled = np.flatnonzero(case.labels >= 0)
        first = max(0, labelled[len(labelled) // 2] - MAX_SAMPLES // 2)
        rows = np.arange(first, min(first + MAX_SAMPLES, len(case.labels)))
        parts = case.samples[rows], case.labels[rows], case.gestures[rows], logits[:, rows]
        return cls(*parts, priors, case.surgeon, case.operation)


class Selection(NamedTuple):
    """The weight (inputs,) of each input, which is 0 if it is dropped; the decoding; and the record of why."""

    weights: np.ndarray
    decoding: DecodingSettings
    choice: Choice


def halves(cases: Sequence[TrainingCase]) -> list[list[int]]:
    """Return the places of the cases in two parts of like size, or in none if they are all of one operation.

    A surgeon's cases stay together unless there is only one surgeon. Sites and sensors are spread over both parts.
    """
    table = pd.DataFrame(
        {"surgeon": case.surgeon, "operation": case.operation, "site": case.site, "lacks": len(case.lacks)}
        | {"size": -np.count_nonzero(case.labels >= 0)}
        for case in cases
    )
    if not (unit := next((name for name in ("surgeon", "operation") if table[name].nunique() > 1), None)):
        return []
    groups = table.groupby(unit).agg({"lacks": "min", "site": "first", "size": "sum"})
    parts, sizes = [list[int](), list[int]()], [0, 0]
    for name, size in groups.sort_values(["lacks", "site", "size"], kind="stable")["size"].items():
        smaller = int(np.argmin(sizes))
        parts[smaller] += table.index[table[unit] == name].tolist()
        sizes[smaller] -= size
    return parts


def judged(cases: Sequence[TrainingCase]) -> set[int]:
    """Return the places of the cases on which the choice rests. They are taken from each surgeon in turn."""
    table = pd.DataFrame({"surgeon": case.surgeon, "lacks": len(case.lacks)} for case in cases)
    turns = table.groupby(["surgeon", "lacks"]).cumcount()
    return set(turns.sort_values(kind="stable").index[:MAX_CASES])


def select(
    cases: Sequence[HeldOutCase],
    inputs: Sequence[Encoder],
    training: Training,
    priors: GesturePriors,
    decoding: DecodingSettings,
) -> Selection:
    """Return what the held-out cases choose. The fewer their surgeons, the nearer it stays to the defaults."""
    surgeons = len({case.surgeon for case in cases})
    units = pd.factorize(np.array([case.surgeon if surgeons >= MIN_SURGEONS else case.operation for case in cases]))[0]
    is_enough = surgeons >= MIN_SURGEONS or units.max() + 1 >= MIN_OPERATIONS
    rarities = RARITY_POWER * priors.log_rarities()
    samples = _Samples(cases, units, rarities)
    least = [LEAST_GAIN_OF_IMAGE_MODEL if each.needs_gpu else LEAST_GAIN for each in inputs]
    kept, gains = list(range(len(inputs))), dict[int, np.ndarray]()
    while True:
        gains |= {index: samples.gains(index, kept) for index in kept}
        doubts = {index: 0 if inputs[index].needs_gpu else _standard_error(gains[index]) for index in kept}
        shortfalls = {
            index: least[index] - gains[index].mean() - doubts[index]
            for index in kept
            if is_enough and len(gains[index]) > 1 and not _is_last_of_video(index, kept, inputs)
        }
        if max(shortfalls.values(), default=0) <= 0:
            break
        kept.remove(max(shortfalls, key=shortfalls.__getitem__))

    trust, weights = surgeons / (surgeons + PRIOR_SURGEONS), np.zeros(len(inputs))
    weights[kept] = trust * samples.fitted_weights(kept) + (1 - trust) / len(kept)
    chosen, decoding_gain = decoding, 0.0
    if is_enough and decoding.method == "viterbi":
        gestures = training.taxonomy.gestures
        evidence = [pooled_evidence(case.logits, weights, case.samples, gestures, training.rate_hz) for case in cases]
        scores = partial(_decoded_scores, cases, evidence, units, rarities, training)
        chosen, decoding_gain = _best_decoding(decoding, scores)
    verdicts = (
        InputVerdict(
            title=each.title,
            weight=weights[index],
            accuracy=_mean(samples.accuracies([index], among=index)),
            gain=_mean(gains[index]),
            least_gain=least[index],
        )
        for index, each in enumerate(inputs)
    )
    pairs = {key: (getattr(decoding, key), getattr(chosen, key)) for key in DECODING_STEPS}
    changes = {key: (before, after) for key, (before, after) in pairs.items() if before != after}
    record = {"decoding": changes, "decoding_gain": decoding_gain, "had_enough_cases": bool(is_enough)}
    return Selection(weights, chosen, Choice(inputs=tuple(verdicts), surgeons=surgeons, **record))


class _Samples:
    """The labelled samples of the held-out cases, each with its unit: its surgeon or its operation."""

    def __init__(self, cases: Sequence[HeldOutCase], units: np.ndarray, rarities: np.ndarray) -> None:
        labels = np.concatenate([case.labels for case in cases])
        logits = np.concatenate([case.logits[:, :, : len(rarities)] for case in cases], axis=1)
        usable = (labels >= 0) & ~np.isnan(logits[:, :, 0]).all(axis=0)
        self._labels, self._units = labels[usable], np.repeat(units, [len(case.labels) for case in cases])[usable]
        self._logits, self._present = np.nan_to_num(logits[:, usable]), ~np.isnan(logits[:, usable, 0])
        self._rarities, counts = rarities, np.exp(rarities)[self._labels]
        # Every unit counts alike, however long its cases are.
        self._counts = counts / np.bincount(self._units, counts)[self._units]
        self._fitted: dict[tuple[int, ...], np.ndarray] = {}

    def fitted_weights(self, inputs: Sequence[int]) -> np.ndarray:
        """Return the shares of these inputs under which the true labels are likeliest."""
        if tuple(inputs) not in self._fitted:
            self._fitted[tuple(inputs)] = self._fit(list(inputs))
        return self._fitted[tuple(inputs)]

    def _fit(self, inputs: list[int]) -> np.ndarray:
        logits, present = self._logits[inputs], self._present[inputs, :, None]
        equal = np.full(len(inputs), 1 / len(inputs))
        # A missing input goes along with the others. A sample that only one input has says nothing of weights.
        logits = np.where(present, logits, logits.sum(axis=0) / present.sum(axis=0).clip(min=1))
        counts = self._counts * (present.sum(axis=0)[:, 0] > 1)
        if not counts.any():
            return equal
        counts, rows = counts / counts.sum(), np.arange(len(counts))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(np.tensordot(weights, logits, 1) + self._rarities, axis=1)
            errors = np.exp(logs)
            errors[rows, self._labels] -= 1
            value = -counts @ logs[rows, self._labels] + RIDGE * np.sum((weights - equal) ** 2)
            return value, np.tensordot(logits, counts[:, None] * errors, 2) + 2 * RIDGE * (weights - equal)

        # They are above 0, so that an input still labels the cases that have no other.
        weights = minimize(loss, equal, jac=True, bounds=[(1e-4, None)] * len(inputs), tol=1e-5).x
        return weights / weights.sum()

    def accuracies(self, inputs: Sequence[int], among: int) -> np.ndarray:
        """Return each unit's accuracy from these inputs, over the samples at which the input `among` is present."""
        votes = self.fitted_weights(inputs)[:, None] * self._present[list(inputs)]
        total = votes.sum(axis=0)
        mean = np.einsum("in,inl->nl", votes / np.where(total, total, 1), self._logits[list(inputs)])
        right = (mean.argmax(axis=1) == self._labels) & (total > 0)
        counts = self._present[among]
        sums = np.bincount(self._units, counts)
        return 100 * np.bincount(self._units, counts * right)[sums > 0] / sums[sums > 0]

    def gains(self, index: int, kept: Sequence[int]) -> np.ndarray:
        """Return the points that one input adds to the other kept ones in each unit, if there is any other."""
        if not (others := [each for each in kept if each != index]):
            return np.array([])
        return self.accuracies(kept, among=index) - self.accuracies(others, among=index)


def _is_last_of_video(index: int, kept: Sequence[int], inputs: Sequence[Encoder]) -> bool:
    """Return whether no other kept input reads the video. A new case may well come without sensors."""
    return [each for each in kept if inputs[each].source == "video"] == [index]


def _best_decoding(
    decoding: DecodingSettings, scores_of: Callable[[DecodingSettings], np.ndarray]
) -> tuple[DecodingSettings, float]:
    """Step each key to one side for as long as that clearly gains. Return the decoding, and the points gained."""
    first = best = scores_of(decoding)
    for key, step in DECODING_STEPS.items():
        for side in (1, -1):
            before = decoding
            for _ in range(MAX_STEPS):
                tried = decoding.model_copy(update={key: step(getattr(decoding, key), side)})
                gains = (scores := best if tried == decoding else scores_of(tried)) - best
                if gains.mean() - _standard_error(gains) < LEAST_DECODING_GAIN:
                    break
                decoding, best = tried, scores
            if decoding != before:
                break
    return decoding, float((best - first).mean())


def _decoded_scores(
    cases: Sequence[HeldOutCase],
    evidence: Sequence[Evidence],
    units: np.ndarray,
    rarities: np.ndarray,
    training: Training,
    decoding: DecodingSettings,
) -> np.ndarray:
    """Return each unit's mean of accuracy, Edit and F1@50. A gesture and its repeat are two, as the features count."""
    scores = []
    for case, said in zip(cases, evidence, strict=True):
        timeline, known = decode(said, case.priors, decoding), case.labels >= 0
        grid, labels = (case.samples[known], training.rate_hz), case.labels[known]
        predicted = label_indices(timeline, training.taxonomy.gestures, *grid)
        true, found = _segments(labels, case.gestures[known]), _segments(predicted, gesture_numbers(timeline, *grid))
        counts = len(true.labels), len(found.labels)
        accuracy = np.average(predicted == labels, weights=np.exp(rarities)[labels])
        edit = 1 - edit_distance(true.labels, found.labels) / max(counts)
        scores.append(100 * (accuracy + edit + 2 * count_hits(true, found, 0.5) / sum(counts)) / 3)
    return np.bincount(units, scores) / np.bincount(units)


def _segments(labels: np.ndarray, gestures: np.ndarray) -> Segments:
    starts, ends = np.array(runs_of(gestures)).T
    kept = labels[starts] >= 0
    return Segments(starts[kept], ends[kept], labels[starts][kept])


def _standard_error(values: np.ndarray) -> float:
    return float(values.std(ddof=1) / np.sqrt(len(values))) if len(values) > 1 else np.inf


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None
