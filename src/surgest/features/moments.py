"""The stretches of a timeline that a feature is made of."""

from surgest.features.wording import Wording
from surgest.taxonomy import Taxonomy
from surgest.timeline import Span, Timeline


def moments_of(feature: str, timeline: Timeline, taxonomy: Taxonomy) -> list[Span]:
    """Each run of the labels that the feature names. One that names none has the whole, or its extreme gesture."""
    labels, gestures = Wording(taxonomy).labels(feature), timeline.gestures
    runs = (gestures[start : start + len(labels)] for start in range(len(gestures)))
    if labels:
        found = [Span(run[0].start_s, run[-1].end_s) for run in runs if tuple(each.label for each in run) == labels]
    else:
        found = [Span(each.start_s, each.end_s) for each in gestures if each.label not in taxonomy.excluded]
    if found and feature.startswith(("dur_max_", "duration_max", "dur_min_", "duration_min")):
        extreme = max if feature.split("_")[1] == "max" else min
        return [extreme(found, key=lambda span: span.end_s - span.start_s)]
    if feature.startswith("time_since_last_"):
        return found[-1:]
    return found if labels or not found else [Span(found[0].start_s, found[-1].end_s)]


def counted_part(timeline: Timeline, taxonomy: Taxonomy, first_s: float | None) -> Timeline:
    """Of a timeline in one span, the part that features count under `first_s`."""
    start_s = next((each.start_s for each in timeline if each.label not in taxonomy.excluded), 0.0)
    return timeline.within([Span(start_s, start_s + first_s)]) if first_s else timeline
