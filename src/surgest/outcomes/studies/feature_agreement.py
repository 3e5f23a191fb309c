"""How well each feature of predicted timelines agrees with that of annotated ones."""

import math

import numpy as np
import pandas as pd

from surgest.stats.bootstrap import bounds

MIN_CASES = 4
# What the low end of a feature's interval must reach, and how often at most it is defined in one timeline only.
GRADES = {"good": (0.75, 0.1), "moderate": (0.5, 0.25), "poor": (-math.inf, 1.0)}


def feature_agreement(predicted: pd.DataFrame, annotated: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    """Return Lin's concordance correlation of each feature, which is 1 only if the values are the same.

    The tables have the same cases. A feature that never varies in either is left out.
    """
    predicted, annotated = predicted.align(annotated, join="inner")
    defined = predicted.notna() & annotated.notna()
    one_sided = 1 - defined.sum() / (predicted.notna() | annotated.notna()).sum()
    predicted, annotated = predicted.where(defined), annotated.where(defined)
    kept = (defined.sum() >= MIN_CASES) & (predicted.std() + annotated.std() > 1e-9)
    x, y = ((each - annotated.mean()).loc[:, kept].fillna(0) for each in (predicted, annotated))
    terms = (defined.loc[:, kept], x, y, x * x + y * y, x * y)
    by_cluster = np.stack([term.groupby(clusters).sum().to_numpy(float) for term in terms], axis=1)

    def concordance(rows: np.ndarray) -> np.ndarray:
        count, *sums = np.tensordot(np.bincount(rows, minlength=len(by_cluster)), by_cluster, 1)
        mean_x, mean_y, squares, product = np.array(sums) / np.maximum(count, 1)
        spread = squares - 2 * mean_x * mean_y
        # A draw without the few cases in which a feature varies shows no agreement.
        return 2 * (product - mean_x * mean_y) / np.where(spread > 1e-12, spread, np.inf)

    everyone = np.arange(len(by_cluster))
    # The seed is fixed, since every stage must come to the same grades.
    low, high = bounds(concordance, everyone, seed=0)
    table = pd.DataFrame({"concordance": concordance(everyone), "low": low, "high": high}, x.columns)
    earned = [(low >= least) & (one_sided[x.columns] <= most) for least, most in GRADES.values()]
    grades = np.select(earned, list(GRADES), "unknown")
    table = table.assign(grade=grades).join(
        pd.DataFrame(
            {
                "mean_annotated": annotated.mean(),
                "mean_predicted": predicted.mean(),
                "cases": defined.sum(),
                "defined_in_one_only": one_sided,
            }
        )
    )
    return table.rename_axis("feature").sort_values("concordance", ascending=False, kind="stable")
