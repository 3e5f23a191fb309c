"""The settings of the feature table."""

from typing import Literal

from pydantic import Field, PositiveFloat

from surgest.core.settings import Settings

FeatureFamily = Literal[
    "frequency", "temporal", "structure", "sequence", "dwell", "duration", "run_length", "phases", "motion", "tracks"
]
# Up to this many labels every n-gram has a column; 16 labels have 4,096 triples.
MAX_LABELS_FOR_ALL_NGRAMS = 16


class FeatureSettings(Settings):
    # Whose timelines the case table's `timeline` column may hold, beside those of the workspace's own recogniser.
    other_recognisers: tuple[str, ...] = Field((), exclude=True)
    # A landmark analysis, for where a case's length would give the outcome away: only so many seconds from its first
    # gesture count, and a case that is over by then is left out.
    first_s: PositiveFloat | None = None
