"""Gradient-boosted trees, by LightGBM."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import lightgbm
import numpy as np

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.settings import BoostingSettings


@dataclass(frozen=True)
class Boosting:
    booster: lightgbm.Booster

    @classmethod
    def fit(
        cls, inputs: np.ndarray, targets: np.ndarray, kind: OutcomeKind, settings: BoostingSettings, seed: int
    ) -> Self:
        parameters = {
            "objective": kind.lightgbm_objective,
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
        return cls(lightgbm.train(parameters, lightgbm.Dataset(inputs, targets), settings.trees))

    @classmethod
    def load(cls, folder: Path, width: int, settings: BoostingSettings) -> Self:
        try:
            return cls(lightgbm.Booster(model_str=(folder / "trees.txt").read_text()))
        except lightgbm.basic.LightGBMError as error:
            raise OSError(error) from error

    def save(self, folder: Path) -> None:
        (folder / "trees.txt").write_text(self.booster.model_to_string())

    def score(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster.predict(inputs, raw_score=True, num_threads=1))
