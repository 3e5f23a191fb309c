"""One skill score for each case, from several raters' columns."""

import pandas as pd

# The outcome that a list of columns under `skill` adds.
MEAN_SKILL = "mean_skill"
ROUNDS = 50


def mean_rating(ratings: pd.DataFrame) -> pd.Series:
    """The raters' mean. Where one is missing, the others' scores are first freed of how lenient each of them is."""
    means = ratings.mean(axis="columns")
    for _ in range(ROUNDS if ratings.isna().any(axis=None) else 0):
        leniency = ratings.sub(means, axis="index").mean()
        means = (ratings - (leniency - leniency.mean())).mean(axis="columns")
    return means
