"""Fitting LightGBM to one outcome. Features are screened inside, so that it sees only the cases it is given."""

import lightgbm
import numpy as np
import pandas as pd

from surgest.outcomes.model import OutcomePredictor
from surgest.outcomes.settings import Outcome, OutcomeModelSettings

# A feature at one value, or missing, in more of the cases than this correlates by accident alone.
MAX_SHARE_AT_ONE_VALUE = 0.75


def fit_predictor(
    features: pd.DataFrame, values: np.ndarray, outcome: Outcome, settings: OutcomeModelSettings, seed: int
) -> OutcomePredictor:
    chosen = screen(features, values, settings.screened_features)
    parameters = {
        "objective": "binary" if outcome.kind == "binary" else "regression",
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "min_data_in_leaf": settings.min_cases_in_leaf,
        # Few cases and many correlated features: randomised trees overfit less.
        "extra_trees": True,
        "feature_fraction": 0.5,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "verbosity": -1,
    }
    # As an array, since LightGBM refuses some characters that a label may hold.
    booster = lightgbm.train(parameters, lightgbm.Dataset(features[chosen].to_numpy(), values), settings.trees)
    return OutcomePredictor(tuple(chosen), booster)


def screen(features: pd.DataFrame, values: np.ndarray, count: int) -> list[str]:
    """The features whose ranks go most with the outcome's. A missing value takes the middle rank."""
    # Rounded, so that float noise in equal values does not rank them.
    ranks = features.round(9).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    outcome_ranks = pd.Series(values).rank().to_numpy()
    norms = np.linalg.norm(centred, axis=0)
    strength = np.abs((outcome_ranks - outcome_ranks.mean()) @ centred) / np.where(norms > 0, norms, np.inf)
    informative = ((ranks != ranks.median()) & ranks.notna()).mean().to_numpy() >= 1 - MAX_SHARE_AT_ONE_VALUE
    return list(features.columns[np.argsort(-strength * informative, kind="stable")[:count]])
