"""Multiple imputation of missing covariates, by chained equations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from surgest.outcomes.screening import by_strength, means_and_sds

# So many features help to impute each covariate.
AUXILIARY_FEATURES = 10
ROUNDS = 5


class Imputer:
    """Fitted to covariates (cases, k) and to auxiliary columns that have no missing value."""

    def __init__(self, covariates: np.ndarray, auxiliary: np.ndarray, seed: int) -> None:
        self._count, table = covariates.shape[1], np.c_[covariates, auxiliary]
        self._means, self._sds = means_and_sds(table)
        # scikit-learn models only the columns that are incomplete here, and a new case may lack any.
        blank = np.r_[np.full(self._count, np.nan), np.zeros(auxiliary.shape[1])]
        self._chains = IterativeImputer(
            sample_posterior=True,
            max_iter=ROUNDS if self._count > 1 else 1,
            skip_complete=True,
            keep_empty_features=True,
            random_state=seed,
        ).fit(np.vstack([(table - self._means) / self._sds, blank]))

    def complete(self, covariates: np.ndarray, auxiliary: np.ndarray, *, at_random: bool) -> np.ndarray:
        """With a draw for each missing value, or else with its expected value."""
        scaled = (np.c_[covariates, auxiliary] - self._means) / self._sds
        filled = self._chains.set_params(sample_posterior=at_random).transform(scaled) * self._sds + self._means
        return np.where(np.isnan(covariates), filled[:, : self._count], covariates)


@dataclass(frozen=True)
class Imputed:
    """The covariates of a model's training and test cases, with nothing missing."""

    # The expected values of all cases.
    expected: pd.DataFrame
    # Of the training cases: (imputations, cases, covariates), with one imputation if nothing was missing.
    draws: np.ndarray

    @classmethod
    def of(cls, covariates: pd.DataFrame, features: pd.DataFrame, trains: np.ndarray, count: int, seed: int) -> Self:
        """The imputation learns from the training cases, and never from the outcome.

        It reads the features that go most with each covariate. Whatever gestures only mirror of a missing covariate
        is thereby given to the covariates, and not counted as something that gestures add.
        """
        known = covariates.to_numpy(float)
        if not np.isnan(known).any():
            return cls(covariates, known[None, trains])
        table, chosen = features.to_numpy(float), set[int]()
        for column in known.T[np.isnan(known).any(axis=0)]:
            if (rows := trains & ~np.isnan(column)).any():
                chosen.update(by_strength(table[rows], column[rows])[:AUXILIARY_FEATURES].tolist())
        table = table[:, sorted(chosen)]
        auxiliary = np.where(np.isnan(table), means_and_sds(table[trains])[0], table)
        imputer = Imputer(known[trains], auxiliary[trains], seed)
        draws = [imputer.complete(known[trains], auxiliary[trains], at_random=True) for _ in range(count)]
        expected = imputer.complete(known, auxiliary, at_random=False)
        return cls(pd.DataFrame(expected, covariates.index, covariates.columns), np.array(draws))
