"""Checking what the page sends, and saving it as the case's next correction."""

import getpass
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, NonNegativeInt

from surgest.cohort.corrections import (
    Correction,
    InView,
    SavedMeanwhile,
    annotation_hash,
    latest,
    revisions,
    save_correction,
    seen_in,
)
from surgest.core.errors import InputError
from surgest.core.settings import Settings
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import TIME_TOLERANCE_S, Gesture, Timeline
from surgest.review.cases import Case
from surgest.storage.hashing import hash_file, hash_values

MAX_GESTURES = 100_000


class Edit(Settings):
    # What the page had loaded.
    revision: NonNegativeInt
    basis: str
    gestures: tuple[Gesture, ...] = Field(max_length=MAX_GESTURES)
    # Without these, it is this machine's user, who saw all that the case has.
    rater: str = Field("", max_length=200)
    in_view: tuple[InView, ...] | None = None
    # Whether the edits began from a model's timeline.
    from_model: bool | None = None


def basis_of(case: Case, revision: int | None = None) -> str:
    """Return what tells whether a page's case has changed: its annotation, video, window and a revision's content.

    The revision is by default the latest. Its number is not enough, since that comes free if its file is deleted.
    """
    files = revisions(case.corrections)
    revision = max(files, default=0) if revision is None else revision
    saved = hash_file(files[revision])[:16] if revision in files else ""
    return f"{hash_values(annotation_hash(case.annotated), case.footage_hashes, case.window)}-{revision}-{saved}"


def with_taxonomy_labels(timeline: Timeline, taxonomy: Taxonomy) -> Timeline:
    """Return the timeline with each alias as its label. Any other text stays as it is."""
    spellings = taxonomy.spellings()
    return Timeline(
        (replace(each, label=spellings.label(each.label) or each.label) for each in timeline), origin=timeline.origin
    )


def is_same_rater(one: str, other: str) -> bool:
    return one.strip().lower() == other.strip().lower()


def other_second_rater(case: Case, rater: str) -> str | None:
    """Return who has saved this second rater's timeline, unless it is this rater. Two raters never share one."""
    last = latest(case.corrections)[1] if case.corrections == case.second_corrections else None
    return last.author if last and not is_same_rater(last.author, rater.strip() or getpass.getuser()) else None


def save_edit(case: Case, edit: Edit) -> int:
    if author := other_second_rater(case, edit.rater):
        raise InputError(f"{author} is this case's second rater, and a case has only one.")
    _check_basis(case, edit.basis)
    timeline = with_taxonomy_labels(Timeline(edit.gestures), case.taxonomy)
    _check_gestures(timeline, case)
    shown: dict[InView, object] = {"model": case.predicted, "outcome": case.outcomes}
    in_view = {name for name, content in shown.items() if content} if edit.in_view is None else set(edit.in_view)
    earlier = latest(case.corrections)[1]
    is_models = case.model_labelled or (case.predicted and not case.annotated)
    if edit.from_model is not None:
        origin: Literal["annotated", "predicted"] = "predicted" if edit.from_model else "annotated"
    else:
        origin = earlier.origin if earlier else "predicted" if is_models else "annotated"
    # A confidence is what marks a timeline CSV as model-labelled. A gesture that was edited has 1.
    confidences = (
        None if origin == "annotated" else 1.0 if each.confidence is None else each.confidence for each in timeline
    )
    correction = Correction(
        case_id=case.case_id,
        saved_at=datetime.now(UTC),
        author=edit.rater.strip() or getpass.getuser(),
        in_view=tuple(sorted(in_view | seen_in(case.corrections))),
        origin=origin,
        annotation_hash=annotation_hash(case.annotated),
        footage_hashes=case.footage_hashes,
        window=case.window,
        gestures=tuple(
            replace(each, confidence=confidence) for each, confidence in zip(timeline, confidences, strict=True)
        ),
    )
    return save_correction(case.corrections, correction, edit.revision)


def _check_basis(case: Case, basis: str) -> None:
    of_case, _, rest = basis.partition("-")
    revision = rest.partition("-")[0]
    if of_case != basis_of(case, 0).partition("-")[0]:
        raise SavedMeanwhile("The annotation or the video of this case has changed meanwhile.")
    if revision.isdecimal() and basis != basis_of(case, int(revision)):
        raise SavedMeanwhile("The save that this tab began from has been deleted or replaced meanwhile.")


def _check_gestures(timeline: Timeline, case: Case) -> None:
    taxonomy = case.taxonomy
    for each in timeline:
        if each.label not in taxonomy.labels and each.label not in taxonomy.excluded:
            raise InputError(taxonomy.spellings().complaint(each.label))
        if each.duration_s - sum(part.duration_s for part in Timeline([each]).within(case.window)) > TIME_TOLERANCE_S:
            raise InputError(f"the gesture at {each.start_s:.1f} s reaches outside the video, or the case's window")
    if not any(each.label in taxonomy.gestures for each in timeline):
        raise InputError("a correction needs at least one gesture that is not excluded")
