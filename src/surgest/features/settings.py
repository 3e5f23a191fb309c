"""The settings of the feature table."""

from typing import Literal

from pydantic import PositiveFloat

from surgest.storage.schema import Settings

FeatureFamily = Literal["frequency", "temporal", "structure", "sequence", "dwell", "duration", "run_length"]


class FeatureSettings(Settings):
    # Count only so many seconds from a case's first gesture, where its length would give the outcome away.
    first_s: PositiveFloat | None = None
