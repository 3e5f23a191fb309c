"""The settings of the feature table."""

from pydantic import PositiveFloat

from surgest.storage.schema import Settings


class FeatureSettings(Settings):
    # Count only so many seconds from a case's first gesture, where its length would give the outcome away.
    first_s: PositiveFloat | None = None
