"""What a few annotated operations say of the order of phases, their lengths, and how far in they come."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np

from surgest.core.settings import Settings
from surgest.core.steps import OUT_OF_BODY
from surgest.core.timeline import Timeline

# What the order alone suggests counts as so many operations.
PRIOR_OPERATIONS = 1.0
# Each phase that a step passes over makes it so much less likely.
SKIP = 0.2
# Before any operation is seen, a step back has this chance, with the weight of so many steps.
PRIOR_BACK, PRIOR_STEPS = 0.05, 10
# The spread of the logarithm of a phase's length is taken to be this, with the weight of so many phases.
PRIOR_LOG_SPREAD, PRIOR_PHASES = 0.8, 4
# An operation is cut into so many parts, and a phase may come earlier or later than it did by about this share.
PARTS, BLUR = 25, 0.1


class Run(NamedTuple):
    """One occurrence of a phase."""

    label: int
    length_s: float


class PhaseOrder(Settings):
    """Priors with an entry for each label. `transitions[a][b]` is the chance that b is the next phase after a."""

    # The chance that an operation begins with it, and that an operation ends once it does.
    first: tuple[float, ...]
    last: tuple[float, ...]
    transitions: tuple[tuple[float, ...], ...]
    median_s: tuple[float, ...]
    # The standard deviation of the logarithm of its length.
    log_spread: tuple[float, ...]
    # Its share of the annotated time.
    shares: tuple[float, ...]
    # Whether it interrupts phases that then go on, as time outside the body does, and so has no place in the order.
    interrupts: tuple[bool, ...]
    # How its time is spread over equal parts of an operation, from the first to the last.
    course: tuple[tuple[float, ...], ...]
    # The median length of an operation, and the spread of its logarithm.
    operation_s: float
    operation_log_spread: float

    @classmethod
    def learn(cls, timelines: Sequence[Timeline], labels: Sequence[str]) -> Self:
        count = len(labels)
        operations = [_joined([Run(labels.index(each.label), each.duration_s) for each in one]) for one in timelines]
        times_s = _sums([run for runs in operations for run in runs], count)
        interrupts = _interruptions(operations, count) | (np.array(labels) == OUT_OF_BODY)
        if not (is_ordered := (times_s > 0) & ~interrupts).any():
            interrupts, is_ordered = np.zeros(count, bool), times_s > 0
        ordered = list(filter(None, (_joined([run for run in runs if is_ordered[run.label]]) for runs in operations)))
        first, last, transitions = _chances(ordered, _places(ordered, count), is_ordered)
        breaks = [run for runs in operations for run in runs if interrupts[run.label]]
        median_s, log_spread = _lengths([*(run for runs in ordered for run in runs), *breaks], count)
        whole_s, whole_spread = _lengths([Run(0, _sums(runs, count).sum()) for runs in operations], 1)
        return cls(
            first=first.tolist(),
            last=last.tolist(),
            transitions=transitions.tolist(),
            median_s=median_s.tolist(),
            log_spread=log_spread.tolist(),
            shares=(times_s / times_s.sum()).tolist(),
            interrupts=interrupts.tolist(),
            course=_course(ordered, count).tolist(),
            operation_s=whole_s[0],
            operation_log_spread=whole_spread[0],
        )

    @property
    def ordered(self) -> np.ndarray:
        """Return the indices of the phases that were annotated and have a place in the order."""
        return np.flatnonzero((np.array(self.shares) > 0) & ~np.array(self.interrupts))


def _joined(runs: Sequence[Run]) -> list[Run]:
    return [Run(label, sum(run.length_s for run in same)) for label, same in groupby(runs, lambda run: run.label)]


def _sums(runs: Sequence[Run], count: int) -> np.ndarray:
    return np.bincount([run.label for run in runs], [run.length_s for run in runs], count)


def _interruptions(operations: Sequence[Sequence[Run]], count: int) -> np.ndarray:
    """Return whether most of each phase's occurrences lie briefly inside another phase, and not always the same one."""
    totals, hosts = Counter(run.label for runs in operations for run in runs), [list[int]() for _ in range(count)]
    for runs in operations:
        for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
            if before.label == after.label and run.length_s < before.length_s + after.length_s:
                hosts[run.label].append(before.label)
    return np.array([len(set(inside)) > 1 and 2 * len(inside) > totals[label] for label, inside in enumerate(hosts)])


