"""The settings of the audits. A difference is flagged if it reaches its tolerance and is unlikely to be chance."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from surgest.storage.schema import Settings

Constraint = Literal["equalized_odds", "true_positive_rate_parity", "false_positive_rate_parity", "demographic_parity"]


class ScalingAuditSettings(Settings):
    # How often the training cases are drawn anew.
    seeds: PositiveInt = 3
    # The least share of the cases that is tested on.
    test_share: float = Field(0.25, gt=0, le=0.5)
    # The accuracies for which the cases needed are estimated.
    target_accuracies: tuple[Annotated[float, Field(gt=1, lt=100)], ...] = Field((80, 85, 90), min_length=1)


class SiteAuditSettings(Settings):
    # The smallest drop that is flagged, in points of accuracy.
    recognition_tolerance: NonNegativeFloat = 5
    # The same in AUC, C-index or Spearman's correlation.
    outcome_tolerance: NonNegativeFloat = 0.05
    # The smallest mean error that is flagged, in standard deviations of the outcome.
    level_tolerance: NonNegativeFloat = 0.2
    # The smallest share of time with other labels that is flagged.
    label_tolerance: NonNegativeFloat = 0.1
    # The smallest difference in a feature that is flagged, as Cohen's d.
    feature_tolerance: NonNegativeFloat = 0.5


class FairnessAuditSettings(Settings):
    # The smallest difference that is flagged, in points of accuracy, Edit or F1.
    recognition_tolerance: NonNegativeFloat = 5
    # The same for a binary outcome's rates, and for the error in a chance of no event.
    rate_tolerance: NonNegativeFloat = 0.1
    # The same for a continuous or ordinal outcome's errors, in its standard deviations.
    error_tolerance: NonNegativeFloat = 0.2
    # The aim of the thresholds that are tried for each group. Null tries none.
    mitigation: Constraint | None = "equalized_odds"


class PrivacyAuditSettings(Settings):
    # An even number from 8. So many of each model are trained for cases, and as many again for surgeons.
    reference_models: int = Field(16, ge=8, multiple_of=2)
    # The privacy budgets that `make audit-epsilon` tries.
    epsilons: tuple[Annotated[float, Field(ge=0.1)], ...] = Field((1, 4, 16, 64), min_length=1)
