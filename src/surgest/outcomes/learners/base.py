"""The interface of a family of models: standardised features in, a score out.

The link of the outcome's kind gives each family its objective, and says what a score means.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from surgest.outcomes.regression.links import Link


class TrainingSet(NamedTuple):
    # The shapes are (cases, features) and (cases,).
    inputs: np.ndarray
    targets: np.ndarray


class Learner(Protocol):
    @classmethod
    def fit(cls, sets: Sequence[TrainingSet], link: Link, settings: Any, seed: int) -> list[Self]:
        """Fit one model to each set, which learns nothing from the others. The sets have as many features each."""

    @classmethod
    def load(cls, folder: Path, width: int, settings: Any) -> Self: ...

    def save(self, folder: Path) -> None: ...

    def score(self, inputs: np.ndarray) -> np.ndarray: ...