def _places(operations: Sequence[Sequence[Run]], count: int) -> np.ndarray:
    """Return each phase's place in the usual order.

    An operation that lacks some phases says only how far apart the others are, which least squares puts together.
    """
    rows, gaps = [np.full(count, 1e-3)], [0.0]
    for runs in operations:
        # A phase that recurs lies where it has its longest occurrence.
        longest = {runs[index].label: index for index in np.argsort([run.length_s for run in runs]).tolist()}
        for earlier, later in pairwise(sorted(longest, key=longest.__getitem__)):
            rows.append(np.eye(count)[later] - np.eye(count)[earlier])
            gaps.append(1.0)
    return np.linalg.lstsq(np.array(rows), np.array(gaps))[0]


def _chances(
    operations: Sequence[Sequence[Run]], places: np.ndarray, is_ordered: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `first`, `last` and `transitions`: what was counted, beside what the order suggests of the rest."""
    count, phases = len(places), np.flatnonzero(is_ordered)
    # The operation's start and end are two more states, before and after all phases.
    start, end, ranks = count, count + 1, np.zeros(count + 2)
    ranks[phases[np.argsort(places[phases], kind="stable")]] = np.arange(len(phases))
    ranks[[start, end]] = -1, len(phases)
    counts = np.zeros((count + 2, count + 2))
    for runs in operations:
        for pair in pairwise([start, *(run.label for run in runs), end]):
            counts[pair] += 1
    ahead = ranks - ranks[:, None]
    back = (counts[ahead < 0].sum() + PRIOR_BACK * PRIOR_STEPS) / (counts.sum() + PRIOR_STEPS)
    # A phase that has recurred is the likelier to be gone back to.
    returns = (counts * (ahead < 0)).sum(axis=0) + 1
    suggested = SKIP ** (np.abs(ahead) - 1) * np.where(ahead < 0, back * returns / returns[phases].mean(), ahead > 0)
    suggested *= np.append(is_ordered, [False, True])
    suggested[start, end] = 0
    chances = counts + PRIOR_OPERATIONS * suggested / suggested.sum(axis=1, keepdims=True).clip(min=1e-300)
    chances /= chances.sum(axis=1, keepdims=True).clip(min=1e-300)
    return chances[start, :count], chances[:count, end], chances[:count, :count]


def _course(operations: Sequence[Sequence[Run]], count: int) -> np.ndarray:
    """Return the share (labels, PARTS) of each phase's time in each part of an operation, blurred."""
    edges, times = np.linspace(0, 1, PARTS + 1), np.zeros((count, PARTS))
    for runs in operations:
        ends = np.cumsum([0, *(run.length_s for run in runs)])
        for run, (start, end) in zip(runs, pairwise(ends / ends[-1]), strict=True):
            times[run.label] += np.diff(edges.clip(start, end))
    blur = np.exp(-0.5 * ((edges[1:, None] - edges[1:]) / BLUR) ** 2)
    blurred = times @ (blur / blur.sum(axis=0))
    return blurred / blurred.sum(axis=1, keepdims=True).clip(min=1e-300)


def _lengths(runs: Sequence[Run], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the median of each phase's length, and the spread of its logarithm."""
    labels, logs = np.array([run.label for run in runs]), np.log([run.length_s for run in runs])
    seen = np.bincount(labels, minlength=count)
    centres = np.where(seen, np.bincount(labels, logs, count) / seen.clip(min=1), logs.mean())
    squares = np.bincount(labels, (logs - centres[labels]) ** 2, count)
    variances = (squares + PRIOR_PHASES * PRIOR_LOG_SPREAD**2) / ((seen - 1).clip(min=0) + PRIOR_PHASES)
    # A new operation also differs from a mean that is itself uncertain.
    return np.exp(centres), np.sqrt(variances * (1 + 1 / seen.clip(min=1)))
