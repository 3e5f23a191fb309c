"""The content of phases.json."""

import math

from surgest.recognition.results import PhaseScores, RecognitionScores
from surgest.stats.results import Number, Result


class EdgeErrors(Result):
    """How much later than the annotated one an edge of the predicted step lies, in seconds."""

    mean: Number
    median_size: Number
    size_90_percent: Number
    # The median width of the edge's 90 % interval, and the percentage of annotated edges that lie in theirs.
    median_interval: Number = math.nan
    in_interval: Number = math.nan


class FeatureShifts(Result):
    """How far the features move when they come from the predicted window."""

    compared: int
    median_concordance: Number
    median_shift_sd: Number
    # The number of features with each grade of agreement.
    grades: dict[str, int]


class Windows(Result):
    """The predicted step against the annotated one."""

    cases: int
    missed: int
    found_though_absent: int
    start_error_s: EdgeErrors
    end_error_s: EdgeErrors
    features: FeatureShifts | None


class PhaseResult(RecognitionScores):
    """The phase model's out-of-fold scores."""

    mean_over_phases: PhaseScores
    phases: dict[str, PhaseScores]
    windows: Windows | None
