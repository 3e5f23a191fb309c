"""Edits that are not saved yet. Each open page has its own draft of a timeline, and no study reads one."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import Field

from surgest.core.errors import InputError
from surgest.migrations.documents import migrated_draft
from surgest.review.saving import Edit
from surgest.storage.files import atomic_write
from surgest.storage.schema import Stored

Id = Annotated[str, Field(pattern=r"^[0-9a-f-]{1,40}$")]
COPIED = {"copied": True}


class Draft(Stored):
    format_version: int = 2
    migrated = staticmethod(migrated_draft)

    tab: Id
    # Version 1 does not say.
    browser: Id | None = None
    # It rises with every edit, so that a request which is overtaken does not undo a later one.
    number: int
    # It is None from a page that has nothing unsaved any more.
    edit: Edit | None
    # Whether a page in another browser has gone on from it. Only its own browser is then offered it.
    copied: bool = False


class Drafts:
    """The drafts of all open pages.

    Only its own browser deletes a draft, since no other can tell whether its page is still open.
    """

    def __init__(self) -> None:
        self._writing = threading.Lock()
        self._numbers: dict[Path, int] = {}

    def keep(self, folder: Path, draft: Draft, taken_over: str | None = None) -> None:
        """Store a page's draft, or delete it if it has no edit. `taken_over` names the draft that it began from."""
        with self._writing:
            if draft.number >= self._numbers.get(path := folder / f"{draft.tab}.json", 0):
                self._numbers[path] = draft.number
                _write(path, draft)
            if taken_over and (path := folder / f"{taken_over}.json").exists():
                old = Draft.read(path)
                _write(path, old.model_copy(update={"edit": None} if old.browser in (None, draft.browser) else COPIED))


def offered_drafts(folder: Path, browser: str | None = None) -> list[Draft]:
    """Return the drafts in one person's folder, but for those of another browser that they have gone on from."""
    drafts = []
    for path in folder.glob("*.json"):
        with suppress(InputError):
            drafts.append(Draft.read(path))
    return [each for each in drafts if each.edit and (not each.copied or (browser and each.browser == browser))]


def _write(path: Path, draft: Draft) -> None:
    if draft.edit:
        with atomic_write(path) as partial:
            draft.write(partial)
    else:
        path.unlink(missing_ok=True)
