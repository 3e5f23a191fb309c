"""An outcome on a scale. A score is in standard deviations, and a prediction is in the outcome's own unit."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from surgest.cohort.tables.columns import NUMBER
from surgest.outcomes.kinds.base import Words
from surgest.outcomes.kinds.scale import Scale
from surgest.outcomes.measures.curves import case_means
from surgest.outcomes.measures.pairs import PairMeasure, rank_correlation
from surgest.outcomes.regression.effect_models import Fit, least_squares
from surgest.outcomes.regression.links import Huber, Regression
from surgest.outcomes.regression.objectives import SquaredError
from surgest.outcomes.sample_size.endpoints import ContinuousEndpoint, Endpoint
from surgest.stats.ranks import spearman

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The usual rule for validating a model: so many give the spread of its errors to 10 %.
MIN_CASES = 234


class Continuous(Scale):
    cells = NUMBER._replace(allowed="a number, or the outcome's kind time_to_event if cells such as >200 are censored")
    words = Words(
        better={"higher": "higher", "lower": "lower"},
        higher="higher ",
        prediction="Estimate",
        mean="mean outcome",
        amount="{:z.1f}",
        estimate="about {:.3g}",
        output="the value, in the outcome's own unit",
        cohort="with a mean of {mean:z.2f}",
        regression="linear regression",
        private_regression="Huber regression",
        effect="Above 0, the outcome is higher",
        formula="The prediction is the score itself",
        figure="Observed against predicted values",
        association_note=Scale.association_note,
    )
    measure, chance = "spearman", 0.0
    calibration_note = (
        "Observed over expected is the ratio of the means, and the intercept is their difference. "
        "There is no net benefit, since the model predicts a value and no risk."
    )
    shown_measures = ("spearman", "mae", "calibration_slope")
    objective, lightgbm_objective = SquaredError, "regression"
    # A case carries about four times the information of a binary one.
    penalty_scale = 4
    effect_measure = "difference"

    def target_scale(self, values: np.ndarray) -> tuple[float, float]:
        return float(values.mean()), float(values.std())

    def null_score(self, targets: np.ndarray) -> float:
        return float(targets.mean())

    def inverse_link(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray:
        return scores

    def private_regression(self, limits: tuple[float, float] | None) -> Regression:
        assert limits
        return Huber(*limits)

    def pair_measures(self, values: np.ndarray) -> dict[str, PairMeasure]:
        return {"spearman": rank_correlation(values)}

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return spearman(values, predicted)

    def dichotomy(
        self, values: np.ndarray, predicted: np.ndarray, chances: Mapping[str, np.ndarray], cut: float
    ) -> None:
        return None

    def too_few_cases(self, values: np.ndarray) -> str | None:
        reason = f"it has {len(values)} cases, and validating a model needs about {MIN_CASES}"
        return reason if len(values) < MIN_CASES else None

    def endpoint(self, values: np.ndarray) -> Endpoint:
        return ContinuousEndpoint()

    def fit_effect(self, values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
        return least_squares(values, design, surgeons)

    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        shown, ink = case_means(predictions), styles["prediction"]["color"]
        figure.set_size_inches(4.4, 3.8)
        axes = figure.subplots()
        # Thousands of dots would make a large file of little use.
        axes.scatter(shown["prediction"], shown["value"], 20, ink, alpha=0.6, linewidths=0, rasterized=len(shown) > 500)
        limits = shown.min(axis=None), shown.max(axis=None)
        axes.plot(limits, limits, ":", **styles["reference"])
        axes.set(xlabel="Predicted", ylabel="Observed")
        return shown.rename(columns={"value": "observed"}).rename_axis("case_id").reset_index()
