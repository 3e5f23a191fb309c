"""An outcome that is yes or no. A score is log-odds, and a prediction is the probability of yes."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, stdtrit

from surgest.cohort.tables.columns import YES_OR_NO
from surgest.outcomes.kinds.base import MIN_EVENTS, CalibrationTerms, GroupMeasure, OutcomeKind, Words
from surgest.outcomes.measures.curves import (
    calibration_curve,
    decision_curve,
    draw_calibration,
    draw_decisions,
    roc_curve,
)
from surgest.outcomes.measures.pairs import PairMeasure, concordance
from surgest.outcomes.regression.effect_models import Fit, proportional_odds
from surgest.outcomes.regression.links import Logistic, Regression
from surgest.outcomes.regression.objectives import LogLoss
from surgest.outcomes.sample_size.endpoints import BinaryEndpoint, Endpoint
from surgest.stats.ranks import auc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The outcome is predicted to be yes from this probability on.
THRESHOLD = 0.5
# The false-positive rates at which a ROC curve is drawn.
RATES = np.linspace(0, 1, 201)


class Binary(OutcomeKind):
    cells = YES_OR_NO
    words = Words(
        better={"higher": "yes", "lower": "no"},
        higher="",
        prediction="Estimated chance of yes",
        mean="share of yes",
        amount="{:.0%}",
        estimate="{:.0%} chance",
        output=f"the chance of yes. Accuracy takes yes from {THRESHOLD}, a convention and no clinical threshold",
        cohort="{total:.0f} of them yes",
        regression="logistic regression",
        effect="Above 1, yes is more likely",
        formula="The chance of yes is 1 / (1 + exp(\N{MINUS SIGN}score))",
        figure="ROC, calibration and decision curves",
        figure_caption=(
            "On the dotted line of the middle figure, a predicted chance means what it says. On the right, a model "
            "could be of use only where its curve lies above both “everyone” and “no one”."
        ),
    )
    measure, chance = "auc", 0.5
    calibration_note = "Observed over expected counts the cases with yes, and the intercept is in log-odds."
    shown_measures = ("auc", "accuracy", "brier", "calibration_slope")
    gated_measures = ("true_positive_rate", "false_positive_rate")
    objective, lightgbm_objective = LogLoss, "binary"
    effect_measure = "odds ratio"
    decision_threshold = THRESHOLD
    fixed_cut = 0

    def null_score(self, targets: np.ndarray) -> float:
        return float(logit(targets.mean()))

    def inverse_link(self, scores: np.ndarray, baseline: tuple[float, ...]) -> np.ndarray:
        return expit(scores)

    def private_regression(self, limits: tuple[float, float] | None) -> Regression:
        return Logistic()

    def pair_measures(self, values: np.ndarray) -> dict[str, PairMeasure]:
        return {"auc": concordance(values)}

    def ranking(self, values: np.ndarray, predicted: np.ndarray) -> float:
        return auc(values, predicted)

    def errors(self, observed: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        right = (predicted >= THRESHOLD) == observed
        return {"accuracy": right.mean(), "brier": np.square(predicted - observed).mean()}

    def calibration_terms(self, values: np.ndarray, predicted: np.ndarray) -> CalibrationTerms:
        return logit(predicted.clip(1e-6, 1 - 1e-6)), values, LogLoss

    def calibration_intercept(self, values: np.ndarray, predicted: np.ndarray) -> float:
        from scipy.optimize import brentq

        scores = logit(predicted.clip(1e-6, 1 - 1e-6))
        return brentq(lambda shift: expit(scores + shift).mean() - values.mean(), -50, 50) if np.ptp(values) else np.nan

    def case_losses(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return -np.log((1 - np.abs(predicted - values)).clip(min=1e-12))

    def too_few_cases(self, values: np.ndarray) -> str | None:
        rarer = int(min(values.sum(), len(values) - values.sum()))
        reason = f"the rarer outcome has {rarer} cases, and validating a model needs about {MIN_EVENTS}"
        return reason if rarer < MIN_EVENTS else None

    def endpoint(self, values: np.ndarray) -> Endpoint:
        return BinaryEndpoint(float(values.mean()))

    def deciding_groups(self, values: np.ndarray, groups: np.ndarray) -> int:
        """Those that have the rarer value, however many the others are."""
        return min(len(np.unique(groups[values == value])) for value in (0, 1))

    def paper_metrics(self, predictions: pd.DataFrame) -> dict[str, Any]:
        """The mean of the folds' accuracies, with Student's interval over the folds."""
        right = (predictions["prediction"] >= THRESHOLD) == predictions["value"]
        accuracies = right.groupby(predictions["fold"]).mean()
        mean, margin = accuracies.mean(), stdtrit(len(accuracies) - 1, 0.975) * accuracies.sem()
        return {
            "over_folds": {"accuracy": mean, "interval": {"accuracy": {"low": mean - margin, "high": mean + margin}}}
        }

    def fit_effect(self, values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
        return proportional_odds(values, design, surgeons)

    def exposure(self, values: np.ndarray) -> np.ndarray:
        return (values > values.min()) * 1.0

    def gap_limit(self, rate: float, error: float, spread: float) -> float:
        return rate

    def group_measures(self, observed: np.ndarray, predicted: np.ndarray, tolerance: float) -> dict[str, GroupMeasure]:
        from fairlearn import metrics
        from sklearn.metrics import accuracy_score

        truth, said, errors = observed.astype(int), (predicted >= THRESHOLD).astype(int), predicted - observed
        among_yes, among_no = (np.where(truth == value, said, np.nan) for value in (1, 0))
        return {
            "accuracy": GroupMeasure(accuracy_score, truth, said, 1.0 * (truth == said), tolerance),
            "true_positive_rate": GroupMeasure(metrics.true_positive_rate, truth, said, among_yes, tolerance),
            "false_positive_rate": GroupMeasure(metrics.false_positive_rate, truth, said, among_no, tolerance),
            "mean_error": GroupMeasure(metrics.mean_prediction, truth, errors, errors, tolerance),
            "selection_rate": GroupMeasure(metrics.selection_rate, truth, said, 1.0 * said, None),
        }

    def show(self, value: float) -> str:
        return "yes" if value else "no"

    def characteristics(self, name: str, values: np.ndarray) -> dict[str, Any]:
        return {name: pd.Categorical([*map(self.show, values)], ["yes", "no"])}

    def group_names(self, name: str, cut: float) -> tuple[str, str]:
        return f"{name} is yes", f"{name} is no"

    def curves(self, predictions: pd.DataFrame, clusters: np.ndarray, seed: int) -> dict[str, pd.DataFrame]:
        return {
            "calibration": calibration_curve(predictions, clusters, seed),
            "decision_curve": decision_curve(predictions, self.outcome, clusters, seed),
        }

    def draw(
        self,
        figure: "Figure",
        predictions: pd.DataFrame,
        curves: Mapping[str, pd.DataFrame],
        styles: Mapping[str, dict],
    ) -> pd.DataFrame:
        figure.set_size_inches(10, 3.5)
        roc, calibrated, benefit = figure.subplots(1, 3)
        roc.plot([0, 1], [0, 1], ":", **styles["reference"])
        rocs = []
        for column in (name for name in styles if name in predictions):
            false, true = np.r_[0, RATES], np.r_[0, roc_curve(predictions, column, RATES)]
            rocs.append(pd.DataFrame({"curve": column, "false_positive_rate": false, "true_positive_rate": true}))
            roc.plot(false, true, **styles[column])
        roc.set(title="Discrimination", xlabel="False-positive rate", ylabel="True-positive rate")
        roc.legend(loc="lower right", frameon=False)

        draw_calibration(calibrated, curves["calibration"], styles, "share of yes")
        calibrated.set(xlim=roc.get_xlim(), ylim=roc.get_ylim())

        draw_decisions(benefit, curves["decision_curve"], styles)
        return pd.concat({"discrimination": pd.concat(rocs), **curves}, names=["panel", None]).reset_index("panel")
