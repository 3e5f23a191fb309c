"""The three families of model behind one interface: standardised features in, a score out.

The kind of outcome gives each family its objective, and says what a score means.
"""

from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.settings import Family


class Learner(Protocol):
    @classmethod
    def fit(cls, inputs: np.ndarray, targets: np.ndarray, kind: OutcomeKind, settings: Any, seed: int) -> Self: ...

    @classmethod
    def load(cls, folder: Path, width: int, settings: Any) -> Self: ...

    def save(self, folder: Path) -> None: ...

    def score(self, inputs: np.ndarray) -> np.ndarray: ...


def learner_of(family: Family) -> type[Learner]:
    # Late, since each family's library takes a second or more to import.
    if family == "transformer":
        from surgest.outcomes.transformer import Transformer

        return Transformer
    if family == "boosting":
        from surgest.outcomes.boosting import Boosting

        return Boosting
    from surgest.outcomes.linear import Linear

    return Linear
