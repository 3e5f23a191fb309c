"""Compare backbones, heads and ways of fine-tuning on one test set. `make compare` runs this."""

from functools import partial
from itertools import product

import pandas as pd

from surgest.audits.scaling import resampled_units
from surgest.cohort.splits import Split, fixed_test, split_off
from surgest.core.bootstrap import means_with_intervals
from surgest.core.errors import InputError
from surgest.encoders.backbones import load_backbone
from surgest.encoders.cache import identity, joined
from surgest.encoders.pictures import Encoded
from surgest.experiments.cache import remembered
from surgest.experiments.trial_split import try_frame_model
from surgest.ops.code_hash import code_hash
from surgest.ops.jobs import run_jobs
from surgest.recognition.frame.settings import FrameSettings
from surgest.recognition.frame.variants import variants
from surgest.reports.compare_report import compare_report
from surgest.storage.hashing import hash_paths, hash_values
from surgest.workspace.encodings import encode_case
from surgest.workspace.labels import training_table
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studied_cases

MEASURES = ["auc", "accuracy", "f1_50"]


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, studied_cases(workspace).loc[training_table(workspace).index]
    if cases.empty:
        raise InputError("the comparison needs annotated videos in at least two folds")
    # A model that cannot be had is better found now than after hours of training the others.
    for backbone in params.compare.backbones:
        load_backbone(backbone)
    chosen = variants(params.frame_model, params.compare.backbones)
    inputs = [each for own in chosen.values() for each in workspace.with_params(frame_model=own).params.frame_inputs]
    run_jobs(
        workspace,
        lambda each: len(encode_case(workspace, inputs, each)),
        list(cases.index),
        "Encoding",
        in_threads=True,
    )

    tested = fixed_test(cases, params.compare.test_share, params.seed)
    if (test := cases[tested & ~cases["model_labelled"]]).empty:
        raise InputError("the comparison has no video to test on whose annotation did not begin as a model's")
    split = split_off(0, test.reset_index(), cases[~tested].reset_index(), params.split, params.seed)
    data = hash_paths(workspace.videos, workspace.labels, workspace.annotations)
    basis = hash_values(
        data, vars(split), params.model_dump(include={"taxonomy", "change_points"}), code_hash(__name__)
    )
    jobs = list(product(chosen, params.compare.seeds))
    work = partial(_scores, workspace, basis, split)
    runs = run_jobs(workspace, work, [(chosen[name], seed) for name, seed in jobs], "Comparing", finetunes=True)
    scores = pd.concat(runs, keys=jobs, names=["variant", "seed", "case_id"])
    scores = scores.groupby(["variant", "case_id"], sort=False).mean()

    resampled, groups = resampled_units(test)
    baseline = scores.loc[next(iter(chosen)), "auc"]
    figures = {
        name: means_with_intervals(
            scores.loc[name].assign(auc_gain=lambda own: own["auc"] - baseline), groups, params.seed
        )
        for name in chosen
    }
    facts = {
        "seeds": len(params.compare.seeds),
        "test_cases": len(split.test),
        "test_surgeons": test["cluster"].nunique(),
        "unnamed_surgeons": bool((cases["surgeon"] == "").any()),
        "resampled": resampled,
        "simulated": bool(cases["simulated"].any()),
    }
    compare_report(figures, scores, facts).write(workspace.reports, "compare")


def _scores(workspace: Workspace, basis: str, split: Split, job: tuple[FrameSettings, int]) -> pd.DataFrame:
    settings, seed = job
    own = workspace.with_params(frame_model=settings)
    inputs = own.params.frame_inputs

    def encoded_of(case_id: str) -> Encoded:
        return joined(dict(zip(inputs, encode_case(own, inputs, case_id), strict=True)), inputs)

    def score() -> dict[str, dict[str, float]]:
        return {case_id: each.scores() for case_id, each in try_frame_model(own, split, seed, encoded_of).items()}

    read = [[identity(each), each.model_dump()] for each in ([settings.backbone] if settings.backbone else inputs)]
    key = basis, settings.model_dump(), read, seed
    return pd.DataFrame(remembered(workspace, "compare", key, score), dtype=float).T[MEASURES]
