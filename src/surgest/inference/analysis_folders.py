"""The folder that `analyze` writes to: which cases may go into it, and which results may be replaced."""

from collections.abc import Sequence
from pathlib import Path

from surgest.cohort.case_files.received import ANALYSIS_FILES, RECORD
from surgest.core.errors import InputError
from surgest.migrations.output_folders import recording_hash
from surgest.storage.files import read_json
from surgest.storage.pseudonyms import CASE_PSEUDONYM
from surgest.storage.scratch import is_scratch, locked, prepare_out, put_in_place
from surgest.storage.written_files import write_record
from surgest.video.deidentification.files import SHARED_VIDEO


def check_out(out: Path, folders: Sequence[Path], deidentify: bool) -> None:
    """Raise an InputError if named and de-identified cases would be mixed, or corrections would be replaced."""
    shared = {
        path.name: bool(CASE_PSEUDONYM.fullmatch(path.name))
        and not any(read_json(each)["video"] for each in path.glob(RECORD))
        for path in out.glob("*")
        if not is_scratch(path)
    }
    if deidentify and (named := [name for name, is_shared in shared.items() if not is_shared]):
        raise InputError(f"{out}: holds {named[0]!r}, which is not de-identified; choose another folder to share")
    if not deidentify and any((out / name / SHARED_VIDEO).exists() for name in shared if shared[name]):
        raise InputError(f"{out}: holds de-identified cases; give --deidentify, or choose another folder")
    for folder in folders:
        _check_uncorrected(folder)


def check_same_case(folder: Path, source_hash: str) -> None:
    """Raise an InputError unless the folder is free, or holds this recording's results as surgest wrote them.

    Recorders give every file the same name, so a result of that name may be another patient's.
    """
    prepare_out(folder, RECORD, ANALYSIS_FILES)
    if (folder / RECORD).exists() and recording_hash(read_json(folder / RECORD)) != source_hash:
        raise InputError(
            f"{folder}: holds the results of another recording with the same name. Rename this one or choose another "
            "folder for --out; or give --replace to lose those results"
        )


def publish(new: Path, folder: Path, source_hash: str, replace: bool = False) -> None:
    """Put a case's new results in place. It checks again, since another run or a person may have written meanwhile."""
    write_record(new, RECORD)
    with locked(folder.parent):
        _check_uncorrected(folder)
        if not replace:
            check_same_case(folder, source_hash)
        prepare_out(folder, RECORD, ANALYSIS_FILES)
        put_in_place(new, folder, ANALYSIS_FILES)


def _check_uncorrected(folder: Path) -> None:
    if any(folder.glob("corrections/**/[0-9]*.json")):
        raise InputError(f"{folder}: holds corrections of its timeline; choose another folder for --out")
