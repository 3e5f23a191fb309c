"""The jackknife of a mean over groups of cases, such as surgeons."""

import numpy as np


def means_without(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of the values without each of so many groups in turn. `groups` numbers them from 0."""
    return (values.sum() - np.bincount(groups, values, count)) / (len(values) - np.bincount(groups, minlength=count))


def jackknife_error(replicates: np.ndarray) -> float:
    """Return the standard error of a statistic, given its values without each group."""
    return float((len(replicates) - 1) * replicates.var()) ** 0.5
