"""Recalibrating a model at another hospital: a new intercept and slope, with its features and weights kept."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.selection import MIN_SLOPE, SLOPE_SD
from surgest.outcomes.learners.predictor import Predictor
from surgest.outcomes.regression.ridge import calibration_slope, fit_ridge

# A penalty so heavy that the slope stays where it is put.
FIXED = 1e9


def recalibrated(start: Predictor, inputs: pd.DataFrame, values: np.ndarray) -> Predictor:
    """The slope is drawn towards 1, so that a few cases change the model's level and little else."""
    kind, config = start.kind, start.config
    centre, spread = kind.target_scale(values)
    targets, scores = (values - centre) / spread, start.scores(inputs)
    objective, centred = kind.objective(targets), (scores - scores.mean()) / spread
    slope = float(np.fmax(calibration_slope(centred, objective, SLOPE_SD), MIN_SLOPE))
    level = fit_ridge(centred[:, None], objective, FIXED, prior=slope)[0][0]
    changes = {
        "intercept": float(centre + spread * level + slope * (config.intercept - scores.mean())),
        "slope": slope * config.slope,
        "baseline": kind.baseline(targets, level + slope * centred),
        # It has now learned from cases that no guarantee covers.
        "private": None,
    }
    return replace(start, config=config.model_copy(update=changes))
