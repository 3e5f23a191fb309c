"""A hidden Markov model of an operation, and the chance of each phase at each moment under it."""

from typing import NamedTuple

import numpy as np

from surgest.recognition.phases.order import PhaseOrder

# A phase is short, usual or long: these are the nodes and weights of Gauss-Hermite quadrature, in its log spread.
SPREADS, CHANCES = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6
# Each of those is passed through in so many stages, which makes a very brief phase unlikely.
STAGES = 2
# The chance that a recording which seems whole still begins, or ends, in the middle of a phase.
CUT = 0.01
# No step from one phase to another is quite impossible, nor any recording.
TINY = 1e-12


class Extent(NamedTuple):
    """The part of an operation that a recording shows, in shares of its length."""

    start: float
    end: float


class PhaseChain:
    """The states and transitions of the phases in `order.ordered`, in steps of `step_s`."""

    def __init__(self, order: PhaseOrder, step_s: float) -> None:
        phases = order.ordered
        means_s = np.array(order.median_s)[phases, None] * np.exp(np.array(order.log_spread)[phases, None] * SPREADS)
        phase, length, stage = np.indices((len(phases), len(SPREADS), STAGES)).reshape(3, -1)
        leaving = -np.expm1(-STAGES * step_s / means_s[phase, length])
        entering, is_final = CHANCES[length] * (stage == 0), stage == STAGES - 1
        follows = (np.array(order.transitions)[np.ix_(phases, phases)] + TINY)[np.ix_(phase, phase)] * entering
        moves = np.where(is_final[:, None], follows, np.eye(len(phase), k=1))
        self._transitions = np.diag(1 - leaving) + leaving[:, None] * moves
        # A cut falls into a state in proportion to the time that is spent in it.
        spent_s = CHANCES[length] * means_s[phase, length] / STAGES
        self._cut_first, self._cut_last = spent_s / spent_s.sum(), step_s / spent_s.sum()
        self._first = np.array(order.first)[phases][phase] * entering + CUT * self._cut_first
        self._last = np.array(order.last)[phases][phase] * is_final * leaving + CUT * self._cut_last
        self._phase = phase

    def log_likelihood(self, evidence: np.ndarray, extent: Extent) -> np.ndarray:
        """Return the log-likelihood (tries,) of a recording, given each phase's in each step (n, tries, phases)."""
        states, log_scale = self._forward(evidence, extent)
        return log_scale + np.log((states[-1] * self._ending(extent)).sum(axis=1))

    def posterior(self, evidence: np.ndarray, extent: Extent) -> np.ndarray:
        """Return each phase's chance (n, tries, phases), given log-likelihoods of that shape, by forward-backward."""
        (states, _), behind = self._forward(evidence, extent), self._ending(extent)
        for row, likelihood in reversed(list(enumerate(_likelihoods(evidence)))):
            states[row] *= behind
            behind = (behind * likelihood[:, self._phase]) @ self._transitions.T
            behind /= behind.sum(axis=1, keepdims=True)
        chances = states.reshape(*evidence.shape, -1).sum(axis=-1)
        return chances / chances.sum(axis=-1, keepdims=True)

    def paths(self, evidence: np.ndarray, extent: Extent, count: int, rng: np.random.RandomState) -> np.ndarray:
        """Return draws (count, n) of each step's phase, given log-likelihoods (n, phases), by backward sampling."""
        states = self._forward(evidence[:, None], extent)[0][:, 0]
        paths, behind = np.empty((count, len(states)), int), self._ending(extent)[None]
        for row in reversed(range(len(states))):
            sums = np.cumsum(states[row] * behind, axis=1)
            drawn = np.count_nonzero(sums < rng.random_sample((count, 1)) * sums[:, -1:], axis=1)
            paths[:, row], behind = self._phase[drawn], self._transitions.T[drawn]
        return paths

    def _forward(self, evidence: np.ndarray, extent: Extent) -> tuple[np.ndarray, np.ndarray]:
        states, totals = np.empty((*evidence.shape[:2], len(self._phase))), np.empty(evidence.shape[:2])
        ahead = self._cut_first if extent.start else self._first
        for row, likelihood in enumerate(_likelihoods(evidence)):
            joint = ahead * likelihood[:, self._phase]
            totals[row] = joint.sum(axis=1)
            states[row] = joint / totals[row, :, None]
            ahead = states[row] @ self._transitions
        return states, (np.log(totals) + evidence.max(axis=2)).sum(axis=0)

    def _ending(self, extent: Extent) -> np.ndarray:
        return self._last if extent.end == 1 else np.full_like(self._last, self._cut_last)


def _likelihoods(evidence: np.ndarray) -> np.ndarray:
    return np.exp(evidence - evidence.max(axis=2, keepdims=True)) + TINY
