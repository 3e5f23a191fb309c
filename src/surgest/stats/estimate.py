"""A figure with its confidence interval."""

import math
from typing import NamedTuple


class Estimate(NamedTuple):
    """A point estimate and the bounds of its 95 % interval. Whatever the data leave undefined is NaN."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def has_interval(self) -> bool:
        return not (math.isnan(self.low) or math.isnan(self.high))

    def lies_above(self, level: float) -> bool:
        """Return whether the whole interval is above the level. An undefined bound is not."""
        return self.low > level

    def lies_below(self, level: float) -> bool:
        """Return whether the whole interval is below the level. An undefined bound is not."""
        return self.high < level
