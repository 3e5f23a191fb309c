"""Whether predicted timelines tell the same story as annotated ones, on the cases that have both."""

import math

import numpy as np
import pandas as pd

from surgest.outcomes.cross_validation.measures import Rankings
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.studies.results import EffectAgreement, OutcomeConcordance, PerformanceComparison

TOP = 50


def compare_associations(
    predicted: pd.DataFrame, annotated: pd.DataFrame, cases: int, performance: PerformanceComparison | None = None
) -> tuple[OutcomeConcordance, pd.DataFrame]:
    """Compare two tables of associations of the same cases, and also return both side by side for each feature.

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
    concordance = OutcomeConcordance(
        cases=cases,
        top=min(side.iloc[:, -1].sum() for side in sides),
        overlap=shared.sum(),
        shared_top=_agreement_of_d(both[shared]),
        annotated_top=_agreement_of_d(both[both["top_annotated"]]),
        all_features=_agreement_of_d(both),
        performance=performance,
    )
    return concordance, both.assign(shared_top=shared).sort_values("p_paper_predicted", kind="stable")


def compare_performance(data: StudyData, predicted: pd.DataFrame, annotated: pd.DataFrame) -> PerformanceComparison:
    """Return the headline of two studies' repeated predictions of these cases, and their difference."""
    one, other = (Rankings(data.cases, side, ["prediction"], data.kind) for side in (predicted, annotated))
    return PerformanceComparison(
        predicted=one.performance("prediction")[data.kind.headline],
        annotated=other.performance("prediction")[data.kind.headline],
        difference=one.difference(one.agreement("prediction") - other.agreement("prediction")),
    )


def _agreement_of_d(both: pd.DataFrame) -> EffectAgreement:
    predicted, annotated = both[["d_predicted", "d_annotated"]].dropna().T.to_numpy()
    count = len(predicted)
    comparable = count > 2 and np.ptp(predicted) > 0 and np.ptp(annotated) > 0
    return EffectAgreement(
        features=count,
        sign_agreement=float(np.mean(np.sign(predicted) == np.sign(annotated))) if count else math.nan,
        correlation=np.corrcoef(predicted, annotated)[0, 1] if comparable else math.nan,
        mean_absolute_difference=np.abs(predicted - annotated).mean() if count else math.nan,
    )
