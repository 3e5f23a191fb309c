"""Score the segmenter's variants on its paper's 80/20 split. `make ablate` runs this; `dvc repro` does not."""

import sys
from functools import partial

import pandas as pd

from surgest.core.errors import InputError
from surgest.experiments.cache import remembered
from surgest.experiments.trial_split import score_segmenter
from surgest.ops.code_hash import code_hash
from surgest.ops.jobs import run_jobs
from surgest.recognition.segmenter.ablations import variants
from surgest.recognition.segmenter.settings import SegmenterSettings
from surgest.storage.files import write_json
from surgest.storage.hashing import hash_paths, hash_values
from surgest.storage.sheets import to_csv
from surgest.workspace.encodings import encode_case
from surgest.workspace.labels import training_table
from surgest.workspace.paths import Workspace

COLUMNS = ["accuracy", "precision", "recall", "f1_10", "f1_25", "f1_50", "edit"]


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, training_table(workspace)
    if cases.empty:
        raise InputError("the ablation needs annotated videos in at least two folds")
    chosen = variants(params.segmenter, params.ablation.encoders)
    # All are encoded here first, so that the workers only read the cache.
    inputs = (*params.segmenter.inputs, *params.ablation.encoders)
    run_jobs(
        workspace,
        lambda each: len(encode_case(workspace, inputs, each)),
        list(cases.index),
        "Encoding",
        in_threads=True,
    )

    basis = hash_values(hash_paths(workspace.videos, workspace.labels, workspace.splits), code_hash(__name__))
    jobs = [(name, seed) for name in chosen for seed in params.ablation.seeds]
    work = partial(_score, workspace, basis)
    items, finetunes = [(chosen[name], seed) for name, seed in jobs], params.finetunes("segmenter")
    runs = run_jobs(workspace, work, items, "Ablating", finetunes=finetunes)
    table = pd.DataFrame(runs)[COLUMNS].assign(variant=[name for name, _ in jobs]).groupby("variant", sort=False).mean()
    facts = {"seeds": len(params.ablation.seeds), "simulated": bool(cases["simulated"].any())}
    write_json(workspace.ablation_metrics, {"variants": table.to_dict("index"), **facts})
    text = to_csv(table.reset_index().assign(**facts), decimals=1)
    workspace.ablation_table.write_text(text, encoding="utf-8")
    sys.stdout.write(text)


def _score(workspace: Workspace, basis: str, job: tuple[SegmenterSettings, int]) -> dict[str, float]:
    settings, seed = job

    def score() -> dict[str, float]:
        return score_segmenter(workspace, settings, seed, partial(encode_case, workspace, settings.inputs))

    key = (basis, workspace.params.taxonomy.gestures, settings.model_dump(), seed)
    return remembered(workspace, "ablation", key, score)
