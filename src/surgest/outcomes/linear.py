"""The ridge-penalised linear model of an outcome's kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.settings import LinearSettings


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(
        cls, inputs: np.ndarray, targets: np.ndarray, kind: OutcomeKind, settings: LinearSettings, seed: int
    ) -> Self:
        (penalty,) = settings.penalties
        model = kind.linear_model(penalty).fit(inputs, targets)
        return cls(np.ravel(model.coef_), np.ravel(model.intercept_))

    @classmethod
    def load(cls, folder: Path, width: int, settings: LinearSettings) -> Self:
        return cls(**safetensors.numpy.load_file(folder / "weights.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(vars(self)))

    def score(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.intercept
