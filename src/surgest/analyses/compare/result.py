"""The content of compare.json."""

from surgest.stats.estimate import Estimate
from surgest.stats.results import Result


class Variant(Result):
    """One variant's means over the test videos, and its gain in AUC over the first variant."""

    auc: Estimate
    accuracy: Estimate
    f1_50: Estimate
    auc_gain: Estimate


class VariantComparison(Result):
    """Backbones, heads and ways of fine-tuning, on one test set."""

    variants: dict[str, Variant]
    seeds: int
    test_cases: int
    test_surgeons: int
    unnamed_surgeons: bool
    # What the intervals resample: surgeons, or cases.
    resampled: str
    simulated: bool
