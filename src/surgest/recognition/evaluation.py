"""Scoring a recogniser's probabilities and timelines against annotations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support, roc_curve

from surgest.core.grid import UNLABELLED, label_indices
from surgest.core.timeline import TIME_TOLERANCE_S, Timeline
from surgest.recognition.calibration import calibration_error, reliability
from surgest.recognition.probabilities import Probabilities
from surgest.recognition.scores import OVERLAPS, Tally, pooled_scores
from surgest.stats.bootstrap import mean_of_defined
from surgest.stats.ranks import auc

MEASURES = ("auc", "accuracy", "edit", *OVERLAPS)
COUNT_TOLERANCE = 0.25
ROC_POINTS = 201

# No score on the grid can see the boundary between a gesture and its own repeat, so those are matched by time.
REPEAT_TOLERANCE_S = 0.5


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
        """Return the case's scores. Gestures count with repeats kept; precision and recall are means over labels."""
        labelled = self.true_labels != UNLABELLED
        truth, predicted = self.true_labels[labelled], self._on_grid(self.timeline)[labelled]
        precision, recall, _, _ = precision_recall_fscore_support(
            truth, predicted, labels=np.unique(truth), average="macro", zero_division=0
        )
        return {
            "auc": mean_auc(self.true_labels, self.probabilities.values),
            **pooled_scores([Tally.of(truth, predicted)]),
            "precision": 100 * precision,
            "recall": 100 * recall,
            "true_gestures": sum(gesture.label in self.probabilities.labels for gesture in self.truth),
            "predicted_gestures": len(self.timeline),
            "judged_gestures": len(self.judged),
            **self._repeat_counts(),
        }

    @cached_property
    def judged(self) -> pd.DataFrame:
        """Return the `confidence` of each predicted gesture whose middle is annotated, and whether it is `right`.

        It is right if it has the true label for more than half of its annotated time.
        """
        labels, rows = self.probabilities.labels, []
        for gesture in self.timeline:
            inside = self.true_labels[self._row_at(gesture.start_s) : self._row_at(gesture.end_s)]
            if len(inside) and inside[len(inside) // 2] != UNLABELLED:
                share = np.mean(inside[inside != UNLABELLED] == labels.index(gesture.label))
                rows.append((gesture.confidence, share > 0.5))
        return pd.DataFrame(rows, columns=["confidence", "right"], dtype=float)

    def _repeat_counts(self) -> dict[str, int]:
        """Count the boundaries between repeats. A predicted one with no annotation on either side is left out."""
        true_s = repeat_boundaries(self.truth, self.probabilities.labels)
        predicted_s = [
            time_s
            for time_s in repeat_boundaries(self.timeline, self.probabilities.labels)
            if np.any(
                self.true_labels[self._row_at(time_s - REPEAT_TOLERANCE_S) : self._row_at(time_s + REPEAT_TOLERANCE_S)]
                != UNLABELLED
            )
        ]
        counts = len(true_s), len(predicted_s), count_matches(true_s, predicted_s)
        return dict(zip(("true_repeats", "predicted_repeats", "found_repeats"), counts, strict=True))

    def _row_at(self, time_s: float) -> int:
        return int(np.searchsorted(self.probabilities.times_s, time_s - TIME_TOLERANCE_S))

    def _on_grid(self, timeline: Timeline) -> np.ndarray:
        probabilities = self.probabilities
        return label_indices(timeline, probabilities.labels, probabilities.samples, 1 / probabilities.step_s)


def summarise(scores: pd.DataFrame, predictions: Sequence[Prediction]) -> dict[str, Any]:
    """Return the means over the cases' `scores`, with the AUCs of all their samples together."""
    by_class = auc_by_class(*_pooled(predictions))
    true_counts, totals = scores["true_gestures"], scores.sum()
    judged = pd.concat([prediction.judged for prediction in predictions])
    groups = reliability(judged["confidence"].to_numpy(), judged["right"].to_numpy())

    def share_found(of: str) -> float:
        return 100 * totals["found_repeats"] / totals[of] if totals[of] else np.nan

    return {
        **{measure: float(scores[measure].mean()) for measure in (*MEASURES, "precision", "recall")},
        "frame_auc": mean_of_defined(by_class),
        "class_auc": dict(zip(predictions[0].probabilities.labels, by_class.tolist(), strict=True)),
        "gesture_count_ratio": float(scores["predicted_gestures"].sum() / true_counts.sum()),
        "annotated_time_count_ratio": float(scores["judged_gestures"].sum() / true_counts.sum()),
        "cases_with_count_within_25_percent": int(
            ((scores["predicted_gestures"] - true_counts).abs() <= COUNT_TOLERANCE * true_counts).sum()
        ),
        "repeat_boundaries": {
            "true": int(totals["true_repeats"]),
            "predicted": int(totals["predicted_repeats"]),
            "precision": share_found("predicted_repeats"),
            "recall": share_found("true_repeats"),
        },
        "calibration_error": calibration_error(groups),
        "reliability": groups.to_dict("list"),
        "cases": len(scores),
    }


def commonest_label_scores(test: Sequence[Prediction], training: Sequence[Prediction]) -> list[dict[str, float]]:
    """Return each test case's scores for always saying the commonest label of the training cases."""
    labels = np.concatenate([case.true_labels for case in training])
    commonest = np.bincount(labels[labels != UNLABELLED]).argmax()
    tallies = (Tally.of(case.true_labels, np.full_like(case.true_labels, commonest)) for case in test)
    return [{"auc": 0.5, **pooled_scores([tally])} for tally in tallies]


def roc_curves(predictions: Sequence[Prediction]) -> pd.DataFrame:
    """Return the true-positive rate at evenly spaced false-positive rates, for each label that has an AUC."""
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


def auc_by_class(truth: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return the AUC of each label against the rest, from label indices (n,) and probabilities (n, labels).

    Unlabelled samples are dropped. A label that is absent, or the only one present, has no AUC: NaN.
    """
    labelled = truth != UNLABELLED
    truth, probabilities = truth[labelled], probabilities[labelled]
    return np.array([auc(truth == label, values) for label, values in enumerate(probabilities.T)])


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean AUC of the labels that are present."""
    return mean_of_defined(auc_by_class(truth, probabilities))


def repeat_boundaries(timeline: Timeline, labels: Collection[str]) -> list[float]:
    """Return the times at which a gesture gives way to its repeat, or the middle of a short pause between them."""
    return [
        (earlier.end_s + later.start_s) / 2
        for earlier, later in pairwise(timeline)
        if earlier.label == later.label
        and later.label in labels
        and later.start_s - earlier.end_s <= 2 * REPEAT_TOLERANCE_S
    ]


def count_matches(true_s: list[float], predicted_s: list[float]) -> int:
    """Return the most pairs within the tolerance, from ascending times, with no boundary used twice."""
    matches = true = predicted = 0
    while true < len(true_s) and predicted < len(predicted_s):
        lag_s = predicted_s[predicted] - true_s[true]
        if abs(lag_s) <= REPEAT_TOLERANCE_S + TIME_TOLERANCE_S:
            matches, true, predicted = matches + 1, true + 1, predicted + 1
        elif lag_s > 0:
            true += 1
        else:
            predicted += 1
    return matches
