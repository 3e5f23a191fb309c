"""Ridge regression, logistic for a binary outcome."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from surgest.outcomes.settings import LinearSettings


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, targets: np.ndarray, binary: bool, settings: LinearSettings, seed: int) -> Self:
        # Late, since predicting does not need it.
        from sklearn.linear_model import LogisticRegression, Ridge

        (penalty,) = settings.penalties
        # A binary case carries about a quarter of the information, so this shrinks both kinds alike.
        model = LogisticRegression(C=1 / penalty, solver="newton-cholesky") if binary else Ridge(4 * penalty)
        model.fit(inputs, targets)
        return cls(np.ravel(model.coef_), np.ravel(model.intercept_))

    @classmethod
    def load(cls, folder: Path, width: int, settings: LinearSettings) -> Self:
        return cls(**safetensors.numpy.load_file(folder / "weights.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(vars(self)))

    def score(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.intercept
