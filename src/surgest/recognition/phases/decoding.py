"""From a classifier's view of each picture to the chance of each phase, given the whole operation."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import softmax

from surgest.recognition.phases.markov import Extent, PhaseChain
from surgest.recognition.phases.order import PhaseOrder

# Neighbouring pictures say much the same, so those of a phase of usual length count as so many independent ones.
LOOKS = 30
# How far into the operation a picture lies counts for this much of what it shows.
COURSE_WEIGHT = 0.25
# This share of the pictures is taken to say nothing of their phase, so that none can rule one out.
OUTLIERS = 0.15
# A recording may show any of these parts of an operation. The first is all of it, and has this chance.
EXTENTS = [Extent(0, 1), *(Extent(*each) for each in combinations((0, 0.25, 0.5, 0.75, 1), 2) if each != (0, 1))]
WHOLE = 0.8
# The pictures count for this much in choosing among them, since the classifier's bias can make any part seem right.
EXTENT_WEIGHT = 0.5
# A part is not tried if it is less likely than this share of the likeliest.
UNLIKELY = 0.1
# The classifier errs alike throughout one patient, so the chances are a mean over so many draws of its bias.
DRAWS = 32
# The timeline is the consensus of so many draws of the whole operation.
PATHS = 500
# The samples of a longer recording are decoded several at a time.
MAX_STEPS = 2000


def decode(logits: np.ndarray, bias_sd: float, order: PhaseOrder, step_s: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance (n, labels) of each phase and the phase (n,), given the logits of consecutive samples.

    The chances allow for `bias_sd`, which is how far the mean of a logit strays from one patient to another. The phases
    are decoded with no bias, which was more accurate.
    """
    chances, phases = _interruptions(logits, order, step_s), order.ordered
    inside, length_s = 1 - chances.sum(axis=1, keepdims=True), len(logits) * step_s
    starts = np.arange(0, len(logits), per_step := -(-len(logits) // MAX_STEPS))
    chain = PhaseChain(order, per_step * step_s)
    # A slow operation shows the same scenes for longer, and so tells less in each second.
    slowness = np.sqrt(max(1, length_s / order.operation_s))
    weights = LOOKS * step_s / np.mean(np.array(order.median_s)[phases]) / slowness * inside

    def evidence(chances: np.ndarray) -> np.ndarray:
        return np.add.reduceat(weights * np.log(chances + OUTLIERS / len(phases)), starts)

    def seen(bias: np.ndarray | float) -> np.ndarray:
        return evidence(softmax(logits[:, phases] + bias, axis=1))

    def expected(extent: Extent) -> np.ndarray:
        course = np.array(order.course)[phases].T
        parts = (np.linspace(*extent, len(logits), endpoint=False) * len(course)).astype(int)
        return COURSE_WEIGHT * evidence(course[parts] / course[parts].sum(axis=1, keepdims=True))

    def support(extent: Extent) -> float:
        prior = expected(extent)
        with_pictures, without = chain.log_likelihood(np.stack([prior + unbiased, prior], axis=1), extent)
        oddness = np.log(length_s / (extent.end - extent.start) / order.operation_s) / order.operation_log_spread
        chance = WHOLE if extent == EXTENTS[0] else (1 - WHOLE) / (len(EXTENTS) - 1)
        return EXTENT_WEIGHT / slowness * (with_pictures - without) - oddness**2 / 2 + np.log(chance)

    unbiased = seen(0)
    likely = softmax(list(map(support, EXTENTS)))
    likely *= likely > UNLIKELY * likely.max()
    # NumPy keeps only this generator the same across its releases.
    rng, paths = np.random.RandomState(0), []
    draws = bias_sd * rng.standard_normal((DRAWS // 2, len(phases)))
    tries = np.stack([unbiased, *map(seen, (*draws, *-draws))], axis=1)
    posterior, steps = np.zeros_like(tries), np.arange(len(logits)) // per_step
    for extent, chance in zip(EXTENTS, likely / likely.sum(), strict=True):
        if chance:
            posterior += chance * chain.posterior(tries + expected(extent)[:, None], extent)
            paths += list(chain.paths(unbiased + expected(extent), extent, round(PATHS * chance), rng))
    labels = np.where(inside[:, 0] > 0.5, phases[_consensus(np.array(paths))][steps], chances.argmax(axis=1))
    chances[:, phases] = inside * posterior.mean(axis=1)[steps]
    return chances, labels


def _consensus(paths: np.ndarray) -> np.ndarray:
    """Return the commonest sequence of phases among paths (count, n), with each of its edges at the median.

    The likeliest phase of each moment would leave out a short one whose place is in doubt, or put it out of order.
    """
    edges: dict[tuple[int, ...], list[np.ndarray]] = defaultdict(list)
    for path in paths:
        starts = np.flatnonzero(np.diff(path, prepend=-1))
        edges[tuple(path[starts])].append(starts)
    sequence = max(edges, key=lambda each: len(edges[each]))
    return np.repeat(sequence, np.diff(np.median(edges[sequence], axis=0).astype(int), append=paths.shape[1]))


def _interruptions(logits: np.ndarray, order: PhaseOrder, step_s: float) -> np.ndarray:
    """Return the chance (n, labels) of each phase that may interrupt the others, which its pictures alone decide."""
    odds = softmax(logits, axis=1) * order.shares
    alone, chances = odds / odds.sum(axis=1, keepdims=True).clip(min=1e-300), np.zeros_like(odds)
    for label in np.flatnonzero(np.array(order.interrupts) & (np.array(order.shares) > 0)):
        reach = int(order.median_s[label] / step_s / 4)
        chances[:, label] = median_filter(alone[:, label], 2 * reach + 1, mode="nearest")
    return chances / chances.sum(axis=1, keepdims=True).clip(min=1)
