"""Multiple imputation of missing covariates by chained equations, and the pooling of estimates over imputations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from surgest.outcomes.dataset.screening import by_strength, means_and_sds

# So many features help to impute each covariate.
AUXILIARY_FEATURES = 10
ROUNDS = 5
SCAN_IMPUTATIONS = 10


class Imputer:
    """A model of covariates (cases, k), fitted with auxiliary columns that have no missing value."""

    def __init__(self, covariates: np.ndarray, auxiliary: np.ndarray, seed: int) -> None:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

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
        """Return the covariates with a draw for each missing value, or else with its expected value."""
        scaled = (np.c_[covariates, auxiliary] - self._means) / self._sds
        filled = self._chains.set_params(sample_posterior=at_random).transform(scaled) * self._sds + self._means
        return np.where(np.isnan(covariates), filled[:, : self._count], covariates)


@dataclass(frozen=True)
class Imputed:
    """The covariates of a model's training and test cases, with nothing missing."""

    # The expected values of all cases.
    expected: pd.DataFrame
    # Draws (imputations, training cases, covariates), with one imputation if nothing was missing.
    draws: np.ndarray

    @classmethod
    def of(cls, covariates: pd.DataFrame, features: pd.DataFrame, trains: np.ndarray, count: int, seed: int) -> Self:
        """Impute the covariates by a model that learns from the training cases, and never from the outcome.

        It reads the features that go most with each covariate. Whatever gestures only mirror of a missing covariate is
        thereby given to the covariates, and not counted as something that gestures add.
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


def regression_imputations(covariates: pd.DataFrame, outcome: np.ndarray, surgeons: np.ndarray) -> np.ndarray:
    """Return (imputations, cases, covariates) for the scan, which regresses each feature on outcome and covariates.

    No model can hold thousands of features, and a random draw that ignored one would leave part of its confounding. A
    missing regressor's expected value given the other regressors leaves none (Little 1992). Each imputation's model is
    fitted to another bootstrap sample, which carries its uncertainty.
    """
    known = covariates.dropna(axis="columns", how="all").to_numpy(float)
    if not np.isnan(known).any():
        return known[None]
    # A case's own value is left out of its surgeon's mean, as it is where it is missing.
    table = pd.DataFrame(np.c_[known, outcome])
    table, by_surgeon = table - table.mean(), (table - table.mean()).groupby(surgeons)
    of_others = (by_surgeon.transform("sum") - table.fillna(0)) / (by_surgeon.transform("count") - table.notna() + 1)
    auxiliary, rng = np.c_[outcome, of_others], np.random.default_rng(0)
    samples = rng.integers(len(known), size=(SCAN_IMPUTATIONS, len(known)))
    imputers = (Imputer(known[rows], auxiliary[rows], seed) for seed, rows in enumerate(samples))
    return np.array([each.complete(known, auxiliary, at_random=False) for each in imputers])


def pooled(estimates: np.ndarray, errors: np.ndarray, dfs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the estimate, its error and its degrees of freedom by Rubin's rules. Imputations are the first axis."""
    if len(estimates) == 1:
        return estimates[0], errors[0], dfs[0]
    between = variance_between(estimates)
    total = np.mean(errors**2, axis=0) + between
    # These are Satterthwaite's degrees of freedom, from the two parts of the variance.
    df = total**2 / (between**2 / (len(estimates) - 1) + (total - between) ** 2 * np.mean(1 / dfs, axis=0) + 1e-300)
    return estimates.mean(axis=0), total**0.5, df


def variance_between(estimates: np.ndarray) -> np.ndarray:
    """Return what not knowing the missing values adds to the variance of an estimate."""
    count = len(estimates)
    return estimates.var(axis=0) * (count + 1) / max(count - 1, 1)
