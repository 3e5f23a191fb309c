"""Edits that are not saved yet. Each tab has its own draft of a timeline, and no study reads one."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from surgest.core.errors import InputError
from surgest.review.saving import Edit
from surgest.storage.files import atomic_write
from surgest.storage.schema import Stored

TAB = r"^[0-9a-f-]{1,40}$"
Tab = Annotated[str, Field(pattern=TAB)]


class Draft(Stored):
    tab: Tab
    # It rises with every edit, so that a request which is overtaken does not undo a later one.
    number: int
    edit: Edit


def store_draft(folder: Path, draft: Draft) -> None:
    path = folder / f"{draft.tab}.json"
    with suppress(InputError):
        if Draft.read(path).number > draft.number:
            return
    with atomic_write(path) as partial:
        draft.write(partial)


def draft_for(folder: Path, tab: str) -> Draft | None:
    """This tab's own, or else the newest."""
    for path in sorted(folder.glob("*.json"), key=lambda path: (path.stem == tab, path.stat().st_mtime), reverse=True):
        with suppress(InputError):
            return Draft.read(path)
    return None


def drop_draft(folder: Path, tab: str) -> None:
    (folder / f"{tab}.json").unlink(missing_ok=True)
