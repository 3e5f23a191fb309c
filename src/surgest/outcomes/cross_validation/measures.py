"""How good a study's out-of-fold predictions are, with intervals that allow for surgeons."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.within_folds import Agreement, agreements
from surgest.outcomes.dataset.study_data import Units
from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.measures import curves
from surgest.outcomes.measures.measure import MEAN_ERROR, Performance
from surgest.stats.bootstrap import bootstrap, weighted_mean
from surgest.stats.estimate import Estimate

# A ROC curve on a page has so many points.
ROC_POINTS = 201


class Rankings:
    """The kind's measures of ranking of some columns of predictions, from the pairs within folds."""

    def __init__(self, cases: pd.DataFrame, repeated: pd.DataFrame, columns: Sequence[str], kind: OutcomeKind) -> None:
        self._headline, self._pairs = kind.headline, kind.scoring.pair_measures(cases["value"].to_numpy())
        self._range = self._pairs[kind.headline].best - self._pairs[kind.headline].chance
        units = Units.of(cases, kind)
        self._agreements = {
            measure: agreements(cases, repeated, columns, pairs, units) for measure, pairs in self._pairs.items()
        }

    def agreement(self, column: str, scope: str = "all") -> Agreement:
        """Return the agreement behind a column's headline."""
        return self._agreements[self._headline][scope, column]

    def performance(self, column: str, scope: str = "all") -> Performance:
        """Return every measure of a column's ranking."""
        return Performance(
            estimates={
                measure.name: self._agreements[measure][scope, column].as_measure(pairs)
                for measure, pairs in self._pairs.items()
            }
        )

    def difference(self, agreement: Agreement) -> Estimate:
        """Return a difference of two agreements on the scale of the headline."""
        return agreement.estimate(self._range)

    def gain(self, column: str, baseline: str) -> Performance:
        """Return the paired difference in the headline. A baseline below chance counts as chance."""
        of_model, of_baseline = self.agreement(column), self.agreement(baseline)
        gain = self.difference(of_model - of_baseline if of_baseline.value > 0 else of_model)
        return Performance(estimates={self._headline.name: gain})

    def seed_sd(self, column: str) -> float:
        """Return how much a column's headline would vary with other partitions of the same cases."""
        return self._range * self.agreement(column).seed_sd


def errors(predictions: pd.DataFrame, column: str, kind: OutcomeKind, seed: int) -> dict[str, Estimate]:
    """Return the measures that are means over the cases of one partition."""
    observed, predicted = kind.observed(predictions["value"].to_numpy()), predictions[column].to_numpy()
    units, scoring = Units.of(predictions, kind), kind.scoring

    def statistics(rows: np.ndarray) -> dict[str, float]:
        means = scoring.errors(observed[rows], predicted[rows])
        return means if column == "majority" else means | {MEAN_ERROR.name: (predicted[rows] - observed[rows]).mean()}

    return bootstrap(statistics, units.codes, seed, units.deciding)


def over_partitions(cases: pd.DataFrame, repeated: pd.DataFrame) -> pd.DataFrame:
    """Return every partition's predictions, each with its case's value and groups."""
    return repeated.join(cases[["value", "surgeon", "operation", "cluster"]])


def panel_tables(predictions: pd.DataFrame, outcome: Outcome, seed: int) -> dict[curves.Panel, pd.DataFrame]:
    """Return the table behind each panel of the kind's figure, from one model's predictions or every partition's."""
    kind = kind_of(outcome)
    units = Units.of(predictions, kind).codes
    tables: dict[curves.Panel, Callable[[], pd.DataFrame]] = {
        "roc": lambda: curves.roc_curves(predictions, ROC_POINTS),
        "calibration": lambda: curves.calibration_curve(predictions, units, seed, kind.observed),
        "decision_curve": lambda: curves.decision_curve(predictions, outcome.better, units, seed),
        "kaplan_meier": lambda: curves.kaplan_meier_curves(predictions),
        "levels": lambda: curves.value_shares(predictions, kind.show),
        "scatter": lambda: curves.case_means(predictions),
    }
    return {panel: tables[panel]() for panel in kind.panels}


def mean_of_folds(predictions: pd.DataFrame, kind: OutcomeKind) -> float:
    """Return the headline in each fold of one partition, averaged by the folds' sizes."""
    return weighted_mean(
        (kind.scoring.ranking(fold["value"].to_numpy(), fold["prediction"].to_numpy()), len(fold))
        for _, fold in predictions.groupby("fold")
    )
