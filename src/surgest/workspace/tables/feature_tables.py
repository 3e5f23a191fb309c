"""The features of a cohort's timelines of one origin, as its studies take them."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.core.timeline import Timeline
from surgest.features.phases import phase_features
from surgest.features.records import Records, case_lengths_s, counted_features
from surgest.workspace.params import Params


class CohortFeatures(NamedTuple):
    # A row for each timeline, also where the case ended before the landmark.
    table: pd.DataFrame
    # The lengths of the whole cases, if only their first seconds count.
    lengths_s: pd.Series | None


def cohort_features(
    params: Params,
    cases: pd.DataFrame,
    timelines: Mapping[str, Timeline],
    records: Records,
    needed: Collection[str] = (),
) -> CohortFeatures:
    """Return the features, with at least the `needed` ones. `cases` has `window` and `holdout`, by case id."""
    taxonomy, first_s = params.taxonomy, params.features.first_s
    windows, training = cases["window"].map(parse_window).to_dict(), cases.index[~cases["holdout"]]
    # Where only the first seconds count, a phase's length would give the outcome away.
    has_phases = not first_s and not training.intersection(list(records.phases)).empty
    names = [*needed, *(phase_features(params.phases.taxonomy) if params.phases and has_phases else ())]
    trains = {case_id: timeline for case_id, timeline in timelines.items() if case_id in training}
    table = counted_features(trains, taxonomy, records, windows, first_s, names)
    # A held-out case must add no column.
    if held_out := {case_id: timeline for case_id, timeline in timelines.items() if case_id not in training}:
        others = counted_features(held_out, taxonomy, records, windows, first_s, table.columns)
        table = pd.concat([table, others[table.columns]]).loc[list(timelines)]
    return CohortFeatures(table, case_lengths_s(timelines, taxonomy, records, windows) if first_s else None)
