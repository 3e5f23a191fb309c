"""A fitted model of one outcome, from a feature table to predictions and their reasons."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import Field
from safetensors import SafetensorError

from surgest.core.errors import InputError
from surgest.core.settings import Settings
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.learners.base import Learner
from surgest.outcomes.learners.covariates import PREFIX
from surgest.outcomes.learners.linear import Linear
from surgest.outcomes.settings import Family, OutcomeModelSettings
from surgest.stats.results import Result

# Gesture features have long tails, and one odd case should not steer a model.
MAX_DEVIATIONS = 3
REASONS = 3


class Input(Settings):
    name: str
    mean: float
    sd: float
    # Its mean among the training cases with the higher and the lower outcome, for a reason to stand beside.
    mean_if_higher: float | None
    mean_if_lower: float | None


class PrivateSummary(Settings):
    """What a differentially private fit says of its cases, within its guarantee."""

    # The mean outcome, on the scale of a prediction.
    mean: float
    # The median length of a case, to within a factor of two.
    length_s: float | None


class PredictorConfig(Settings):
    family: Family
    # Whether it predicts the probability of yes. Part of the stored format; predicting goes by the outcome's kind.
    binary: bool
    inputs: tuple[Input, ...]
    # These turn the learner's score into what the kind's link takes.
    intercept: float
    slope: float
    # The cuts of an ordinal outcome, or the log cumulative hazard at the horizon.
    baseline: tuple[float, ...] = ()
    # The outcome above which a case counts as higher.
    cut: float
    # It is set if the model is differentially private. Its inputs' `mean` and `sd` then come from medians.
    private: PrivateSummary | None = Field(None, exclude_if=lambda summary: summary is None)


class Term(Result):
    """One input of a model, with the mean and SD that standardise it. It has a coefficient if the model is linear."""

    name: str
    mean: float
    sd: float
    coefficient: float | None = None


class Specification(Result):
    """A model as a reader is told it. Only a linear one has an intercept and a baseline."""

    family: str
    inputs: Sequence[Term]
    intercept: float | None = None
    baseline: list[float] | None = None


def learner_of(family: Family) -> type[Learner]:
    """Return a family's class. It is imported late, since its library takes a second or more to import."""
    if family == "transformer":
        from surgest.outcomes.learners.transformer import Transformer

        return Transformer
    if family == "boosting":
        from surgest.outcomes.learners.boosting import Boosting

        return Boosting
    return Linear


def standardised(values: np.ndarray, means: np.ndarray | float, sds: np.ndarray | float) -> np.ndarray:
    """Return the values in standard deviations, within limits. A missing value becomes the mean."""
    return np.nan_to_num((values - means) / sds).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


@dataclass(frozen=True)
class Predictor:
    config: PredictorConfig
    kind: OutcomeKind
    learner: Learner

    @classmethod
    def load(cls, config: PredictorConfig, kind: OutcomeKind, settings: OutcomeModelSettings, folder: Path) -> Self:
        of_family = getattr(settings, config.family)
        try:
            return cls(config, kind, learner_of(config.family).load(folder, len(config.inputs), of_family))
        except (OSError, SafetensorError) as error:
            raise InputError(f"{folder}: the outcome model cannot be loaded ({error})") from error

    @property
    def features(self) -> list[str]:
        return [each.name for each in self.config.inputs]

    @property
    def gesture_features(self) -> list[str]:
        """Return the names of its inputs that are no covariates."""
        return [name for name in self.features if not name.startswith(PREFIX)]

    def lacks_features(self, table: pd.DataFrame) -> pd.Series:
        """Return whether each case has no value for any feature that it takes, and so would be given the mean."""
        return table[self.gesture_features].isna().all(axis="columns") & bool(self.gesture_features)

    def specification(self) -> Specification:
        """Return its inputs and, if it is linear, all that a reader needs to compute its score from them."""
        config = self.config
        terms = [Term(name=each.name, mean=each.mean, sd=each.sd) for each in config.inputs]
        if not isinstance(self.learner, Linear):
            return Specification(family=config.family, inputs=terms)
        return Specification(
            family=config.family,
            inputs=[
                term.changed(coefficient=config.slope * float(weight))
                for term, weight in zip(terms, self.learner.weights, strict=True)
            ],
            intercept=float(self._scores(np.zeros((1, len(terms))))[0]),
            baseline=list(config.baseline),
        )

    def predict(self, table: pd.DataFrame) -> np.ndarray:
        return self._predict(self._inputs(table))

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        """Return each case's score, on the scale that the kind's link takes."""
        return self._scores(self._inputs(table))

    def level_chances(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        return self.kind.link.level_chances(self.scores(table), self.config.baseline)

    def reasons(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return for each case the features that move its prediction most from what their training mean would give."""
        inputs = self._inputs(table)
        predicted = self._predict(inputs)
        shifts = np.column_stack([predicted - self._predict(inputs * kept) for kept in 1 - np.eye(inputs.shape[1])])
        columns = np.argsort(-np.abs(shifts), axis=1, kind="stable")[:, :REASONS]
        rows, columns = np.repeat(np.arange(len(table)), columns.shape[1]), columns.ravel()
        described = pd.DataFrame([each.model_dump() for each in self.config.inputs]).iloc[columns]
        reasons = pd.DataFrame(
            {
                "case_id": table.index[rows],
                "feature": described["name"].to_numpy(),
                "value": table[self.features].to_numpy(float)[rows, columns],
                "shift": shifts[rows, columns],
                **{name: described[name].to_numpy(float) for name in ("mean_if_higher", "mean_if_lower")},
                "cut": self.config.cut,
            }
        )
        return reasons[reasons["shift"].abs() > 1e-6].reset_index(drop=True)

    def _inputs(self, table: pd.DataFrame) -> np.ndarray:
        if missing := [name for name in self.features if name not in table]:
            raise InputError(f"the outcome model needs the features {', '.join(missing)}")
        means, sds = np.array([(each.mean, each.sd) for each in self.config.inputs]).T
        return standardised(table[self.features].to_numpy(float), means, sds)

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        return self.config.intercept + self.config.slope * self.learner.score(inputs)

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.kind.link.inverse(self._scores(inputs), self.config.baseline)
