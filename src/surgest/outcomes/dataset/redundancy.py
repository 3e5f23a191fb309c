"""Features that are one quantity under several names, such as a case's length and the time spent on all gestures."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from surgest.outcomes.dataset.screening import cases_off_the_median

# Two features whose ranks correlate this well, in either direction, cannot be told apart by a study.
MIN_CORRELATION = 0.98
# A feature that differs from its median in fewer cases can be told neither from chance nor from another such feature.
MIN_CASES_OFF_MEDIAN = 5


def same_quantities(features: pd.DataFrame, preferred: Sequence[str] = ()) -> pd.Series:
    """For each feature, the name of an earlier or a preferred one that it repeats, or else "". No outcome is read."""
    table = features[list(dict.fromkeys([*(name for name in preferred if name in features), *features]))].round(9)
    table = table.loc[:, cases_off_the_median(table.to_numpy(float)) >= MIN_CASES_OFF_MEDIAN]
    ranks = table.rank().to_numpy()
    centred = np.nan_to_num(ranks - (np.isfinite(ranks).sum(axis=0) + 1) / 2)
    directions = (centred / np.linalg.norm(centred, axis=0)).T.astype(np.float32, order="C")
    kept, repeats = list[str](), {}
    for name, direction in zip(table, directions, strict=True):
        likeness = np.abs(directions[: len(kept)] @ direction)
        if kept and likeness.max() >= MIN_CORRELATION:
            repeats[name] = kept[likeness.argmax()]
        else:
            directions[len(kept)] = direction
            kept.append(name)
    return pd.Series([repeats.get(name, "") for name in features], features.columns, dtype="str")
