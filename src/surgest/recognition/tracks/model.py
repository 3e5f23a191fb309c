"""A trained track model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from scipy.ndimage import median_filter

from surgest.core.errors import InputError
from surgest.core.grid import runs_of, stretches
from surgest.core.timeline import Timeline, Window
from surgest.encoders.encoding import Encoded
from surgest.recognition.case_input import CaseInput
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.recogniser import Recogniser
from surgest.recognition.tracks.labels import ANSWERS, Tracks
from surgest.recognition.tracks.scorers import Scorer
from surgest.recognition.tracks.settings import TrackConfig
from surgest.recognition.tracks.stacking import Stack, terms_of
from surgest.recognition.tracks.views import CaseInputs

WEIGHTS = "weights.safetensors"
# An answer that lasts no longer than this is flicker, which would count as an entry.
FLICKER_S = 0.4


@dataclass(frozen=True)
class TrackModel(Recogniser[Tracks]):
    """A scorer for each view, and the stack that weighs them. Its labels' probabilities do not add up to 1."""

    config: TrackConfig
    scorers: Sequence[Scorer]
    stack: Stack

    def probabilities(self, encodings: Sequence[Encoded]) -> Probabilities:
        config, case = self.config, self._read(encodings)
        scores = [scorer.scores(case, view) for scorer, view in zip(self.scorers, config.views, strict=True)]
        values = self.stack.probabilities(terms_of(scores, case.samples, config.rate_hz))
        return Probabilities.on_grid(case.samples, values, config.taxonomy.gestures, config.rate_hz)

    def recognise(self, encodings: Sequence[Encoded], window: Window) -> tuple[Probabilities, Tracks]:
        """Return the probabilities, and a timeline for each label that it saw in training."""
        probabilities, tracks = self.probabilities(encodings), {}
        reach = int(FLICKER_S * self.config.rate_hz)
        for label, threshold in self.config.thresholds.items():
            chances = probabilities.values[:, probabilities.labels.index(label)]
            answers = Probabilities(probabilities.times_s, np.c_[1 - chances, chances], ANSWERS, probabilities.step_s)
            intervals = []
            for part in stretches(probabilities.samples):
                said = median_filter((chances[part] > threshold).astype(int), 2 * reach + 1, mode="nearest")
                intervals += answers.gestures(part, [(start, stop, said[start]) for start, stop in runs_of(said)])
            tracks[label] = Timeline(intervals).within(window)
        return probabilities, tracks

    def is_out_of_distribution(self, encodings: Sequence[Encoded]) -> bool:
        """Return whether any input is unlike those of the training cases, or all are missing."""
        inputs = self._read(encodings).inputs
        return all(each.is_missing for each in inputs) or any(
            detector.is_out_of_distribution(self.config.inputs[place].for_detector(mean_vector(inputs[place])))
            for place, detector in self.config.detectors.items()
            if not inputs[place].is_missing
        )

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        parts: list[tuple[object, Stack | Scorer]] = [("stack", self.stack), *enumerate(self.scorers)]
        arrays = {f"{name}.{key}": array for name, part in parts for key, array in part._asdict().items()}
        save_file({key: np.ascontiguousarray(array) for key, array in arrays.items()}, folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> Self:
        config = TrackConfig.read(folder / "config.json")
        try:
            arrays = load_file(folder / WEIGHTS)
            scorers = [Scorer(*(arrays[f"{at}.{key}"] for key in Scorer._fields)) for at in range(len(config.views))]
            return cls(config, scorers, Stack(*(arrays[f"stack.{key}"] for key in Stack._fields)))
        except (OSError, SafetensorError, KeyError) as error:
            raise InputError(f"{folder / WEIGHTS}: cannot be read ({error})") from error

    def _read(self, encodings: Sequence[Encoded]) -> CaseInputs:
        case, wanted = CaseInputs(self.config.inputs, encodings, self.config.rate_hz), list(self.config.input_widths)
        widths = [width if each.is_missing else each.width for each, width in zip(case.inputs, wanted, strict=True)]
        if widths != wanted:
            raise InputError(f"the track model takes vectors of {wanted} values (got {widths})")
        return case


def mean_vector(read: CaseInput) -> np.ndarray:
    """Return the mean (1, width) of an input's known vectors, by which a detector tells recordings apart."""
    vectors = read.rows.vectors
    known = vectors[~np.isnan(vectors[:, 0])]
    return known.sum(axis=0, keepdims=True) / max(len(known), 1)
