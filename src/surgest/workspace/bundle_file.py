"""Unpacking a bundle. It imports no model, so that a change to one does not retrain the others."""

import zipfile
import zlib
from pathlib import Path

from surgest.core.errors import InputError

MANIFEST = "bundle.json"


def unpack_bundle(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            archive.getinfo(MANIFEST)
            archive.extractall(folder)
    except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{path}: is no bundle of `surgest export`, or is damaged ({error})") from error
