"""Deleting from DVC's cache all that is not known to be harmless. DVC's own `gc` keeps or drops whole versions."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from surgest.storage.files import atomic_write


def prune_cache(cache: Path, is_kept: Callable[[str], bool], is_doomed: Callable[[str], bool]) -> None:
    """Delete all content but what some version holds under a path that is kept, and none under one that is doomed.

    Both functions are asked about each file of each stored folder, by its path in that folder.
    """
    store = cache / "files/md5"
    entries = set(_entries(store))
    doomed = {md5 for path, md5 in entries if is_doomed(path)}
    kept = [{"md5": md5, "relpath": path} for path, md5 in sorted(entries) if is_kept(path) and md5 not in doomed]
    # The old listings name what is to go. A new one tells the next pruning what the rest is.
    listing = json.dumps(kept).encode()
    names = [hashlib.md5(listing).hexdigest() + ".dir", *(each["md5"] for each in kept)]
    files = [store / name[:2] / name[2:] for name in names]
    with atomic_write(files[0]) as partial:
        partial.write_bytes(listing)
    for path in set(filter(Path.is_file, cache.rglob("*"))).difference(files):
        path.unlink()


def _entries(store: Path) -> Iterator[tuple[str, str]]:
    for listing in store.glob("*/*.dir"):
        with suppress(ValueError, KeyError):
            yield from [(each["relpath"], each["md5"]) for each in json.loads(listing.read_bytes())]
