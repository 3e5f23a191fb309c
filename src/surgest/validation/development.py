"""What travels with a model so that it can be validated elsewhere. It holds no row or id."""

from typing import Self

import pandas as pd

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.measures.measure import Performance
from surgest.storage.schema import Stored
from surgest.validation.figures import Figures, stored_estimates
from surgest.validation.fingerprints import Fingerprints, Marks
from surgest.validation.shift import Moments, moments_of

RECOGNITION = "recognition"


class DevelopmentFigures(Figures):
    """A model's cross-validated measures in the cohort that it learned from."""

    # The moments of what was observed and predicted, for the shift to another cohort.
    moments: dict[str, Moments] = {}

    @classmethod
    def of_study(cls, performance: Performance, predictions: pd.DataFrame, kind: OutcomeKind) -> Self:
        """Sum up an outcome's study, given the out-of-fold predictions of its first partition."""
        moments = moments_of(outcome_profile(predictions, kind))
        return cls(cases=len(predictions), estimates=stored_estimates(performance.estimates), moments=moments)


class Development(Stored):
    """The record of one model's development."""

    # The fingerprints of version 1 had no signatures.
    format_version: int = 2
    # The hash of the model's files, so that the record of an earlier model is not taken for this one's.
    model_hash: str
    # The cases that it learned from, or None if they were left out on purpose.
    fingerprints: Fingerprints | None
    # The cases of the models that it started from, with None for one that has no record.
    inherited: tuple[Fingerprints | None, ...] = ()
    # Its figures under RECOGNITION, or by outcome.
    figures: dict[str, DevelopmentFigures] = {}

    @property
    def lineage(self) -> tuple[Fingerprints | None, ...]:
        return self.fingerprints, *self.inherited

    def trained_on(self, marks: Marks) -> set[str]:
        return {case_id for each in self.lineage if each for case_id in each.found_in(marks)}

    def to_export(self, fingerprints: bool, private: bool) -> Self:
        """Return the record as a bundle may hold it. Exact moments would undo a `private` model's guarantee."""
        changes: dict[str, object] = {} if fingerprints else {"fingerprints": None, "inherited": ()}
        if private:
            changes["figures"] = {name: each.model_copy(update={"moments": {}}) for name, each in self.figures.items()}
        return self.model_copy(update=changes)


def outcome_profile(predictions: pd.DataFrame, kind: OutcomeKind) -> pd.DataFrame:
    observed = kind.observed(predictions["value"].to_numpy())
    return pd.DataFrame({"observed": observed, "predicted": predictions["prediction"]})
