"""Telling whether a case trained a model, from a record that holds no row or id.

A case has marks: hashes of its footage, of its annotation or of its row in a table. They are stored salted and sorted,
so only whoever holds the very same data can find it there. Videos also have signatures, which outlast a new encoding.
"""

from collections.abc import Iterable, Mapping
from typing import Self

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.cohort.recordings import footage_of
from surgest.core.settings import Settings
from surgest.core.timeline import Timeline
from surgest.storage.hashing import hash_values
from surgest.validation.signatures import Signatures

DIGITS = 16
# Two operations may well share a shorter timeline.
MIN_GESTURES = 5
# The marks of each case, by its id.
Marks = Mapping[str, list[str]]


class Fingerprints(Settings):
    salt: str
    digests: tuple[str, ...]
    # These know the cases' videos once they are encoded anew. There are none for a table's rows.
    signatures: Signatures | None = None

    @classmethod
    def of(cls, marks: Marks, case_ids: Iterable[str], signatures: Signatures | None = None) -> Self:
        known = sorted({mark for case_id in case_ids for mark in marks.get(case_id, ())})
        # It is not random, so that the same cases give the same file.
        salt = hash_values("salt", known)[:DIGITS]
        return cls(salt=salt, digests=tuple(sorted(_digest(salt, mark) for mark in known)), signatures=signatures)

    def found_in(self, marks: Marks) -> set[str]:
        known = set(self.digests)
        return {
            case_id for case_id, of_case in marks.items() if any(_digest(self.salt, mark) in known for mark in of_case)
        }


def case_marks(videos: pd.DataFrame, annotations: Mapping[str, Timeline], received: pd.DataFrame) -> Marks:
    """Return each case's marks. Footage is known under another name or container, and an annotation in any case.

    `received` has the timelines that were predicted where the video is kept.
    """
    marks = {video.case_id: footage_of(video.parts) for video in videos.itertuples()}
    marks |= {row.case_id: [row.footage_hash] for row in received.itertuples() if row.footage_hash}
    for case_id, timeline in (*annotations.items(), *timelines_from_table(received).items()):
        if len(timeline) >= MIN_GESTURES:
            gestures = [(f"{each.start_s:.2f}", f"{each.end_s:.2f}", each.label) for each in timeline]
            marks.setdefault(case_id, []).append(hash_values(gestures))
    return marks


def operation_marks(videos: pd.DataFrame, phases: Mapping[str, Timeline]) -> Marks:
    """Return the marks by which a phase model knows a case: those of its whole video and of its annotated phases."""
    return case_marks(videos, phases, timelines_to_table({}))


def row_marks(features: pd.DataFrame, values: pd.Series) -> Marks:
    """Return each row's mark. An id alone is none, since many hospitals count from 1, and late digits are left out."""
    rows = zip(features.index, features.to_numpy(float), values.reindex(features.index), strict=True)
    return {case_id: [hash_values(case_id, [f"{each:z.5g}" for each in (*row, value)])] for case_id, row, value in rows}


def _digest(salt: str, mark: str) -> str:
    return hash_values(salt, mark)[:DIGITS]
