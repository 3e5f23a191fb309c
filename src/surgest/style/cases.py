"""A case as the style model sees it: its gestures in order, and what was in view as each one ended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Gesture, Timeline
from surgest.encoders.encoding import Encoding

GLANCE_S = 1.0


@dataclass(frozen=True)
class StyleCase:
    # The label index (n,) of each gesture.
    labels: np.ndarray
    # These are empty where they are not known.
    surgeon: str = ""
    task: str = ""
    skill: float = np.nan
    # A vector (n, width) for each gesture, which is NaN if no sample shows it.
    pictures: np.ndarray | None = None
    # Cases that share it are one record to private training. It is empty if the case stands alone.
    patient: str = ""


def counted_gestures(timeline: Timeline, taxonomy: Taxonomy) -> tuple[list[Gesture], np.ndarray]:
    """Return the gestures that are not excluded, and their label indices."""
    gestures = [gesture for gesture in timeline if gesture.label not in taxonomy.excluded]
    index_of = {label: index for index, label in enumerate(taxonomy.gestures)}
    if unknown := [gesture.label for gesture in gestures if gesture.label not in index_of]:
        raise InputError(taxonomy.spellings().complaint(unknown[0]))
    return gestures, np.array([index_of[gesture.label] for gesture in gestures], dtype=np.int64)


def last_pictures(gestures: Sequence[Gesture], encoding: Encoding, rate_hz: float) -> np.ndarray:
    """Return the mean vector of each gesture's last second.

    The encoding must not be centred on its video's mean, which holds pictures of what is to be forecast.
    """
    times_s = encoding.samples / rate_hz + TIME_TOLERANCE_S
    pictures = np.full((len(gestures), encoding.vectors.shape[1]), np.nan, dtype=np.float32)
    for row, gesture in enumerate(gestures):
        start, stop = times_s.searchsorted([max(gesture.start_s, gesture.end_s - GLANCE_S), gesture.end_s])
        if start < stop:
            pictures[row] = encoding.vectors[start:stop].mean(axis=0, dtype=np.float32)
    return pictures
