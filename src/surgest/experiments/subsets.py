"""Which cases train and how the test cases are resampled, when a model is tried outside the workspace's folds."""

import numpy as np
import pandas as pd

from surgest.stats.bootstrap import MIN_GROUPS


def elsewhere(cases: pd.DataFrame, site: str) -> pd.Series:
    """Return which cases may train when a site is left out: none of its surgeons', wherever they operated."""
    return ~cases["cluster"].isin(cases["cluster"][cases["site"] == site])


def resampled_units(test: pd.DataFrame) -> tuple[str, np.ndarray]:
    """Return what an interval resamples, and each case's unit: surgeons if there are enough, and otherwise cases."""
    enough = test["cluster"].nunique() >= MIN_GROUPS
    return "surgeons" if enough else "cases", pd.factorize(test["cluster" if enough else "operation"], sort=True)[0]
