"""The files of the `encode` stage: for each recogniser, a folder for each input, with a file for each video."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from surgest.encoders.base import Encoder
from surgest.encoders.encoding import Encoded
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.paths import table_for


def store_encoded(encoded: Encoded, folder: Path, encoder: Encoder, case_id: str) -> None:
    encoded.write(_path(folder, encoder, case_id))


def load_encoded(folder: Path, inputs: Iterable[Encoder], case_id: str) -> list[Encoded]:
    return [each.stored_as.read(_path(folder, each, case_id)) for each in inputs]


def hash_encoded(folder: Path, inputs: Iterable[Encoder], case_ids: Sequence[str]) -> str:
    paths = (_path(folder, each, case_id) for each in inputs for case_id in case_ids)
    return hash_values({path.relative_to(folder).as_posix(): hash_paths(path) for path in paths})


def _path(folder: Path, encoder: Encoder, case_id: str) -> Path:
    name = f"{encoder.kind}-{hash_values(encoder.keyed_settings())[:8]}"
    return table_for(folder / name, case_id).with_suffix(encoder.stored_as.SUFFIX)
