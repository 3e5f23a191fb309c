"""Finding the step under study among an operation's phases."""

from collections.abc import Collection
from itertools import groupby
from typing import NamedTuple

from surgest.core.timeline import Span, Timeline, Window, joined_spans

# A cohort that labels the time outside the body gives its phase this label.
OUT_OF_BODY = "out_of_body"
# Annotators leave a frame or two between phases, which is no interruption.
MAX_SEAM_S = 1.0
UNCERTAIN_BELOW = 0.7


class Step(NamedTuple):
    window: Window
    # How often it was begun. Time outside the body interrupts it, but does not end it.
    occurrences: int
    # The mean over its time, if a model found it.
    confidence: float | None

    @property
    def doubts(self) -> list[str]:
        """Of `absent`, `repeated` and `uncertain`, those that hold."""
        uncertain = self.confidence is not None and self.confidence < UNCERTAIN_BELOW
        holds = {"absent": not self.occurrences, "repeated": self.occurrences > 1, "uncertain": uncertain}
        return [doubt for doubt, is_so in holds.items() if is_so]


def find_step(phases: Timeline, labels: Collection[str]) -> Step:
    """All the time that has one of these labels."""
    own = [phase for phase in phases if phase.label in labels]
    inside = (phase.label in labels for phase in phases if phase.label != OUT_OF_BODY)
    judged = [(phase.confidence, phase.duration_s) for phase in own if phase.confidence is not None]
    confidence = sum(each * length_s for each, length_s in judged) / sum(s for _, s in judged) if judged else None
    window = joined_spans((Span(phase.start_s, phase.end_s) for phase in own), MAX_SEAM_S)
    return Step(window, sum(is_own for is_own, _ in groupby(inside)), confidence)
