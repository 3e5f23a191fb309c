"""The timelines that several raters made of one case, each without any other, for the study of their agreement."""

from collections.abc import Mapping

import pandas as pd

from surgest.cohort.case_files.corrected import Corrections, as_studied
from surgest.cohort.case_files.corrected_tracks import track_timeline
from surgest.cohort.corrections import PHASES, track_of
from surgest.cohort.raters import comparable, ratings_of
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import WHOLE_RECORDING, Timeline, Window

# By case id and kind of timeline, and then by rater.
RaterTimelines = dict[tuple[str, str], dict[str, Timeline]]
# A kind's taxonomy, and by case id the timelines of the first raters' files and of the second raters'.
Files = tuple[Taxonomy | None, Mapping[str, Timeline], Mapping[str, Timeline]]


def rater_timelines(
    saved: Corrections, windows: Mapping[str, Window], files: Mapping[str, Files], tracks: Mapping[str, pd.DataFrame]
) -> RaterTimelines:
    """Return the timelines to compare, in the labels that are studied. `windows` has each case that is studied."""
    found = {}
    with_second = ((case_id, kind) for kind, (_, _, seconds) in files.items() for case_id in seconds)
    for case_id, kind in sorted({*saved.works, *with_second}):
        taxonomy, firsts, seconds = files.get(kind, (None, {}, {}))
        works, label = saved.works.get((case_id, kind), []), track_of(kind)
        if (
            case_id not in windows
            or not (label or taxonomy)
            or not (case_id in seconds or any(each.rater for each in works))
        ):
            continue
        first = track_timeline(tracks.get(case_id), label, WHOLE_RECORDING) if label else firsts.get(case_id)
        ratings = ratings_of(works, first, seconds.get(case_id))
        if taxonomy:
            studied = ((each, as_studied(each.timeline, taxonomy)) for each in ratings)
            ratings = [each._replace(timeline=timeline) for each, timeline in studied if timeline is not None]
        window = WHOLE_RECORDING if kind == PHASES else windows[case_id]
        if timelines := comparable(ratings, window, saved.footage.get(case_id, ()), bool(label)):
            found[case_id, kind] = timelines
    return found
