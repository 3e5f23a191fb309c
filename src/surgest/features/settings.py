"""The settings of the feature table."""

from typing import Literal

from pydantic import Field, PositiveFloat

from surgest.storage.schema import Settings

FeatureFamily = Literal[
    "frequency", "temporal", "structure", "sequence", "dwell", "duration", "run_length", "phases", "motion", "tracks"
]
# Up to this many labels every n-gram has a column; 16 labels have 4,096 triples.
MAX_LABELS_FOR_ALL_NGRAMS = 16


class FeatureSettings(Settings):
    # Whose timelines the case table's `timeline` column may hold, beside those of the workspace's own recogniser.
    other_recognisers: tuple[str, ...] = Field((), exclude=True)
    # Count only so many seconds from a case's first gesture, where its length would give the outcome away.
    first_s: PositiveFloat | None = None
