"""What a search tried and found."""

from typing import Any

from surgest.core.settings import Settings
from surgest.migrations.documents import migrated_changes
from surgest.storage.schema import Stored


class Trial(Settings):
    # What it changes from the settings of params.yaml, by dotted key.
    changes: dict[str, Any]
    # The means so far, after each fold that it got to. A higher `score` is better.
    figures: tuple[dict[str, float], ...]
    # Why it failed, if it did.
    problem: str | None = None


class Search(Stored):
    """The record of a search. It has no trials if none has been run."""

    format_version: int = 2
    # The hashes of all that it depended on, and of the settings that it started from.
    basis: str = ""
    start: str = ""
    cases: tuple[str, ...] = ()
    measure: str = ""
    folds: int = 0
    trials: tuple[Trial, ...] = ()

    @property
    def best(self) -> Trial | None:
        """Return the best trial that ran on every fold. A mean of the easy folds alone would flatter the others."""
        finished = [trial for trial in self.trials if len(trial.figures) == self.folds]
        return max(finished, key=lambda trial: trial.figures[-1]["score"], default=None)


class BestSettings(Stored):
    """What the final model takes from a search. It names no case."""

    format_version: int = 2
    migrated = staticmethod(migrated_changes)

    changes: dict[str, Any] = {}
    # The mean epoch at which its folds stopped, if the model stops early.
    epochs: int | None = None
