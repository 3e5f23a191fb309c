"""What a recogniser is to find in a recording: its labels, whether they overlap, and its rate."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.core.grid import UNLABELLED, gesture_numbers, label_indices
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline

# All that a person or a model says of one case.
Labelling = TypeVar("Labelling")


class SampleLabels(NamedTuple):
    """The labels of a case's samples as `TrainingCase` has them, and the number of the interval that each lies in."""

    labels: np.ndarray
    gestures: np.ndarray


@dataclass(frozen=True)
class Target(ABC, Generic[Labelling]):
    """Something to recognise. Each has its own annotated cases and folds, and any method that suits it can learn it."""

    name: str
    taxonomy: Taxonomy
    rate_hz: float
    # Whether it is sought in the whole recording, and not just in the case's window.
    is_of_whole_recording: bool = False

    @abstractmethod
    def on_grid(self, labelling: Labelling, samples: np.ndarray) -> SampleLabels:
        """Return the labels at ascending samples (n,). They are UNLABELLED where nothing is known."""

    @abstractmethod
    def to_table(self, by_case: Mapping[str, Labelling]) -> pd.DataFrame:
        """Return a row for each interval of each case, with its `case_id`."""

    @abstractmethod
    def from_table(self, table: pd.DataFrame) -> dict[str, Labelling]:
        """Return what `to_table` was given."""

    @abstractmethod
    def loss(self, probabilities: np.ndarray, labels: np.ndarray) -> float:
        """Return the mean cross-entropy of probabilities (n, labels) at the samples that have a label."""

    @abstractmethod
    def accuracy(self, truth: Labelling, predicted: Labelling) -> float:
        """Return how well a prediction agrees with one case's annotation, from 0 to 100."""

    @abstractmethod
    def random_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return so many samples' labels, drawn at random."""


class TimelineTarget(Target[Timeline]):
    """Gestures or phases, of which one holds at a time. A sample's label is an index into the taxonomy."""

    def on_grid(self, labelling: Timeline, samples: np.ndarray) -> SampleLabels:
        indices = label_indices(labelling, self.taxonomy.gestures, samples, self.rate_hz)
        return SampleLabels(indices, gesture_numbers(labelling, samples, self.rate_hz))

    def to_table(self, by_case: Mapping[str, Timeline]) -> pd.DataFrame:
        return timelines_to_table(by_case)

    def from_table(self, table: pd.DataFrame) -> dict[str, Timeline]:
        return timelines_from_table(table)

    def loss(self, probabilities: np.ndarray, labels: np.ndarray) -> float:
        known = labels != UNLABELLED
        return float(-np.log(probabilities[known, labels[known]].clip(1e-12, 1)).mean())

    def accuracy(self, truth: Timeline, predicted: Timeline) -> float:
        # This is imported late, since reading params.yaml imports this module.
        from surgest.recognition.scores import score_timelines

        return score_timelines({"": truth}, {"": predicted}, self.rate_hz, taxonomy=self.taxonomy)["accuracy"]

    def random_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(len(self.taxonomy.gestures), size=count)
