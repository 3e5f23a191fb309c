"""Whether predicted timelines tell the same story as annotated ones, on the cases that have both."""

import math
from typing import Any

import numpy as np
import pandas as pd

from surgest.core.bootstrap import bounds
from surgest.outcomes.associations import MIN_CASES
from surgest.outcomes.measures import Rankings
from surgest.outcomes.study_data import StudyData

TOP = 50
# What the low end of a feature's interval must reach, and how often at most it is defined in one timeline only.
GRADES = {"good": (0.75, 0.1), "moderate": (0.5, 0.25), "poor": (-math.inf, 1.0)}


def compare_associations(predicted: pd.DataFrame, annotated: pd.DataFrame) -> tuple[dict[str, Any], pd.DataFrame]:
    """From two tables of associations: the figures, and both sources side by side for each feature.

    The top features are ranked by Student's p, as in the paper. Those that both sources rank agree partly because
    they were chosen for it, so the same figures are given for the annotated top, and for all features.
    """
    columns = ["d", "low", "high", "p", "q", "p_paper", "poor_mean", "poor_sd", "good_mean", "good_sd"]
    sides = [
        table[columns].assign(top=table["p_paper"].rank(method="first") <= TOP).add_suffix(f"_{source}")
        for source, table in (("predicted", predicted), ("annotated", annotated))
    ]
    both = sides[0].join(sides[1], how="inner")
    shared = both["top_predicted"] & both["top_annotated"]
    figures = {
        "top": int(min(side.iloc[:, -1].sum() for side in sides)),
        "overlap": int(shared.sum()),
        "shared_top": _agreement_of_d(both[shared]),
        "annotated_top": _agreement_of_d(both[both["top_annotated"]]),
        "all_features": _agreement_of_d(both),
    }
    return figures, both.assign(shared_top=shared).sort_values("p_paper_predicted", kind="stable")


def compare_performance(data: StudyData, predicted: pd.DataFrame, annotated: pd.DataFrame) -> dict[str, Any]:
    """The headline of two studies' repeated predictions of these cases, and their difference."""
    one, other = (Rankings(data.cases, side, ["prediction"], data.kind) for side in (predicted, annotated))
    found = {
        "predicted": one.figures("prediction"),
        "annotated": other.figures("prediction"),
        "difference": one.difference(one.agreement("prediction") - other.agreement("prediction")),
    }
    measure = data.kind.measure
    intervals = {name: each["interval"][measure] for name, each in found.items()}
    return {name: each[measure] for name, each in found.items()} | {"interval": intervals}


def feature_agreement(predicted: pd.DataFrame, annotated: pd.DataFrame, clusters: np.ndarray) -> pd.DataFrame:
    """Lin's concordance correlation of each feature. It is 1 only if the values are the same, not just in line.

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
    # With one seed, since every stage must come to the same grades.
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


def _agreement_of_d(both: pd.DataFrame) -> dict[str, float]:
    predicted, annotated = both[["d_predicted", "d_annotated"]].dropna().T.to_numpy()
    count = len(predicted)
    comparable = count > 2 and np.ptp(predicted) > 0 and np.ptp(annotated) > 0
    return {
        "features": count,
        "sign_agreement": float(np.mean(np.sign(predicted) == np.sign(annotated))) if count else math.nan,
        "correlation": float(np.corrcoef(predicted, annotated)[0, 1]) if comparable else math.nan,
        "mean_absolute_difference": float(np.abs(predicted - annotated).mean()) if count else math.nan,
    }
