"""The files of the `encode` stage: for each recogniser, a folder for each input, with a file for each video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from surgest.encoders.encoding import Encoding
from surgest.encoders.pictures import Encoded, Pictures
from surgest.encoders.settings import InputSettings
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import table_for


def store_encoded(encoded: Encoded, folder: Path, settings: InputSettings, case_id: str) -> None:
    encoded.write(_path(folder, settings, case_id))


def load_encoded(folder: Path, inputs: Iterable[InputSettings], case_id: str) -> list[Encoded]:
    return [_type(each).read(_path(folder, each, case_id)) for each in inputs]


def hash_encoded(folder: Path, inputs: Iterable[InputSettings], case_ids: Sequence[str]) -> str:
    paths = (_path(folder, each, case_id) for each in inputs for case_id in case_ids)
    return hash_values({path.relative_to(folder).as_posix(): hash_paths(path) for path in paths})


def _path(folder: Path, settings: InputSettings, case_id: str) -> Path:
    own = folder / f"{settings.kind}-{hash_values(settings.released_dump(exclude={'channels'}))[:8]}"
    return table_for(own, case_id).with_suffix(_type(settings).SUFFIX)


def _type(settings: InputSettings) -> type[Encoded]:
    return Pictures if settings.kind == "pictures" else Encoding
