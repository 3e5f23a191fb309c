"""A case's corrections: numbered files that are only ever added to, of which the latest counts."""

from collections.abc import Collection
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime

from surgest.core.errors import InputError
from surgest.core.timeline import Gesture, Timeline, Window
from surgest.migrations.documents import migrated_correction
from surgest.storage.files import file_name
from surgest.storage.hashing import hash_values
from surgest.storage.schema import Stored
from surgest.storage.scratch import locked

# Among the folders of a workspace's or a case's corrections, those that hold the phases' and the second rater's.
PHASES_FOLDER, SECOND_FOLDER = "phases", "second"
InView = Literal["model", "outcome"]


class Correction(Stored):
    format_version: int = 2
    migrated = staticmethod(migrated_correction)

    case_id: str
    saved_at: AwareDatetime
    author: str
    # What the author could see in making it.
    in_view: tuple[InView, ...]
    # The timeline that the first correction began from.
    origin: Literal["annotated", "predicted"]
    # The hashes of the annotation and the video that it was made on, where there were any.
    annotation_hash: str | None
    footage_hashes: tuple[str, ...]
    window: Window
    gestures: tuple[Gesture, ...]

    @property
    def timeline(self) -> Timeline:
        """Return its timeline, which is a person's only if it neither began from a model's nor was made beside one."""
        helped = self.origin == "predicted" or "model" in self.in_view
        return Timeline(self.gestures, origin="corrected" if helped else "person")


class SavedMeanwhile(InputError):
    """Another correction took the number first."""


def annotation_hash(timeline: Timeline | None) -> str | None:
    rows = [(round(each.start_s, 3), round(each.end_s, 3), each.label) for each in timeline or ()]
    return hash_values(rows) if rows else None


def folder_of(corrections: Path, case_id: str) -> Path:
    # The prefix keeps an id such as `..` from naming another folder.
    return corrections / f"case-{file_name(case_id)}"


def folders_of(corrections: Path, case_ids: Collection[str]) -> list[Path]:
    """Return these cases' folders of corrections, with any that were renamed or copied."""
    parents = corrections, corrections / PHASES_FOLDER, corrections / SECOND_FOLDER
    named = {folder_of(parent, case_id) for parent in parents for case_id in case_ids}
    folders = sorted(folder for parent in parents for folder in parent.glob("*/"))
    return [each for each in folders if each in named or ((last := latest(each)[1]) and last.case_id in case_ids)]


def revisions(folder: Path) -> dict[int, Path]:
    return dict(sorted((int(path.stem), path) for path in folder.glob("*.json") if path.stem.isdecimal()))


def latest(folder: Path) -> tuple[int, Correction | None]:
    """Return the latest revision and its correction, or 0 and None."""
    number = max(files := revisions(folder), default=0)
    return number, Correction.read(files[number]) if number else None


def seen_in(folder: Path) -> set[InView]:
    """Return all that was in view at any save, since what an earlier save saw is still in the timeline."""
    return {each for path in revisions(folder).values() for each in Correction.read(path).in_view}


def save_correction(folder: Path, correction: Correction, after_revision: int) -> int:
    """Store a correction and return its revision. Raise SavedMeanwhile unless `after_revision` is the latest."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if max(revisions(folder), default=0) != after_revision:
            raise SavedMeanwhile("This case was saved from another tab or by someone else meanwhile.")
        correction.write(folder / f"{after_revision + 1:04d}.json")
    return after_revision + 1
