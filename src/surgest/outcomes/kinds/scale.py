"""What continuous and ordinal outcomes share: values that can be ranked and subtracted."""

from abc import ABC

import numpy as np

from surgest.outcomes.kinds.base import CalibrationTerms, GroupMeasure, OutcomeKind
from surgest.outcomes.regression.objectives import SquaredError
from surgest.stats.ranks import ranks


class Scale(OutcomeKind, ABC):
    gated_measures = ("mae", "mean_error")
    association_note = (
        "The two groups only describe the cases. The tests use the ranks of the whole outcome, and d is "
        "2r / √(1 \N{MINUS SIGN} r²)."
    )

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        return {"mae": np.abs(predicted - observed).mean()}

    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        spread = values.std() or 1
        return predicted / spread, (values - values.mean()) / spread, SquaredError

    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return float((values - predicted).mean())

    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(predicted - values) / values.std()

    def deciding_groups(self, values: np.ndarray, groups: np.ndarray) -> int:
        """Those that have any value but the commonest, unless no two values are the same."""
        distinct, counts = np.unique(values, return_counts=True)
        return len(np.unique(groups[(values != distinct[counts.argmax()]) | (counts.max() == 1)]))

    def exposure(self, values: np.ndarray) -> np.ndarray:
        """Ranks scaled to the spread of a half-and-half split, which makes the slope 2r / sqrt(1 - r²)."""
        return ranks(values) / (2 * ranks(values).std())

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        return error * spread

    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        from fairlearn.metrics import mean_prediction
        from sklearn.metrics import mean_absolute_error

        errors = predicted - observed
        return {
            "mae": GroupMeasure(mean_absolute_error, observed, predicted, np.abs(errors), tolerance),
            "mean_error": GroupMeasure(mean_prediction, observed, errors, errors, tolerance),
        }
