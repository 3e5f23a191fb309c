"""How good a study's out-of-fold predictions are, with intervals that allow for surgeons."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.within_folds import Agreement, agreements, joined
from surgest.outcomes.dataset.study_data import Units, codes
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.stats.bootstrap import weighted_mean, with_intervals


class Rankings:
    """The kind's measures of ranking of some columns of predictions, from the pairs within folds."""

    def __init__(self, cases: pd.DataFrame, repeated: pd.DataFrame, columns: Sequence[str], kind: OutcomeKind) -> None:
        self._name, self._measures = kind.measure, kind.pair_measures(cases["value"].to_numpy())
        units = Units.of(cases, kind)
        self._found = {name: agreements(cases, repeated, columns, each, units) for name, each in self._measures.items()}

    def agreement(self, column: str, scope: str = "all") -> Agreement:
        """In the headline measure."""
        return self._found[self._name][scope, column]

    def figures(self, column: str, scope: str = "all") -> dict[str, Any]:
        return joined(
            *(self._found[name][scope, column].as_measure(name, each) for name, each in self._measures.items())
        )

    def difference(self, agreement: Agreement) -> dict[str, Any]:
        return agreement.as_difference(self._name, self._measures[self._name])

    def gain(self, column: str, baseline: str) -> dict[str, Any]:
        """The paired difference in the headline measure. A baseline below chance counts as chance."""
        own, other = self.agreement(column), self.agreement(baseline)
        return self.difference(own - other if other.value > 0 else own)

    def seed_sd(self, column: str) -> float:
        measure = self._measures[self._name]
        return (measure.best - measure.chance) * self.agreement(column).seed_sd


def clusters_of(predictions: pd.DataFrame) -> np.ndarray:
    return codes(predictions["cluster"])


def errors(predictions: pd.DataFrame, column: str, kind: OutcomeKind, seed: int) -> dict[str, Any]:
    """The measures that are means over the cases of one partition."""
    observed, predicted = kind.observed(predictions["value"].to_numpy()), predictions[column].to_numpy()
    units = Units.of(predictions, kind)

    def figures(rows: np.ndarray) -> dict[str, float]:
        found = kind.errors(observed[rows], predicted[rows])
        return found if column == "majority" else found | {"mean_error": (predicted[rows] - observed[rows]).mean()}

    return with_intervals(figures, units.codes, seed, units.deciding)


def over_partitions(cases: pd.DataFrame, repeated: pd.DataFrame) -> pd.DataFrame:
    """Every partition's predictions, each with its case's value and groups."""
    return repeated.join(cases[["value", "surgeon", "operation", "cluster"]])


def mean_of_folds(predictions: pd.DataFrame, kind: OutcomeKind) -> float:
    """The headline measure in each fold of one partition, averaged by the folds' sizes."""
    return weighted_mean(
        (kind.ranking(fold["value"].to_numpy(), fold["prediction"].to_numpy()), len(fold))
        for _, fold in predictions.groupby("fold")
    )
