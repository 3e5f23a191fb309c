"""What a reader must know before believing a study."""

import numpy as np
from scipy.stats import chi2_contingency

from surgest.outcomes.settings import OutcomeModelSettings
from surgest.outcomes.study_data import StudyData

MIN_SURGEONS = 10
# The usual rules for validating a model: 100 cases of each outcome, or 234 for a continuous one's spread to 10 %.
MIN_OF_EACH_OUTCOME, MIN_CONTINUOUS_CASES = 100, 234
MAX_MISSING_SHARE = 0.2


def too_small_because(data: StudyData) -> list[str]:
    """Why the study is exploratory; empty if it is not."""
    reasons = []
    if (surgeons := data.cases["cluster"].nunique()) < MIN_SURGEONS:
        reasons.append(f"it has {surgeons} surgeon(s), and an interval needs about {MIN_SURGEONS} to be relied on")
    rarer = int(min(data.values.sum(), len(data.values) - data.values.sum()))
    if data.outcome.binary and rarer < MIN_OF_EACH_OUTCOME:
        reasons.append(f"the rarer outcome has {rarer} cases, and validating a model needs about {MIN_OF_EACH_OUTCOME}")
    if not data.outcome.binary and len(data.values) < MIN_CONTINUOUS_CASES:
        reasons.append(f"it has {len(data.values)} cases, and validating a model needs about {MIN_CONTINUOUS_CASES}")
    return reasons


def surgeon_warnings(data: StudyData) -> list[str]:
    if unknown := (data.cases["surgeon"] == "").sum():
        return [
            f"{unknown} case(s) name no surgeon, and are grouped by case. One surgeon may then be on both sides of "
            "a fold, which flatters a model, and intervals and p-values run too narrow."
        ]
    if data.cases["cluster"].nunique() == 1:
        return ["All cases count as one surgeon's, so folds are by case, and nothing here speaks for another surgeon."]
    return []


def design_warnings(data: StudyData, settings: OutcomeModelSettings) -> list[str]:
    warnings = surgeon_warnings(data)
    if settings.protocol == "paper":
        warnings.append("This is the paper's protocol: test surgeons also train, which flatters a model.")
    missing, cases = data.flow["missing_outcome"], data.flow["cases"]
    counts = np.array([missing, cases - missing])
    uneven = len(cases) > 1 and missing.any() and chi2_contingency(counts).pvalue < 0.05
    if uneven or missing.sum() > MAX_MISSING_SHARE * cases.sum():
        warnings.append(
            f"{missing.sum()} of {cases.sum()} cases lack the outcome{', unevenly among the sites' if uneven else ''}. "
            "They are left out, which biases the study if they differ from the rest."
        )
    return warnings
