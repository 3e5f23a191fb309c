"""Several raters' work on one timeline of one case: which of it counts, and what is compared."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from surgest.cohort.corrections import Correction, Save, Work, annotation_hash, saves_in
from surgest.core.names import folded
from surgest.core.timeline import WHOLE_RECORDING, Gesture, Span, Timeline, Window, window_without

FIRST_FILE, SECOND_FILE = "Annotation file", "Second file"
# It labels the time in which a rater found a track to be absent.
ABSENT = ""


class Rating(NamedTuple):
    """One rater's finished timeline."""

    rater: str
    timeline: Timeline
    # Whether it was made without any other timeline, so that it can be set against the others.
    is_independent: bool
    window: Window = WHOLE_RECORDING
    footage_hashes: tuple[str, ...] = ()


def by_timeline(works: Iterable[Work]) -> dict[tuple[str, str], list[Work]]:
    """Return the works by case id and kind."""
    grouped = defaultdict(list)
    for work in works:
        grouped[work.case_id, work.kind].append(work)
    return dict(grouped)


def own_work(works: Iterable[Work]) -> Work | None:
    """Return the saves that are the case's own and no rater's, if there are any."""
    return next((work for work in works if not work.rater), None)


def counted_work(works: Sequence[Work], has_file: bool) -> Work | None:
    """Return the work that is the case's annotation, or None if its file is, or if it is not finished.

    That is the case's own, which may be a consensus. Failing that and a file, it is that of the only rater.
    """
    if (own := own_work(works)) and own.is_finished:
        return own
    raters = [work for work in works if work.rater and (work.is_dealt or work.is_finished)]
    return raters[0] if len(raters) == 1 and raters[0].is_finished and not has_file else None


def is_consensus(work: Work | None) -> bool:
    return bool(work and work.last and not work.rater and "rater" in work.last.header.in_view)


def awaits_consensus(works: Sequence[Work], has_file: bool) -> bool:
    """Return whether all the raters have finished, there are timelines to compare, and no consensus is finished."""
    own, raters = own_work(works), [work for work in works if work.rater and (work.is_dealt or work.is_finished)]
    if not raters or not all(work.is_finished for work in raters):
        return False
    if own and is_consensus(own):
        return not own.is_finished
    return len(raters) + has_file + bool(_own_rating(works)) > 1


def ratings_of(works: Sequence[Work], first: Timeline | None, second: Timeline | None) -> list[Rating]:
    """Return every finished timeline but a consensus. `first` and `second` are those of the case's files."""
    lasts = [work.last for work in works if work.rater and work.last]
    saved = [_rating(save, first) for save in lasts if save.header.finished]
    if save := _own_rating(works):
        is_namesake = any(folded(each.rater) == folded(save.header.author) for each in saved)
        saved.insert(0, _rating(save, first)._replace(rater=save.header.author + " (first)" * is_namesake))
    # A rater of an earlier release may have corrected the second file, and that release's results then hold theirs.
    if any(save.header.annotation_hash for save in lasts) or any(each.timeline == second for each in saved):
        second = None
    files = {FIRST_FILE: first, SECOND_FILE: second}
    return [*(Rating(name, each, each.origin == "person") for name, each in files.items() if each is not None), *saved]


def _own_rating(works: Sequence[Work]) -> Save | None:
    """Return the case's own last save before any consensus, if that is finished and no rater has a copy of it."""
    own = own_work(works)
    before = [save for save in saves_in(own.folder) if "rater" not in save.header.in_view] if own else []
    if not before or not before[-1].header.finished:
        return None
    raters = (save.header for work in works if work.rater for save in saves_in(work.folder))
    return None if before[-1].header in raters else before[-1]


def _rating(save: Save, annotation: Timeline | None) -> Rating:
    correction = Correction.read(save.path)
    earlier = [each for each in saves_in(save.path.parent) if each.path <= save.path]
    seen = {name for each in earlier for name in each.header.in_view}
    timeline = Timeline(correction.gestures, origin="corrected" if "model" in seen else correction.timeline.origin)
    is_of_file = bool(annotation) and correction.annotation_hash == annotation_hash(annotation)
    is_independent = timeline.origin == "person" and "rater" not in seen and not is_of_file
    return Rating(correction.author, timeline, is_independent, correction.window, correction.footage_hashes)


def comparable(
    ratings: Sequence[Rating], window: Window, footage: Sequence[str], is_track: bool
) -> dict[str, Timeline]:
    """Return the independent timelines of this footage by rater, in the time that all covered, if there are several.

    A track's absence is a judgement too, and so is labelled as ABSENT.
    """
    ratings = [
        each
        for each in ratings
        if each.is_independent and not (footage and each.footage_hashes and tuple(footage) != each.footage_hashes)
    ]
    for each in ratings:
        window = window_without(window, window_without(WHOLE_RECORDING, each.window))
    timelines = {each.rater: each.timeline.within(window) for each in ratings}
    if is_track and len(timelines) > 1:
        timelines = {rater: with_absence(timeline, window) for rater, timeline in timelines.items()}
    timelines = {rater: timeline for rater, timeline in timelines.items() if timeline}
    return timelines if len(timelines) > 1 else {}


def with_absence(timeline: Timeline, window: Window) -> Timeline:
    """Return a track's timeline with each gap in a finite window labelled as ABSENT."""
    gaps = window_without(window, [Span(each.start_s, each.end_s) for each in timeline])
    return Timeline([*timeline, *(Gesture(*gap, ABSENT) for gap in gaps)], origin=timeline.origin)
