"""What travels with a model so that it can be validated elsewhere. It holds no row or id."""

from collections.abc import Mapping
from typing import Any, Self

import pandas as pd

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.storage.schema import Stored
from surgest.validation.figures import Figures
from surgest.validation.fingerprints import Fingerprints
from surgest.validation.shift import Moments, moments_of

RECOGNITION = "recognition"


class DevelopmentFigures(Figures):
    """Cross-validated."""

    # Of what was observed and predicted, for the shift to another cohort.
    moments: dict[str, Moments] = {}

    @classmethod
    def of_study(cls, metrics: Mapping[str, Any], predictions: pd.DataFrame, kind: OutcomeKind) -> Self:
        return cls.of(metrics, moments=moments_of(outcome_profile(predictions, kind)))


class Development(Stored):
    # Of the model's files, so that the record of an earlier model is not taken for this one's.
    model_hash: str
    # Of the cases that it learned from. None if they were left out on purpose.
    fingerprints: Fingerprints | None
    # Under RECOGNITION, or by outcome.
    figures: dict[str, DevelopmentFigures] = {}

    def to_export(self, fingerprints: bool, private: bool) -> Self:
        """Fingerprints and exact moments would undo a `private` model's guarantee."""
        changes: dict[str, Any] = {} if fingerprints and not private else {"fingerprints": None}
        if private:
            changes["figures"] = {name: each.model_copy(update={"moments": {}}) for name, each in self.figures.items()}
        return self.model_copy(update=changes)


def outcome_profile(predictions: pd.DataFrame, kind: OutcomeKind) -> pd.DataFrame:
    observed = kind.observed(predictions["value"].to_numpy())
    return pd.DataFrame({"observed": observed, "predicted": predictions["prediction"]})
