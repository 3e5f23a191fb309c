"""Score the segmenter's variants on its paper's 80/20 split. `make ablate` runs this; `dvc repro` does not."""

import sys
from functools import partial

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.recordings import recording_of
from surgest.encoders.cache import CachedEncoders
from surgest.encoders.encoding import Encoding
from surgest.errors import InputError
from surgest.ops.code_hash import code_hash
from surgest.parallel import fan_out
from surgest.recognition.segmenter.ablations import variants
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.stages.common.label_files import teaching_table
from surgest.stages.common.remembered import remembered
from surgest.stages.common.trial_split import score_segmenter
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.storage.sheets import to_csv
from surgest.training.device import training_workers
from surgest.workspace import Workspace

COLUMNS = ["accuracy", "precision", "recall", "f1_10", "f1_25", "f1_50", "edit"]


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, teaching_table(workspace)
    if cases.empty:
        raise InputError("the ablation needs annotated videos in at least two folds")
    chosen = variants(params.segmenter, params.ablation.encoders)
    # All are encoded here first, so that the workers only read the cache.
    everything = params.segmenter.model_copy(update={"encoders": params.segmenter.encoders + params.ablation.encoders})
    encoders = _encoders(workspace, everything)
    fan_out(
        lambda case_id: len(_encode(workspace, encoders, everything, case_id)), list(cases.index), "Encoding", "threads"
    )

    basis = hash_values(hash_paths(workspace.videos, workspace.labels, workspace.splits), code_hash(__name__))
    jobs = [(name, seed) for name in chosen for seed in params.ablation.seeds]
    work = partial(_score, workspace, basis)
    runs = fan_out(work, [(chosen[name], seed) for name, seed in jobs], "Ablating", training_workers())
    table = pd.DataFrame(runs)[COLUMNS].assign(variant=[name for name, _ in jobs]).groupby("variant", sort=False).mean()
    facts = {"seeds": len(params.ablation.seeds), "simulated": bool(cases["simulated"].any())}
    write_json(workspace.ablation_metrics, {"variants": table.to_dict("index"), **facts})
    text = to_csv(table.reset_index().assign(**facts), decimals=1)
    workspace.ablation_table.write_text(text, encoding="utf-8")
    sys.stdout.write(text)


def _score(workspace: Workspace, basis: str, job: tuple[SegmenterSettings, int]) -> dict[str, float]:
    settings, seed = job

    def score() -> dict[str, float]:
        encodings_of = partial(_encode, workspace, _encoders(workspace, settings), settings)
        return score_segmenter(workspace, settings, seed, encodings_of)

    key = (basis, workspace.params.taxonomy.gestures, settings.model_dump(), seed)
    return remembered(workspace, "ablation", key, score)


def _encoders(workspace: Workspace, settings: SegmenterSettings) -> CachedEncoders:
    rate_hz = workspace.params.rate_hz
    return CachedEncoders(settings.encoders, rate_hz, workspace.encoding_cache, code_hash("surgest.encoders.cache"))


def _encode(
    workspace: Workspace, encoders: CachedEncoders, settings: SegmenterSettings, case_id: str
) -> list[Encoding]:
    video = pd.read_parquet(workspace.videos).set_index("case_id").loc[case_id]
    found = encoders.encode(recording_of(video.parts, workspace.raw), video.content_hash, parse_window(video.window))
    return [found[encoder] for encoder in settings.encoders]
