"""What the learners minimise for each kind of outcome. A higher score always stands for a higher outcome."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import expit, log_expit, logit

from surgest.stats.survival import efron_fractions, times_and_events

MAX_STEPS = 50
# Beyond it, a score's exponential would only add rounding errors.
MAX_SCORE = 30


class Objective(ABC):
    """The negative log-likelihood of given targets, as a function of their scores (cases,)."""

    def __init__(self, targets: np.ndarray) -> None:
        self.targets = targets

    @abstractmethod
    def loss(self, scores: np.ndarray) -> float:
        """Return the mean loss over the cases."""

    @abstractmethod
    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first and the second derivative of the summed loss by each case's score."""


class SquaredError(Objective):
    def loss(self, scores: np.ndarray) -> float:
        return np.square(scores - self.targets).mean() / 2

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return scores - self.targets, np.ones(len(scores))


class LogLoss(Objective):
    def loss(self, scores: np.ndarray) -> float:
        return -log_expit(scores * (2 * self.targets - 1)).mean()

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = expit(scores)
        return chances - self.targets, chances * (1 - chances)


class CumulativeLogit(Objective):
    """Proportional odds, as the sum of the log-losses at every cut (Rennie and Srebro 2005).

    The cuts' intercepts are fitted to whatever scores it is given, so a shift of all scores changes nothing.
    """

    def __init__(self, targets: np.ndarray, cuts: np.ndarray | None = None) -> None:
        super().__init__(targets)
        above = targets[:, None] > (np.unique(targets)[:-1] if cuts is None else cuts)
        # A level that no case has keeps a finite intercept.
        self._above = above.clip(0.1 / len(targets) ** 2, 1 - 0.1 / len(targets) ** 2)
        self._shares = self._above.mean(axis=0)
        self._intercepts = logit(self._shares)
        # The cuts say much the same, so their sum is scaled to the information that a case really holds.
        levels = np.unique(targets, return_counts=True)[1] / len(targets)
        self._weight = (1 - np.sum(levels**3)) / 3 / max(self._shares @ (1 - self._shares), 1e-9)

    def intercepts(self, scores: np.ndarray) -> np.ndarray:
        """Return for each cut what, added to a score, gives the log-odds of lying above it."""
        centred = (scores - scores.mean())[:, None]
        for _ in range(MAX_STEPS):
            chances = expit(centred + self._intercepts)
            step = (self._shares - chances.mean(axis=0)) / ((chances * (1 - chances)).mean(axis=0) + 1e-12)
            self._intercepts = self._intercepts + step.clip(-1, 1)
            if np.abs(step).max(initial=0) < 1e-4:
                break
        return self._intercepts - scores.mean()

    def loss(self, scores: np.ndarray) -> float:
        odds = scores[:, None] + self.intercepts(scores)
        return -self._weight * (log_expit(odds) - (1 - self._above) * odds).sum(axis=1).mean()

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances = expit(scores[:, None] + self.intercepts(scores))
        return self._weight * (chances - self._above).sum(axis=1), self._weight * (chances * (1 - chances)).sum(axis=1)


class PartialLikelihood(Objective):
    """Cox's partial likelihood, with Efron's handling of tied times. A score is minus the log relative hazard."""

    def __init__(self, targets: np.ndarray) -> None:
        super().__init__(targets)
        times, self._events = times_and_events(targets)
        self._time = np.unique(times, return_inverse=True)[1]
        self._event_time = np.sort(self._time[self._events])
        self._gone = efron_fractions(self._event_time)

    def loss(self, scores: np.ndarray) -> float:
        hazards, at_risk = self._hazards(scores)
        return (np.log(at_risk).sum() - np.log(hazards[self._events]).sum()) / len(scores)

    def derivatives(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first derivative, and for the second the expected number of events, which bounds it."""
        hazards, at_risk = self._hazards(scores)
        steps, unmet = (np.bincount(self._event_time, each / at_risk, len(scores)) for each in (1, self._gone))
        expected = hazards * (steps.cumsum()[self._time] - self._events * unmet[self._time])
        return self._events - expected, expected

    def _hazards(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each case's relative hazard, and their sum over those at risk at each event."""
        hazards = np.exp((scores.mean() - scores).clip(-MAX_SCORE, MAX_SCORE))
        leaving, failing = (np.bincount(self._time, each) for each in (hazards, hazards * self._events))
        at_risk = leaving[::-1].cumsum()[::-1]
        return hazards, at_risk[self._event_time] - self._gone * failing[self._event_time]
