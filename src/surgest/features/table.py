"""The feature table: one row for each case."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from surgest.core.errors import InputError
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import LANDMARK_COLUMN, WHOLE_LENGTH_COLUMN, WHOLE_RECORDING, Origin, Timeline, Window
from surgest.core.wording import listed
from surgest.features.families import FAMILIES
from surgest.features.ngrams import NgramColumns
from surgest.features.sequence import GestureSequence

logger = logging.getLogger(__name__)


def feature_table(
    timelines: Mapping[str, Timeline],
    taxonomy: Taxonomy | None = None,
    *,
    windows: Mapping[str, Window] | None = None,
    include: Iterable[str] = (),
    first_s: float | None = None,
    origin: Origin | None = None,
) -> pd.DataFrame:
    """Return the features by case id, from annotated or predicted timelines alike. NaN means undefined.

    The taxonomy defaults to the labels seen, so name one for tables that are to be compared. A taxonomy of
    more than 16 labels gets only the n-grams that occur (in a very large table, the commonest), and those that
    `include` names. `first_s` counts only so many seconds from each case's first gesture. Timelines of more than
    one origin are refused, unless `origin` says which of them get a row: person, corrected or model.
    """
    # The labels of every origin count, so that the tables of one file have the same columns.
    taxonomy, timelines = taxonomy or _seen_in(timelines), _of_one_origin(timelines, origin)
    return timeline_features(timelines, taxonomy, windows=windows, include=include, first_s=first_s)


def timeline_features(
    timelines: Mapping[str, Timeline],
    taxonomy: Taxonomy,
    *,
    windows: Mapping[str, Window] | None = None,
    include: Iterable[str] = (),
    first_s: float | None = None,
) -> pd.DataFrame:
    """Return what `feature_table` does, for timelines that a study has already chosen as one source."""
    if first_s is not None and not first_s > 0:
        raise InputError(f"the first seconds to count must be above 0 (got {first_s})")
    labels = taxonomy.gestures
    cases = [
        GestureSequence.of(timeline, taxonomy, (windows or {}).get(case_id, WHOLE_RECORDING)).until(first_s or math.inf)
        for case_id, timeline in timelines.items()
    ]
    ngrams = NgramColumns(labels, cases, set(include))
    empty = GestureSequence.of(Timeline(), taxonomy, WHOLE_RECORDING)
    names = [name for family in FAMILIES for name, _ in family(empty, labels)] + ngrams.names
    if clashes := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two features would both be named {clashes[0]!r}; rename the labels without underscores")
    rows = np.empty((len(cases), len(names)))
    for row, case in zip(rows, cases, strict=True):
        row[:] = np.concatenate([[value for each in FAMILIES for _, value in each(case, labels)], ngrams.values(case)])
    index = pd.Index(list(timelines), name="case_id", dtype="str")
    return pd.DataFrame(rows, index=index, columns=names, copy=False)


def gesture_spans_s(timelines: Mapping[str, Timeline], taxonomy: Taxonomy, windows: Mapping[str, Window]) -> pd.Series:
    """Return the `span_s` of each whole case, without computing its other features."""
    spans_s = {
        case_id: GestureSequence.of(timeline, taxonomy, windows.get(case_id, WHOLE_RECORDING)).span_s
        for case_id, timeline in timelines.items()
    }
    return pd.Series(spans_s, dtype=float).rename_axis("case_id")


def without_unfamiliar(table: pd.DataFrame, timelines: Mapping[str, Timeline]) -> pd.DataFrame:
    """Empty the row of each timeline that `analyze` marked, by confidences of 0, as of an unfamiliar video."""
    marked = [
        case_id
        for case_id, timeline in timelines.items()
        if case_id in table.index and timeline and all(gesture.confidence == 0 for gesture in timeline)
    ]
    if marked:
        logger.warning(
            "The features of %s are left empty: confidences of 0 mark the timeline of an unfamiliar video.",
            listed(marked),
        )
        table.loc[marked] = np.nan
    return table


def with_landmark(
    table: pd.DataFrame, timelines: Mapping[str, Timeline], taxonomy: Taxonomy | None, first_s: float | None
) -> pd.DataFrame:
    """Add the landmark and the whole cases' lengths, and empty the row of a case that ended within `first_s`."""
    if not first_s:
        return table
    lengths_s = gesture_spans_s(timelines, taxonomy or _seen_in(timelines), {})[table.index]
    lengths_s = lengths_s.where(table["span_s"].notna())
    table.loc[lengths_s < first_s] = np.nan
    return table.assign(**{LANDMARK_COLUMN: first_s, WHOLE_LENGTH_COLUMN: lengths_s})


def _seen_in(timelines: Mapping[str, Timeline]) -> Taxonomy:
    return Taxonomy.seen_in(gesture.label for timeline in timelines.values() for gesture in timeline)


def _of_one_origin(timelines: Mapping[str, Timeline], origin: Origin | None) -> Mapping[str, Timeline]:
    """Return the timelines of this origin, or all if they have only one. Nothing shows who made an empty one."""
    counts = Counter(each.origin for each in timelines.values() if each)
    found = listed(f"{name}: {count}" for name, count in counts.items())
    if origin is None and len(counts) > 1:
        raise InputError(
            f"these timelines are of more than one origin ({found}), and a model's errors would pass for differences "
            "between cases. Make a table of each origin by itself, with --origin (in Python, `origin`)"
        )
    if origin and origin not in counts:
        raise InputError(f"no timeline has the origin {origin!r} ({found})")
    return {case_id: each for case_id, each in timelines.items() if not (origin and each) or each.origin == origin}
