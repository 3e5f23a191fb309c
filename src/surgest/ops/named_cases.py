"""Which of a workspace's files name a case: among those that git has or would take, and among all."""

import io
import logging
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from surgest.cohort.withdrawal.mentions import MAX_BYTES, Mentions
from surgest.core.errors import InputError
from surgest.ops.git import past_paths, present_paths, stored_objects

logger = logging.getLogger(__name__)

# In surgest's own checkout these hold its source, which names simulated cases.
SOURCE = ("src", "tests", "docs", "benchmarks", "site")
TOOLS = (".git", ".venv", "__pycache__")


def naming_in_git(root: Path, mentions: Mentions) -> dict[str, set[str]]:
    """Return the names that are found, by a description of the place."""
    if not (root / ".git").exists():
        return {}
    try:
        present = {path: _in_file(root, path, mentions) for path in present_paths(root) if not _is_source(root, path)}
        past = {path: mentions.in_path(path) for path in past_paths(root) if not _is_source(root, path)}
        for path, content in stored_objects(root, lambda path: not _is_source(root, path), MAX_BYTES):
            past.setdefault(path, set()).update(mentions.in_file(io.BytesIO(content)))
    except InputError as error:
        logger.warning("Git could not be searched for cases: %s", error)
        return {}
    places = {
        **{f"{path}, which git does not ignore": names for path, names in present.items()},
        **{f"{path or 'a message'}, in git's history": names for path, names in past.items()},
    }
    return {place: names for place, names in sorted(places.items()) if names}


def naming_in_folder(root: Path, mentions: Mentions, passed_over: Collection[Path] = ()) -> list[Path]:
    """Return the files that name any, but for those that lie in `passed_over`. No link is followed."""
    return [root / path for path in _files(root, set(passed_over)) if _in_file(root, path, mentions)]


def _files(root: Path, passed_over: set[Path]) -> Iterator[str]:
    for folder, folders, files in os.walk(root):
        for names in (folders, files):
            paths = (Path(folder, name) for name in sorted(names) if name not in TOOLS)
            names[:] = [
                path.name
                for path in paths
                if path not in passed_over and not _is_source(root, os.path.relpath(path, root))
            ]
        yield from (os.path.relpath(Path(folder, name), root) for name in files)


def _in_file(root: Path, path: str, mentions: Mentions) -> set[str]:
    if (found := mentions.in_path(path)) or (root / path).is_symlink() or not (root / path).is_file():
        return found
    try:
        with (root / path).open("rb") as file:
            return mentions.in_file(file)
    except OSError as error:
        logger.warning("%s could not be searched for cases: %s", root / path, error.strerror or error)
        return set()


def _is_source(root: Path, path: str) -> bool:
    return path.partition("/")[0] in SOURCE and (root / "checkout.mk").is_file()
