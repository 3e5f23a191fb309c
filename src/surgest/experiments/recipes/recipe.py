"""What the privacy audit needs of a model."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

Losses = dict[str, float]


class Recipe(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def cases(self) -> pd.DataFrame:
        """Those that can be scored, held-out ones too. Columns: surgeon, cluster, operation and holdout."""

    def basis(self) -> object:
        """JSON that changes with all the data, params and code that its losses depend on."""

    def losses(self, train: Sequence[str], seed: int, anonymous: bool) -> Losses:
        """Of every case, under a model trained as the registered one was. If `anonymous`, it is told no surgeon."""

    def registered_losses(self) -> Losses: ...

    def memorised_losses(self, train: Sequence[str], scored: Sequence[str], seed: int) -> Losses:
        """Under the same kind of model with nothing to hold it back, on random labels that it can only memorise.

        The labels depend on `scored` alone.
        """
