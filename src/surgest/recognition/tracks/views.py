"""Reading one case's inputs in each of the track model's ways."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded
from surgest.encoders.flow import FlowEncoder
from surgest.recognition.case_input import CaseInput, Rows, patches_of
from surgest.recognition.registry import GESTURES
from surgest.recognition.tracks.settings import View


class CaseInputs:
    """All the inputs of one case."""

    def __init__(self, encoders: Sequence[Encoder], encodings: Sequence[Encoded], rate_hz: float) -> None:
        self.samples, self._encoders = encodings[0].samples, encoders
        self.inputs = [CaseInput(*pair, rate_hz) for pair in zip(encoders, encodings, strict=True)]
        gestures = (read for each, read in zip(encoders, self.inputs, strict=True) if each.source == GESTURES)
        self._gestures = next((each for each in gestures if not each.is_missing), None)

    def has(self, view: View) -> bool:
        return not self.inputs[view.input].is_missing and (not view.needs_gestures or self._gestures is not None)

    def rows(self, view: View) -> Rows:
        """Return the vectors of a view that is not by patch."""
        vectors, of_sample = rows = self.inputs[view.input].rows
        if view.by == "sample":
            return rows
        assert self._gestures
        begins = np.r_[True, np.diff(self._gestures.rows.vectors, axis=0).any(axis=1)]
        starts = np.flatnonzero(begins)
        if view.by == "gesture":
            values = np.add.reduceat(vectors[of_sample], starts) / np.diff(starts, append=len(of_sample))[:, None]
        else:
            motion = cast(FlowEncoder, self._encoders[view.input]).motion_of_sides(vectors)[of_sample]
            reverses = (motion * np.concatenate([motion[:1], motion[:-1]])).sum(axis=-1) < 0
            values = np.log1p(np.add.reduceat(reverses, starts, dtype=int))
        return Rows(values.astype(np.float32), begins.cumsum() - 1)


def views_of(encoders: Sequence[Encoder]) -> list[View]:
    """Return every way to read these inputs."""
    has_gestures = any(each.source == GESTURES for each in encoders)
    return [
        View(input=place, by=by)
        for place, each in enumerate(encoders)
        for by, applies in (
            ("sample", True),
            ("gesture", has_gestures and each.source != GESTURES),
            ("reversal", has_gestures and isinstance(each, FlowEncoder)),
            ("patch", patches_of(each)),
        )
        if applies
    ]
