"""Which records each reference model learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

MIN_SURGEONS = 4
# Of each surgeon's operations, so many are kept from every model of the audit of surgeons.
PROBE_EVERY = 3


@dataclass(frozen=True)
class Halves:
    """A way to halve records (n,). They belong to units, which stay whole, and units to strata, which are halved."""

    unit_of_record: np.ndarray
    stratum_of_unit: np.ndarray

    @classmethod
    def of_cases(cls, cases: pd.DataFrame) -> Self:
        """Return halves that divide each surgeon's operations, so that an attack cannot win by knowing the surgeon."""
        units = pd.factorize(cases["operation"], sort=True)[0]
        return cls(units, pd.factorize(cases["cluster"].groupby(units).first(), sort=True)[0])

    @classmethod
    def of_independent(cls, count: int) -> Self:
        return cls(np.arange(count), np.zeros(count, dtype=int))

    def draw(self, models: int, rng: np.random.Generator) -> np.ndarray:
        """Return the membership (models, records). Models 2k and 2k + 1 have complementary halves."""
        shape = models // 2, len(self.stratum_of_unit)
        order = np.lexsort((rng.random(shape), rng.random(shape)[:, self.stratum_of_unit]))
        first = (order.argsort(axis=1) + rng.integers(2, size=(shape[0], 1))) % 2 == 0
        return np.stack([first, ~first], axis=1).reshape(models, -1)[:, self.unit_of_record]


def probes(cases: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Return whether no model may learn from a case, for the cases of named surgeons with two operations or more."""
    named = cases[cases["surgeon"] != ""]
    named = named[named.groupby("cluster")["operation"].transform("nunique") > 1]
    operations = named.drop_duplicates("operation").sort_values("operation").sample(frac=1, random_state=rng)
    return named["operation"].isin(operations["operation"][operations.groupby("cluster").cumcount() % PROBE_EVERY == 0])
