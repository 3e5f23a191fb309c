"""How far two raters agree, beside how far a model agrees with the first of them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from surgest.core.grid import UNLABELLED, first_sample_from, label_indices
from surgest.core.timeline import Timeline
from surgest.recognition.scores import Tally, pooled_scores


def agreement(
    first: Timeline, second: Timeline, models: Mapping[str, Timeline], labels: Sequence[str], rate_hz: float
) -> pd.DataFrame:
    """Return the scores of `second_rater` and each model on the time that both raters labelled, if there is any."""
    samples = np.arange(first_sample_from(max(gesture.end_s for gesture in first), rate_hz))
    truth, other = (label_indices(each, labels, samples, rate_hz) for each in (first, second))
    both = (truth != UNLABELLED) & (other != UNLABELLED)
    rows = {}
    for name, timeline in {"second_rater": second, **models}.items() if both.any() else ():
        said = label_indices(timeline, labels, samples, rate_hz)[both]
        rows[name] = pooled_scores([Tally.of(truth[both], said)]) | {"kappa": _kappa(truth[both], said, len(labels))}
    return pd.DataFrame.from_dict(rows, "index")


def _kappa(one: np.ndarray, other: np.ndarray, n_labels: int) -> float:
    """Return Cohen's kappa, or NaN if both give one label throughout."""
    by_chance = sum(np.mean(one == label) * np.mean(other == label) for label in range(n_labels))
    return float((np.mean(one == other) - by_chance) / (1 - by_chance)) if by_chance < 1 else np.nan
