"""Features of a case's further tracks: time in view, entries, overlaps, event rates and the path of a box."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from surgest.core.timeline import Span, Timeline, Window, joined_spans
from surgest.core.tracks import looked_for, merged_tracks, rated_only, track_table, without_labels

PREFIX, WITH, DURING = "track_", "_with_", "_during_"
# With more labels than this, pairs of them would swamp every other feature.
MAX_LABELS_FOR_PAIRS = 30


class TrackLabels(NamedTuple):
    """The labels of the tracks that get features, by what is known of them."""

    states: list[str]
    events: list[str]
    with_boxes: list[str]

    @classmethod
    def of(cls, tables: Iterable[pd.DataFrame], features: Iterable[str] = ()) -> Self:
        """Gather the labels that occur in these tables, and those that these features are about."""
        states, events, with_boxes = set[str](), set[str](), set[str]()
        for table in tables:
            states.update(table["label"][~table["is_event"]])
            events.update(table["label"][table["is_event"]])
            with_boxes.update(table["label"][table["path"].notna()])
        for match in filter(None, (re.fullmatch(f"{PREFIX}([a-z]+)_(.+)", name) for name in features)):
            measure, labels = match.groups()
            if measure == "overlap":
                states.update(labels.split(WITH, 1))
            else:
                {"count": events, "rate": events, "path": with_boxes}.get(measure, states).add(labels.split(DURING)[0])
        return cls(*(sorted(names - {""}) for names in (states | with_boxes, events, with_boxes)))


def track_features(
    table: pd.DataFrame, labels: TrackLabels, timeline: Timeline, gestures: Sequence[str], window: Window
) -> Iterator[tuple[str, float]]:
    """Yield each feature's name and value over a finite window.

    A label that the case never shows has zeros. One that was not looked for in the case has no features.
    """
    length_s, by_label = total_s(window) or math.nan, dict(tuple(table.groupby("label")))
    inside = timeline.within(window)
    times = {name: tuple(Span(each.start_s, each.end_s) for each in inside if each.label == name) for name in gestures}
    shown: dict[str, Window] = {}
    searched = {label: looked_for(table, label) for label in (*labels.states, *labels.events)}
    states, events = ([label for label in kind if searched[label]] for kind in (labels.states, labels.events))
    for label in states:
        rows = by_label.get(label, table[:0])
        rows = rows[~rows["is_event"]]
        shares = _overlaps_s(rows["start_s"], rows["end_s"], window) / (rows["end_s"] - rows["start_s"]).to_numpy()
        shown[label] = _inside(joined_spans(map(Span, rows["start_s"], rows["end_s"])), window)
        yield f"{PREFIX}time_{label}", total_s(shown[label])
        yield f"{PREFIX}share_{label}", total_s(shown[label]) / (total_s(_inside(searched[label], window)) or math.nan)
        yield f"{PREFIX}entries_{label}", rows["entry"][shares > 0].nunique()
        if label in labels.with_boxes:
            yield f"{PREFIX}path_{label}", float(rows["path"].to_numpy() @ shares)
        for name, spans in times.items():
            yield (
                f"{PREFIX}share_{label}{DURING}{name}",
                _shared_s(shown[label], spans) / (total_s(spans) or math.nan),
            )
    for one, other in combinations(states if len(labels.states) <= MAX_LABELS_FOR_PAIRS else (), 2):
        yield f"{PREFIX}overlap_{one}{WITH}{other}", _shared_s(shown[one], shown[other])
    for label in events:
        rows = by_label.get(label, table[:0])
        count = sum(int(rows["start_s"][rows["is_event"]].between(*span).sum()) for span in window)
        yield f"{PREFIX}count_{label}", count
        yield f"{PREFIX}rate_{label}", 60 * count / length_s


def annotated_tracks(given: Mapping[str, pd.DataFrame], learned: Collection[str]) -> Mapping[str, pd.DataFrame]:
    """Return the cases' tracks for a study of annotations, which takes a learned label only from a person."""

    def by_person(table: pd.DataFrame) -> pd.DataFrame:
        others = table[table["origin"] != "person"]
        return without_labels(table, {*others["label"], *others["rated"]}.intersection(learned))

    return {case_id: by_person(table) for case_id, table in given.items()} if learned else given


def predicted_study_tracks(
    given: Mapping[str, pd.DataFrame], learned: Collection[str], predicted: Mapping[str, pd.DataFrame]
) -> Mapping[str, pd.DataFrame]:
    """Return the cases' tracks for a study of predictions. A learned label is the model's in every case, or unknown."""
    if not learned:
        return given
    own = {case_id: without_labels(given.get(case_id, track_table()), learned) for case_id in {*given, *predicted}}
    return own | {case_id: merged_tracks([own[case_id], table]) for case_id, table in predicted.items()}


def without_partly_rated(tracks: Mapping[str, pd.DataFrame], case_ids: Collection[str]) -> Mapping[str, pd.DataFrame]:
    """Return the tracks without the labels that were rated one by one, and not in all of these cases.

    Such a label comes with an annotation, so having it would tell a study of predictions which cases are annotated.
    """
    labels = {
        label
        for label in rated_only(tracks.values())
        if not all(each in tracks and looked_for(tracks[each], label) for each in case_ids)
    }
    return {case_id: without_labels(table, labels) for case_id, table in tracks.items()} if labels else tracks


def total_s(spans: Window) -> float:
    """Return the total length of these spans."""
    return sum(end_s - start_s for start_s, end_s in spans)


def _inside(spans: Window, window: Window) -> Window:
    cut = (Span(max(start_s, shown.start_s), min(end_s, shown.end_s)) for start_s, end_s in window for shown in spans)
    return tuple(span for span in cut if span.end_s > span.start_s)


def _shared_s(one: Window, other: Window) -> float:
    starts_s, ends_s = np.reshape(one, (-1, 2)).T
    return float(_overlaps_s(starts_s, ends_s, other).sum())


def _overlaps_s(starts_s: np.ndarray, ends_s: np.ndarray, spans: Window) -> np.ndarray:
    """Return how much of each interval lies in the spans, which are ordered and disjoint."""
    if not spans:
        return np.zeros(len(starts_s))
    edges_s = np.ravel(spans)
    elapsed_s = np.cumsum(np.diff(edges_s, prepend=edges_s[0]) * (np.arange(len(edges_s)) % 2))
    return np.interp(ends_s, edges_s, elapsed_s) - np.interp(starts_s, edges_s, elapsed_s)
