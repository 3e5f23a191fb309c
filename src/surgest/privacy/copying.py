"""Whether the style model's samples are nearer to a case when it learned from that case than when it did not."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from surgest.privacy.results import Copying
from surgest.recognition.scores import edit_distance
from surgest.stats.bootstrap import bootstrap_means
from surgest.stats.results import Skipped
from surgest.style.likeness import COMPARED_GESTURES


def copying(
    samples: pd.DataFrame, cases: pd.DataFrame, labels: Mapping[str, np.ndarray], seed: int
) -> Copying | Skipped:
    """Compare each case with each fold's samples for its own surgeon and task. It is held out in one of the folds.

    Similarity is one less the edit distance of the nearest sample, as a share of the longer one's length.
    """
    by_source = dict(tuple(samples.groupby(["surgeon", "task", "fold"])["labels"]))
    rows = {}
    for case in cases.itertuples():
        first = labels[case.Index][:COMPARED_GESTURES]
        nearest = {
            fold: max(1 - edit_distance(first, sample) / max(len(first), len(sample)) for sample in by_source[source])
            for fold in samples["fold"].unique()
            if (source := (case.surgeon, case.task, fold)) in by_source
        }
        if case.fold in nearest and len(nearest) > 1:
            held_out, trained = nearest.pop(case.fold), np.array(list(nearest.values()))
            rows[case.Index] = {
                "similarity_trained": trained.mean(),
                "similarity_held_out": held_out,
                "similarity_excess": trained.mean() - held_out,
                "copied_trained": np.mean(trained == 1),
                "copied_held_out": held_out == 1,
            }
    if not rows:
        return Skipped(reason="no surgeon has annotated cases in two folds")
    table = pd.DataFrame.from_dict(rows, "index")
    figures = bootstrap_means(table, pd.factorize(cases.loc[table.index, "cluster"], sort=True)[0], seed)
    detected = figures["similarity_excess"].lies_above(0)
    return Copying(**figures, cases=len(table), gestures=COMPARED_GESTURES, detected=detected)
