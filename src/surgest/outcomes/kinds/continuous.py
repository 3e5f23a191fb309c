"""An outcome on a scale. A score is in standard deviations, and a prediction is in the outcome's own unit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from surgest.cohort.columns import NUMBER
from surgest.core.ranks import ranks, spearman
from surgest.outcomes.kinds.base import GroupMeasure, OutcomeKind, Words
from surgest.outcomes.recalibration import fit_slope

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The usual rule for validating a model: so many give the spread of its errors to 10 %.
MIN_CASES = 234


class Continuous(OutcomeKind):
    cells = NUMBER
    words = Words(
        better={"higher": "higher", "lower": "lower"},
        levels={},
        groups=("{name} is over {cut:g}", "{name} is up to {cut:g}"),
        prediction="Estimate",
        mean="mean outcome",
        amount="{:z.1f}",
        estimate="about {:.3g}",
        output="the value, in the outcome's own unit",
        cohort="with a mean of {mean:z.2f}",
        figure="Observed against predicted values",
        association_note=(
            "The two groups only describe the cases. The tests use the ranks of the whole outcome, and d is "
            "2r / √(1 \N{MINUS SIGN} r²)."
        ),
    )
    measure, chance = "spearman", 0.0
    shown_measures = ("spearman", "mae", "calibration_slope")
    gated_measures = ("mae", "mean_error")
    lightgbm_objective, torch_loss = "regression", "MSELoss"

    def target_scale(self, values: np.ndarray) -> tuple[float, float]:
        return float(values.mean()), float(values.std())

    def null_score(self, targets: np.ndarray) -> float:
        return float(targets.mean())

    def initial_score(self, targets: np.ndarray) -> float:
        return 0.0

    def inverse_link(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def linear_model(self, penalty: float) -> Any:
        from sklearn.linear_model import Ridge

        # A case carries about four times the information of a binary one, so this shrinks both kinds alike.
        return Ridge(4 * penalty)

    def loss(self, targets: np.ndarray, scores: np.ndarray) -> float:
        return np.square(scores - targets).mean()

    def calibration_slope(self, targets: np.ndarray, scores: np.ndarray, prior_sd: float) -> float:
        return fit_slope(scores, targets, prior_sd, logistic=False)

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return spearman(values, predicted)

    def errors(self, values: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        return {"mae": np.abs(predicted - values).mean()}

    def scores_of(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return (predicted - values.mean()) / values.std()

    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.abs(predicted - values) / values.std()

    def too_few_cases(self, values: np.ndarray) -> str | None:
        reason = f"it has {len(values)} cases, and validating a model needs about {MIN_CASES}"
        return reason if len(values) < MIN_CASES else None

    def exposure(self, values: np.ndarray) -> np.ndarray:
        """Ranks scaled to the spread of a half-and-half split, which makes the slope 2r / sqrt(1 - r²)."""
        return ranks(values) / (2 * ranks(values).std())

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        return error * spread

    def group_measures(self, values: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        from fairlearn.metrics import mean_prediction
        from sklearn.metrics import mean_absolute_error

        errors = predicted - values
        return {
            "mae": GroupMeasure(mean_absolute_error, values, predicted, np.abs(errors), tolerance),
            "mean_error": GroupMeasure(mean_prediction, values, errors, errors, tolerance),
        }

    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        shown, ink = predictions[["prediction", "value"]], styles["prediction"]["color"]
        figure.set_size_inches(4.4, 3.8)
        axes = figure.subplots()
        # Thousands of dots would make a large file of little use.
        axes.scatter(shown["prediction"], shown["value"], 20, ink, alpha=0.6, linewidths=0, rasterized=len(shown) > 500)
        limits = shown.min(axis=None), shown.max(axis=None)
        axes.plot(limits, limits, ":", **styles["reference"])
        axes.set(xlabel="Predicted from gestures", ylabel="Observed")
        return shown.rename(columns={"value": "observed"}).rename_axis("case_id").reset_index()
