"""The outcome model: its folder, and its predictions from a feature table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import lightgbm
import numpy as np
import pandas as pd

from surgest.errors import InputError
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.storage.schema import Settings, Stored
from surgest.taxonomy import Taxonomy

Source = Literal["predicted", "annotated"]


@dataclass(frozen=True)
class OutcomePredictor:
    features: tuple[str, ...]
    booster: lightgbm.Booster

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        """The probability of yes, or the value, for each row."""
        if missing := [name for name in self.features if name not in table]:
            raise InputError(f"the outcome model needs the features {', '.join(missing)}")
        return np.asarray(self.booster.predict(table[list(self.features)].to_numpy(dtype=float)))


class TrainedOutcome(Settings):
    outcome: Outcome
    timelines: Source
    features: tuple[str, ...]
    cases: int
    cohort_mean: float
    # Of the shortest and the longest case that it learned from.
    span_range_s: tuple[float, float]
    # Cross-validated, so that a prediction can be shown beside what it is worth.
    measure: Literal["auc", "spearman"]
    estimate: float | None
    low: float | None
    high: float | None

    def knows_length(self, span_s: float) -> bool:
        """Counts and durations of a far shorter or longer case are not those that it learned from."""
        return self.span_range_s[0] / 2 <= span_s <= self.span_range_s[1] * 2


class OutcomeConfig(Stored):
    taxonomy: Taxonomy
    settings: OutcomeModelSettings
    # The recogniser whose timelines it learned from, if there was one.
    recogniser_hash: str | None
    simulated: bool
    outcomes: dict[str, TrainedOutcome]


@dataclass(frozen=True)
class OutcomeModel:
    config: OutcomeConfig
    predictors: dict[str, OutcomePredictor]

    @classmethod
    def load(cls, folder: Path) -> "OutcomeModel":
        config = OutcomeConfig.read(folder / "config.json")
        try:
            predictors = {
                name: OutcomePredictor(trained.features, lightgbm.Booster(model_str=_trees(folder, index).read_text()))
                for index, (name, trained) in enumerate(config.outcomes.items())
            }
        except (OSError, lightgbm.basic.LightGBMError) as error:
            raise InputError(f"{folder}: its trees cannot be loaded ({error})") from error
        return cls(config, predictors)

    def save(self, folder: Path) -> None:
        self.config.write(folder / "config.json")
        for index, name in enumerate(self.config.outcomes):
            _trees(folder, index).write_text(self.predictors[name].booster.model_to_string())

    @property
    def features(self) -> list[str]:
        return sorted({name for predictor in self.predictors.values() for name in predictor.features})

    def predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """One column for each outcome."""
        return pd.DataFrame({name: each.predict(table) for name, each in self.predictors.items()}, index=table.index)


def _trees(folder: Path, index: int) -> Path:
    return folder / f"trees-{index}.txt"
