"""The three families of model behind one interface: standardised features in, a score out.

The kind of outcome gives each family its objective, and says what a score means.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.settings import Family


class TrainingSet(NamedTuple):
    # (cases, features) and (cases,).
    inputs: np.ndarray
    targets: np.ndarray


class Learner(Protocol):
    @classmethod
    def fit(cls, sets: Sequence[TrainingSet], kind: OutcomeKind, settings: Any, seed: int) -> list[Self]:
        """One model for each set, which learns nothing from the others. The sets have as many features each."""

    @classmethod
    def load(cls, folder: Path, width: int, settings: Any) -> Self: ...

    def save(self, folder: Path) -> None: ...

    def score(self, inputs: np.ndarray) -> np.ndarray: ...


def learner_of(family: Family) -> type[Learner]:
    # Late, since each family's library takes a second or more to import.
    if family == "transformer":
        from surgest.outcomes.learners.transformer import Transformer

        return Transformer
    if family == "boosting":
        from surgest.outcomes.learners.boosting import Boosting

        return Boosting
    from surgest.outcomes.learners.linear import Linear

    return Linear
