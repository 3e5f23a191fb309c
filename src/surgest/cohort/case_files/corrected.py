"""Putting the latest corrections in place of the annotations that they correct."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from surgest.annotations.window import parse_window
from surgest.cohort.case_files.annotations import Annotations
from surgest.cohort.corrections import Correction, annotation_hash, latest, seen_in
from surgest.core.errors import Fault, InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import WHOLE_RECORDING, Gesture, Timeline, Window, window_until, window_without
from surgest.core.wording import counted


def apply_corrections(
    folder: Path,
    annotations: Annotations,
    windows: Mapping[str, str],
    footage: Mapping[str, Sequence[str]],
    lengths_s: Mapping[str, float],
    taxonomy: Taxonomy,
    derived: Mapping[str, str] | None = None,
) -> Annotations:
    """Return the annotations with each case's latest correction in its place.

    `windows` has every case's window as typed, `footage` the hashes of each video's parts, and `lengths_s` its length.
    A `derived` window may move with no one's doing. There a correction holds in the window that it was made in.
    """
    result = replace(annotations, timelines=dict(annotations.timelines))
    corrected: dict[str, Correction] = {}
    with_outcome = 0
    for saves in sorted(folder.glob("*/")):
        try:
            if (correction := latest(saves)[1]) is None:
                continue
            if (case_id := correction.case_id) not in windows:
                result.notes.append(f"{saves} corrects the case {case_id!r}, which the case table does not list.")
                continue
            if corrected.setdefault(case_id, correction) is not correction:
                raise InputError(f"is a second folder of corrections to {case_id!r}; keep one")
            annotation, moving = annotations.timelines.get(case_id), (derived or {}).get(case_id)
            basis = annotation.within(correction.window) if annotation and moving is not None else annotation
            _check_basis(correction, basis, footage.get(case_id, ()))
            seen = seen_in(saves)
            helped = "model" in seen or (annotation and annotation.origin != "person")
            origin = "corrected" if helped else correction.timeline.origin
            gestures = list(_in_taxonomy(correction, taxonomy, windows[case_id]))
            if moving is None and _covers_less(correction, parse_window(windows[case_id]), lengths_s.get(case_id)):
                raise InputError(
                    "covers less than the case's window now does; restore the window, or move this folder away"
                )
            if moving is not None and annotation:
                gestures += annotation.within(window_without(WHOLE_RECORDING, correction.window))
            elif moving and _covers_less(correction, parse_window(moving), lengths_s.get(case_id)):
                result.notes.append(f"The window of {case_id} has grown since its correction; the rest is unlabelled.")
            result.timelines[case_id] = Timeline(gestures, origin=origin)
            with_outcome += "outcome" in seen
        except InputError as error:
            result.faults.append(Fault(str(saves), None, str(error)))
    if with_outcome:
        count = counted(with_outcome, "annotation was", "annotations were")
        result.notes.append(f"{count} made or corrected with the outcome in view, which can bias a study of it.")
    return result


def _check_basis(correction: Correction, annotation: Timeline | None, footage: Sequence[str]) -> None:
    if footage and correction.footage_hashes and tuple(footage) != correction.footage_hashes:
        raise InputError("was made on another video than the case now has; move this folder away, or restore the video")
    if annotation and annotation_hash(annotation) != correction.annotation_hash:
        raise InputError(
            "the case's annotation or window has changed since this correction. To use the annotation, move this "
            "folder away; to use the correction, empty the case's `annotation` cell"
        )


def _covers_less(correction: Correction, window: Window, length_s: float | None) -> bool:
    """Return whether a correction leaves out a part of the window. With no video, that cannot be told."""
    spans = window_until(window, length_s) if length_s else ()
    return not all(any(then[0] <= now[0] and now[1] <= then[1] for then in correction.window) for now in spans)


def _in_taxonomy(correction: Correction, taxonomy: Taxonomy, window: str) -> Timeline:
    spellings, gestures = taxonomy.spellings(), []
    for each in correction.gestures:
        if (label := spellings.label(each.label)) is None:
            raise InputError(spellings.complaint(each.label))
        gestures.append(Gesture(each.start_s, each.end_s, label))
    timeline = Timeline(gestures).within(parse_window(window))
    if not any(each.label in taxonomy.gestures for each in timeline):
        raise InputError("has no gesture to learn from inside the case's window")
    return timeline
