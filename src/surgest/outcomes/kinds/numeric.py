"""What the kinds share whose values can be ranked and subtracted."""

from abc import ABC

import numpy as np

from surgest.outcomes.measures.measure import MAE, MEAN_ERROR
from surgest.outcomes.measures.scoring import CalibrationTerms, GroupMeasure, Scoring
from surgest.outcomes.regression.objectives import SquaredError

RANKS_NOTE = (
    "The two groups only describe the cases. The tests use the ranks of the whole outcome, and d is "
    "2r / √(1 \N{MINUS SIGN} r²)."
)


class NumericScoring(Scoring, ABC):
    """Measures that go by the difference between a prediction and its value."""

    gated = (MAE, MEAN_ERROR)

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        return {MAE.name: np.abs(predicted - observed).mean()}

    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        spread = values.std() or 1
        return predicted / spread, (values - values.mean()) / spread, SquaredError

    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return float((values - predicted).mean())

    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(predicted - values) / values.std()

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        return error * spread

    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        from fairlearn.metrics import mean_prediction
        from sklearn.metrics import mean_absolute_error

        errors = predicted - observed
        return {
            MAE.name: GroupMeasure(mean_absolute_error, observed, predicted, np.abs(errors), tolerance),
            MEAN_ERROR.name: GroupMeasure(mean_prediction, observed, errors, errors, tolerance),
        }
