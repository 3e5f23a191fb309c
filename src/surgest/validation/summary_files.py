"""Finding and parsing the summaries that hospitals sent. It imports little, so that a bad file is refused at once."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from surgest.core.errors import InputError
from surgest.core.limits import MAX_SUMMARY_BYTES
from surgest.storage.schema import stored_content

SUMMARY = "summary.json"


def summary_files(places: Sequence[Path]) -> dict[str, tuple[Path, Any]]:
    """Return each summary's path and parsed JSON. It names no site, so it goes by the name of its file or folder."""
    paths = [place / SUMMARY if place.is_dir() else place for place in places]
    for place, path in zip(places, paths, strict=True):
        if not path.is_file() or path.name == "metrics.json":
            raise InputError(f"{place}: is no {SUMMARY} of `surgest validate`, nor a folder that holds one")
    named = [path.parent if path.name == SUMMARY else path.with_suffix("") for path in map(Path.resolve, paths)]
    # As many folders above it as tell them apart, for north/validation and south/validation.
    for depth in range(1, max((len(each.parts) for each in named), default=1) + 1):
        if len(set(names := ["/".join(each.parts[-depth:]) for each in named])) == len(named):
            return {
                name: (path, stored_content(path, MAX_SUMMARY_BYTES)) for name, path in zip(names, paths, strict=True)
            }
    raise InputError(f"{max(named, key=named.count)}: is given twice")
