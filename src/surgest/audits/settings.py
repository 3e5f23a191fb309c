"""The settings of the audits. A difference is flagged if it reaches its tolerance and is unlikely to be chance."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from surgest.storage.schema import Settings

Constraint = Literal["equalized_odds", "true_positive_rate_parity", "false_positive_rate_parity", "demographic_parity"]


class ScalingAuditSettings(Settings):
    # Each draws the training cases anew.
    seeds: PositiveInt = 3
    test_share: float = Field(0.25, gt=0, le=0.5)
    target_accuracies: tuple[Annotated[float, Field(gt=1, lt=100)], ...] = Field((80, 85, 90), min_length=1)


class SiteAuditSettings(Settings):
    # In points of accuracy.
    recognition_tolerance: NonNegativeFloat = 5
    # In AUC, C-index or Spearman's correlation.
    outcome_tolerance: NonNegativeFloat = 0.05
    # Of the mean prediction, in standard deviations of the outcome.
    level_tolerance: NonNegativeFloat = 0.2
    # The share of time that would have to change label.
    label_tolerance: NonNegativeFloat = 0.1
    # Cohen's d.
    feature_tolerance: NonNegativeFloat = 0.5


class FairnessAuditSettings(Settings):
    # In points of accuracy, Edit or F1.
    recognition_tolerance: NonNegativeFloat = 5
    # Of a binary outcome's rates.
    rate_tolerance: NonNegativeFloat = 0.1
    # Of a continuous outcome's errors, in its standard deviations.
    error_tolerance: NonNegativeFloat = 0.2
    mitigation: Constraint | None = "equalized_odds"


class PrivacyAuditSettings(Settings):
    # Of each model: so many for the audit of cases, and as many again for that of surgeons.
    reference_models: int = Field(16, ge=8, multiple_of=2)
    # For `make audit-epsilon`.
    epsilons: tuple[Annotated[float, Field(ge=0.1)], ...] = Field((1, 4, 16, 64), min_length=1)
