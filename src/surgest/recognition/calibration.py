"""Turning a gesture's mean probability into the chance that its label is right."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from surgest.core.settings import Settings
from surgest.core.timeline import Timeline

RELIABILITY_BINS = 10


class Calibration(Settings):
    """Platt scaling of the log-odds."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, confidences: np.ndarray, right: np.ndarray) -> "Calibration":
        """Fit the scaling. A unit Gaussian prior on no change keeps it finite if gestures are few or all right."""
        # This is slow to import, and many stages only read a recogniser's config.
        from scipy.optimize import minimize

        inputs, unchanged = np.column_stack([_log_odds(confidences), np.ones(len(right))]), np.array([1.0, 0.0])

        def loss(weights: np.ndarray) -> float:
            log_odds = inputs @ weights
            return np.sum(np.logaddexp(0, log_odds) - right * log_odds) + np.sum((weights - unchanged) ** 2) / 2

        slope, intercept = minimize(loss, unchanged).x
        return cls(slope=slope, intercept=intercept)

    def apply(self, confidence: float) -> float:
        return float(expit(self.slope * _log_odds(confidence) + self.intercept))

    def of_timeline(self, timeline: Timeline) -> Timeline:
        return Timeline(replace(each, confidence=self.apply(each.confidence or 0.0)) for each in timeline)


def reliability(confidences: np.ndarray, right: np.ndarray) -> pd.DataFrame:
    """Return the mean `confidence`, share `right` and `gestures` of equal groups of gestures by confidence."""
    groups = np.array_split(np.argsort(confidences, kind="stable"), RELIABILITY_BINS)
    rows = [(confidences[group].mean(), right[group].mean(), len(group)) for group in groups if len(group)]
    return pd.DataFrame(rows, columns=["confidence", "right", "gestures"], dtype=float)


def calibration_error(groups: pd.DataFrame) -> float:
    """Return the mean distance between confidence and the share that is right."""
    return float(((groups["confidence"] - groups["right"]).abs() * groups["gestures"] / groups["gestures"].sum()).sum())


def _log_odds(confidence: np.ndarray | float) -> np.ndarray:
    return logit(np.clip(confidence, 1e-4, 1 - 1e-4))
