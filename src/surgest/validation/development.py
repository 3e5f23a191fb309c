"""What travels with a model so that it can be validated elsewhere. It holds no row or id."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from surgest.storage.schema import Stored
from surgest.validation.figures import Figures
from surgest.validation.fingerprints import Fingerprints, Marks
from surgest.validation.shift import Moments, moments_of

if TYPE_CHECKING:
    from surgest.outcomes.kinds.base import OutcomeKind

RECOGNITION = "recognition"


class DevelopmentFigures(Figures):
    """Cross-validated."""

    # Of what was observed and predicted, for the shift to another cohort.
    moments: dict[str, Moments] = {}

    @classmethod
    def of_study(cls, metrics: Mapping[str, Any], predictions: pd.DataFrame, kind: "OutcomeKind") -> Self:
        return cls.of(metrics, moments=moments_of(outcome_profile(predictions, kind)))


class Development(Stored):
    # The fingerprints of version 1 had no signatures.
    format_version: int = 2
    # Of the model's files, so that the record of an earlier model is not taken for this one's.
    model_hash: str
    # Of the cases that it learned from. None if they were left out on purpose.
    fingerprints: Fingerprints | None
    # Of the cases of the models that it started from, with None for one that has no record.
    inherited: tuple[Fingerprints | None, ...] = ()
    # Under RECOGNITION, or by outcome.
    figures: dict[str, DevelopmentFigures] = {}

    @property
    def lineage(self) -> tuple[Fingerprints | None, ...]:
        return self.fingerprints, *self.inherited

    def trained_on(self, marks: Marks) -> set[str]:
        return {case_id for each in self.lineage if each for case_id in each.found_in(marks)}

    def to_export(self, fingerprints: bool, private: bool) -> Self:
        """Exact moments would undo a `private` model's guarantee."""
        changes: dict[str, Any] = {} if fingerprints else {"fingerprints": None, "inherited": ()}
        if private:
            changes["figures"] = {name: each.model_copy(update={"moments": {}}) for name, each in self.figures.items()}
        return self.model_copy(update=changes)


def outcome_profile(predictions: pd.DataFrame, kind: "OutcomeKind") -> pd.DataFrame:
    observed = kind.observed(predictions["value"].to_numpy())
    return pd.DataFrame({"observed": observed, "predicted": predictions["prediction"]})
