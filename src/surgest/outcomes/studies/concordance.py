"""Whether predicted timelines tell the same story as annotated ones, on the cases that have both."""

import math
from typing import Any

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.measures import Rankings
from surgest.outcomes.dataset.study_data import StudyData

TOP = 50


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
