"""Scoring a recogniser's probabilities and timelines against annotations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from surgest.grid import UNLABELLED, label_indices
from surgest.recognition.auc import auc_by_class, mean_auc, mean_of_defined
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.scores import OVERLAPS, Tally, pooled_scores
from surgest.timeline import Timeline

MEASURES = ("auc", "accuracy", "edit", *OVERLAPS)
COUNT_TOLERANCE = 0.25
ROC_POINTS = 201


@dataclass(frozen=True)
class Prediction:
    """One annotated case, and what a recogniser made of it."""

    truth: Timeline
    probabilities: Probabilities
    timeline: Timeline

    @cached_property
    def true_labels(self) -> np.ndarray:
        return self._on_grid(self.truth)

    def scores(self) -> dict[str, float]:
        """Gestures are counted with repeats kept. A predicted one can be judged if its middle is annotated."""
        times_s = self.probabilities.times_s
        middles = np.searchsorted(times_s, [(gesture.start_s + gesture.end_s) / 2 for gesture in self.timeline])
        return {
            "auc": mean_auc(self.true_labels, self.probabilities.values),
            **pooled_scores([Tally.of(self.true_labels, self._on_grid(self.timeline))]),
            "true_gestures": sum(gesture.label in self.probabilities.labels for gesture in self.truth),
            "predicted_gestures": len(self.timeline),
            "judged_gestures": int(np.sum(self.true_labels[middles.clip(max=len(times_s) - 1)] != UNLABELLED)),
        }

    def _on_grid(self, timeline: Timeline) -> np.ndarray:
        probabilities = self.probabilities
        return label_indices(timeline, probabilities.labels, probabilities.samples, 1 / probabilities.step_s)


def summarise(scores: pd.DataFrame, predictions: Sequence[Prediction]) -> dict[str, Any]:
    """Means over the cases' `scores`, with the AUCs of all their samples together."""
    by_class = auc_by_class(*_pooled(predictions))
    true_counts = scores["true_gestures"]
    return {
        **{measure: float(scores[measure].mean()) for measure in MEASURES},
        "frame_auc": mean_of_defined(by_class),
        "class_auc": dict(zip(predictions[0].probabilities.labels, by_class.tolist(), strict=True)),
        "gesture_count_ratio": float(scores["predicted_gestures"].sum() / true_counts.sum()),
        "annotated_time_count_ratio": float(scores["judged_gestures"].sum() / true_counts.sum()),
        "cases_with_count_within_25_percent": int(
            ((scores["predicted_gestures"] - true_counts).abs() <= COUNT_TOLERANCE * true_counts).sum()
        ),
        "cases": len(scores),
    }


def commonest_label_scores(test: Sequence[Prediction], training: Sequence[Prediction]) -> list[dict[str, float]]:
    """The trivial baseline: every test case's scores for always saying the training cases' commonest label."""
    labels = np.concatenate([case.true_labels for case in training])
    commonest = np.bincount(labels[labels != UNLABELLED]).argmax()
    tallies = (Tally.of(case.true_labels, np.full_like(case.true_labels, commonest)) for case in test)
    return [{"auc": 0.5, **pooled_scores([tally])} for tally in tallies]


def roc_curves(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """For each label that has an AUC, the true-positive rate at evenly spaced false-positive rates."""
    truth, values = _pooled(predictions)
    rates = np.linspace(0, 1, ROC_POINTS)
    curves = {
        label: np.interp(rates, *roc_curve(truth == index, values[:, index])[:2])
        for index, label in enumerate(predictions[0].probabilities.labels)
        if 0 < np.sum(truth == index) < len(truth)
    }
    return pd.DataFrame(curves, index=pd.Index(rates, name="false_positive_rate"))


def _pooled(predictions: Sequence[Prediction]) -> tuple[np.ndarray, np.ndarray]:
    truth = np.concatenate([case.true_labels for case in predictions])
    values = np.concatenate([case.probabilities.values for case in predictions])
    return truth[truth != UNLABELLED], values[truth != UNLABELLED]
