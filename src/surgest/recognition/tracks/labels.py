"""Tracks as a target. Each label has a timeline of its own, in which it is present, absent or, in a gap, not known."""

from collections.abc import Iterable, Mapping
from itertools import chain
from math import ceil

import numpy as np
import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table, timelines_to_table
from surgest.core.grid import UNLABELLED, label_indices
from surgest.core.timeline import Gesture, Span, Timeline, Window, joined_spans, joint_origin, window_without
from surgest.core.tracks import looked_for, track_table
from surgest.recognition.targets import SampleLabels, Target
from surgest.stats.bootstrap import mean_of_defined

Tracks = Mapping[str, Timeline]
ANSWERS = ABSENT, PRESENT = "absent", "present"
# A point event is learned as present for so long to each side.
EVENT_REACH_S = 1.0


class TrackTarget(Target[Tracks]):
    """Labels that may overlap. A sample has 1, 0 or UNLABELLED for each, and lies in no numbered interval."""

    def on_grid(self, labelling: Tracks, samples: np.ndarray) -> SampleLabels:
        timelines = (labelling.get(label, Timeline()) for label in self.taxonomy.gestures)
        labels = np.column_stack([label_indices(each, ANSWERS, samples, self.rate_hz) for each in timelines])
        return SampleLabels(labels, np.full_like(labels, UNLABELLED))

    def to_table(self, by_case: Mapping[str, Tracks]) -> pd.DataFrame:
        tables = (
            timelines_to_table(tracks, with_origins=True).rename(columns={"case_id": "track"}).assign(case_id=case_id)
            for case_id, tracks in (by_case or {"": {}}).items()
        )
        return pd.concat(tables, ignore_index=True)

    def from_table(self, table: pd.DataFrame) -> dict[str, Tracks]:
        by_case = table.dropna(subset="track").groupby("case_id")
        return {case_id: timelines_from_table(rows.assign(case_id=rows["track"])) for case_id, rows in by_case}

    def loss(self, probabilities: np.ndarray, labels: np.ndarray) -> float:
        of_truth = np.where(labels == 1, probabilities, 1 - probabilities)[labels != UNLABELLED]
        return float(-np.log(of_truth.clip(1e-12, 1)).mean())

    def accuracy(self, truth: Tracks, predicted: Tracks) -> float:
        """Return the mean of each label's sensitivity and specificity, since never naming a rare one is often right."""
        samples = np.arange(ceil(max(each.end_s for each in chain(*truth.values())) * self.rate_hz))
        true, said = (self.on_grid(each, samples).labels.T for each in (from_scratch(truth), predicted))
        recalls = [
            np.mean(of_model[of_label == answer] == answer)
            for of_label, of_model in zip(true, said, strict=True)
            for answer in (0, 1)
            if (of_label == answer).any()
        ]
        return 100 * mean_of_defined(np.array(recalls))

    def random_labels(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2, size=(count, len(self.taxonomy.gestures)))


def from_scratch(tracks: Tracks) -> Tracks:
    """Return the tracks that a person made with no model's help, which alone can score a model."""
    return {label: timeline for label, timeline in tracks.items() if timeline.origin == "person"}


def as_timelines(table: pd.DataFrame, labels: Iterable[str], window: Window) -> Tracks:
    """Return a timeline for each of these labels that a case's table of tracks says anything of in a finite window."""
    tracks = {}
    for label in labels:
        rows = table[table["label"] == label]
        reach_s = EVENT_REACH_S * rows["is_event"]
        present = joined_spans(map(Span, (rows["start_s"] - reach_s).clip(lower=0), rows["end_s"] + reach_s))
        absent = window_without(window_without(window, window_without(window, looked_for(table, label))), present)
        intervals = [*(Gesture(*span, PRESENT) for span in present), *(Gesture(*span, ABSENT) for span in absent)]
        origin = joint_origin(table["origin"][(table["label"] == label) | (table["rated"] == label)])
        if timeline := Timeline(intervals, origin=origin).within(window):
            tracks[label] = timeline
    return tracks


def as_track_table(tracks: Tracks) -> pd.DataFrame:
    """Return one case's timelines as a table of tracks, in which each label was looked for where it has an answer."""
    rows = []
    for label, timeline in tracks.items():
        known = joined_spans(Span(each.start_s, each.end_s) for each in timeline)
        rows += [("", *span, label, timeline.origin) for span in known]
        rows += [(label, each.start_s, each.end_s, "", timeline.origin) for each in timeline if each.label == PRESENT]
    table = pd.DataFrame(rows, columns=["label", "start_s", "end_s", "rated", "origin"])
    return track_table(table.assign(entry=range(len(table)), is_event=False))


def presences(by_case: Mapping[str, Tracks]) -> pd.DataFrame:
    """Return a row for each time that a label is present, as the CSV files of tracks have them."""
    rows = [
        (case_id, each.start_s, each.end_s, label, each.confidence)
        for case_id, tracks in by_case.items()
        for label, timeline in tracks.items()
        for each in timeline
        if each.label == PRESENT
    ]
    table = pd.DataFrame(rows, columns=["case_id", "start_s", "end_s", "label", "confidence"])
    return table.sort_values(["case_id", "start_s"], kind="stable", ignore_index=True)
