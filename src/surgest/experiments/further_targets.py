"""Learning a target beside the gestures in one stage, which keeps its models until what they learned from changes."""

from collections.abc import Iterable, Sequence
from functools import partial

from surgest.core.errors import InputError
from surgest.encoders.base import Encoder
from surgest.experiments.kinds.recogniser import FurtherKind
from surgest.experiments.prediction import predict_out_of_fold
from surgest.experiments.recogniser_data import CachedData
from surgest.experiments.training import train_recogniser
from surgest.ops.ray.jobs import run_jobs
from surgest.recognition.recogniser import Recognition
from surgest.storage.files import read_json, write_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.tables.predictions import clear_models, store_probabilities

STAMP = "stamp"


def learn_target(kind: FurtherKind) -> dict[str, Recognition]:
    """Store every recording's out-of-fold probabilities, and return what was recognised in each, by case id."""
    workspace, data = kind.workspace, kind.data
    if not kind.record_file.exists() or read_json(kind.record_file).get(STAMP) != _stamp(kind):
        _encode_all(kind, data.table.index, kind.method.inputs)
        clear_models(workspace, kind.name)
        train_recogniser(kind)
        write_json(kind.record_file, read_json(kind.record_file) | {STAMP: _stamp(kind)})

    # The other cases need only what some model has kept.
    paths = kind.folders[0] / "config.json", *workspace.fold_models(kind.name).glob("*/config.json")
    kept = {each for path in paths for each in kind.method.config_type.read(path).inputs}
    _encode_all(kind, data.recordings.index, [each for each in kind.method.inputs if each in kept])
    videos = predict_out_of_fold(kind).videos
    for case_id, video in videos.items():
        store_probabilities(video.probabilities, workspace.probabilities(kind.name), case_id)
    return videos


def _encode_all(kind: FurtherKind, case_ids: Iterable[str], inputs: Sequence[Encoder]) -> None:
    """Put these cases' encodings into the cache, or raise an InputError that names every file that is at fault."""
    missing = [case_id for case_id in case_ids if not kind.data.is_cached(case_id, inputs)]
    work, needs_gpu = partial(_encode, kind.data, inputs), any(encoder.needs_gpu for encoder in inputs)
    title = f"Encoding for the {kind.name}"
    if any(problems := run_jobs(kind.workspace, work, missing, title, in_threads=True, needs_gpu=needs_gpu)):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))


def _encode(data: CachedData, inputs: Sequence[Encoder], case_id: str) -> str | None:
    """Put one case's encodings into the cache, or return what is wrong with its files, so that the others go on."""
    try:
        data.encodings(case_id, inputs)
    except InputError as error:
        return str(error)
    return None


def _stamp(kind: FurtherKind) -> str:
    """Return a hash of the stored models, and of all that they would be trained from now."""
    return hash_values(kind.training_hash(), hash_paths(*kind.folders, kind.workspace.fold_models(kind.name)))
