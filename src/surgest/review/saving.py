"""Checking what the page sends, and saving it as the case's next correction."""

import getpass
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import Field, NonNegativeInt

from surgest.cohort.corrections import Correction, SavedMeanwhile, annotation_hash, latest, save_correction
from surgest.core.errors import InputError
from surgest.core.timeline import TIME_TOLERANCE_S, Gesture, Timeline
from surgest.review.cases import Case
from surgest.storage.hashing import hash_values
from surgest.storage.schema import Settings

MAX_GESTURES = 100_000


class Edit(Settings):
    # What the page had loaded.
    revision: NonNegativeInt
    basis: str
    gestures: tuple[Gesture, ...] = Field(max_length=MAX_GESTURES)


def basis_of(case: Case) -> str:
    return hash_values(annotation_hash(case.annotated), case.footage_hashes, case.window)


def save_edit(case: Case, edit: Edit) -> int:
    if edit.basis != basis_of(case):
        raise SavedMeanwhile("The annotation or the video of this case has changed meanwhile.")
    timeline, taxonomy = Timeline(edit.gestures), case.taxonomy
    for each in timeline:
        if each.label not in (*taxonomy.labels, *taxonomy.excluded):
            raise InputError(taxonomy.spellings().complaint(each.label))
        if each.duration_s - sum(part.duration_s for part in Timeline([each]).within(case.window)) > TIME_TOLERANCE_S:
            raise InputError(f"the gesture at {each.start_s:.1f} s reaches outside the video, or the case's window")
    if not any(each.label in taxonomy.gestures for each in timeline):
        raise InputError("a correction needs at least one gesture that is not excluded")
    earlier, is_models = latest(case.corrections)[1], case.model_labelled or (case.predicted and not case.annotated)
    origin = earlier.origin if earlier else "predicted" if is_models else "annotated"
    # A confidence is what marks a timeline CSV as model-labelled. A gesture that was edited has 1.
    confidences = (
        None if origin == "annotated" else 1.0 if each.confidence is None else each.confidence for each in timeline
    )
    correction = Correction(
        case_id=case.case_id,
        saved_at=datetime.now(UTC),
        author=getpass.getuser(),
        origin=origin,
        annotation_hash=annotation_hash(case.annotated),
        footage_hashes=case.footage_hashes,
        window=case.window,
        gestures=tuple(replace(each, confidence=own) for each, own in zip(timeline, confidences, strict=True)),
    )
    return save_correction(case.corrections, correction, edit.revision)
