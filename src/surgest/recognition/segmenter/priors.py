"""The transition and duration priors of gestures, as learned from annotated timelines."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from surgest.core.settings import Settings
from surgest.core.timeline import Timeline

# These pseudo-counts make sure that nothing unseen is impossible.
TRANSITION_PRIOR = 1.0
DURATION_PRIOR = 3.0
MIN_LOG_SPREAD = 0.2
# The priors of a model that is started from count as so many cases.
EARLIER_CASES = 10
# No label counts as rarer than this, or the little that smoothing gives every label would come to win.
MIN_RELATIVE_SHARE = 0.05


class GesturePriors(Settings):
    """Priors with an entry for each label. `transitions[a][b]` is the chance that b follows a, which it may equal."""

    initial: tuple[float, ...]
    transitions: tuple[tuple[float, ...], ...]
    median_s: tuple[float, ...]
    # The standard deviation of the logarithm of the duration.
    log_spread: tuple[float, ...]
    typical_s: float
    # Each label's share of the annotated time. The first release stored none.
    shares: tuple[float, ...] = ()

    @classmethod
    def learn(cls, timelines: Sequence[Timeline], labels: Sequence[str]) -> "GesturePriors":
        n = len(labels)
        first, follows = np.full(n, TRANSITION_PRIOR), np.full((n, n), TRANSITION_PRIOR / n)
        indices, logs = [], []
        for timeline in timelines:
            gestures = [gesture for gesture in timeline if gesture.label in labels]
            sequence = [labels.index(gesture.label) for gesture in gestures]
            first[sequence[0]] += 1
            for pair in pairwise(sequence):
                follows[pair] += 1
            indices += sequence
            logs += [np.log(gesture.duration_s) for gesture in gestures]

        def shrunk_mean(values: np.ndarray) -> np.ndarray:
            sums, counts = np.bincount(indices, values, n), np.bincount(indices, minlength=n)
            return (sums + DURATION_PRIOR * values.mean()) / (counts + DURATION_PRIOR)

        centres = shrunk_mean(np.array(logs))
        spreads = np.sqrt(shrunk_mean((logs - centres[indices]) ** 2))
        return cls(
            initial=(first / first.sum()).tolist(),
            transitions=(follows / follows.sum(axis=1, keepdims=True)).tolist(),
            median_s=np.exp(centres).tolist(),
            log_spread=np.maximum(spreads, MIN_LOG_SPREAD).tolist(),
            typical_s=float(np.exp(np.mean(logs))),
            shares=(np.bincount(indices, np.exp(logs), n) / np.exp(logs).sum()).tolist(),
        )

    def after(self, earlier: "GesturePriors", cases: int) -> "GesturePriors":
        """Return the weighted mean of these priors, learned from `cases` cases, and those of an earlier model."""
        share, ours, theirs = cases / (cases + EARLIER_CASES), self.model_dump(), earlier.model_dump()
        known = [key for key, value in theirs.items() if value]
        means = {key: (share * np.array(ours[key]) + (1 - share) * np.array(theirs[key])).tolist() for key in known}
        return GesturePriors(**ours | means)

    def log_rarities(self) -> np.ndarray:
        """Return the log of how much rarer each label is than under equal shares, or 0 if it was never seen."""
        relative = np.array(self.shares) * len(self.shares)
        return np.where(relative > 0, -np.log(relative.clip(min=MIN_RELATIVE_SHARE)), 0)

    def hazards(self, n_ages: int, step_s: float) -> np.ndarray:
        """Return the chance (labels, ages) that a gesture ends, once it has lasted 1, 2, ... samples.

        The last age stands for all greater ones. Durations are log-logistic, whose long tail lets a
        struggling surgeon take many times the usual.
        """
        medians = np.array(self.median_s)[:, None] / step_s
        shapes = np.pi / np.sqrt(3) / np.array(self.log_spread)[:, None]
        ages = np.tile(np.arange(1.0, n_ages + 1), (len(medians), 1))
        ages[:, -1:] = np.maximum(n_ages, medians)
        # The cumulative hazard, half a sample before and after each age.
        before, after = (np.logaddexp(0, shapes * np.log((ages + half) / medians)) for half in (-0.5, 0.5))
        return np.clip(-np.expm1(before - after), 1e-9, 1 - 1e-9)
