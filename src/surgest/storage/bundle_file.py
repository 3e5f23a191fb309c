"""Unpacking a bundle. It imports no model, so that a change to one does not retrain the others."""

import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from surgest.core.errors import InputError
from surgest.core.limits import MAX_BUNDLE_FILES, MAX_BUNDLE_GROWTH, MAX_DOCUMENT_BYTES

MANIFEST = "bundle.json"


def unpack_bundle(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(MANIFEST)
            _check_size(path, archive.infolist())
            archive.extractall(folder)
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{path}: is no bundle of `surgest export`, or is damaged ({error})") from error


def refuse_oversized(reference: Path | str) -> None:
    """Raise an InputError for a bundle that is past the limits. Anything else is left to whatever opens it."""
    if Path(reference).is_file():
        with suppress(OSError, zipfile.BadZipFile, RuntimeError), zipfile.ZipFile(reference) as archive:
            _check_size(Path(reference), archive.infolist())


def _check_size(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """Raise an InputError if a bundle would unpack to too much.

    zipfile unpacks no more of a member than its stated size, but only deflate is unpacked a little at a time.
    """
    size = sum(each.file_size for each in members)
    if size > max(MAX_DOCUMENT_BYTES, MAX_BUNDLE_GROWTH * path.stat().st_size) or len(members) > MAX_BUNDLE_FILES:
        raise InputError(
            f"{path}: would unpack to {size / 10**6:,.0f} MB in {len(members):,} files, which is past the limit for a "
            "bundle of its size; ask for the file as `surgest export` wrote it"
        )
    if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
        raise InputError(
            f"{path}: was compressed again in an unusual way; ask for the file as `surgest export` wrote it"
        )
