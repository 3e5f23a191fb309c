"""The ridge-penalised linear model of an outcome's kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from surgest.outcomes.learners.base import TrainingSet
from surgest.outcomes.regression.links import Link
from surgest.outcomes.regression.ridge import fit_ridge
from surgest.outcomes.settings import LinearSettings


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, sets: Sequence[TrainingSet], link: Link, settings: LinearSettings, seed: int) -> list[Self]:
        (penalty,) = settings.penalties
        fits = (fit_ridge(inputs, link.objective(targets), link.penalty_scale * penalty)[0] for inputs, targets in sets)
        return [cls(weights[1:], weights[:1]) for weights in fits]

    @classmethod
    def load(cls, folder: Path, width: int, settings: LinearSettings) -> Self:
        return cls(**safetensors.numpy.load_file(folder / "weights.safetensors"))

    def save(self, folder: Path) -> None:
        (folder / "weights.safetensors").write_bytes(safetensors.numpy.save(vars(self)))

    def score(self, inputs: np.ndarray) -> np.ndarray:
        return inputs @ self.weights + self.intercept
