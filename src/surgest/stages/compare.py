"""Compare backbones, heads and ways of fine-tuning on one test set. `make compare` runs this."""

from itertools import product

import pandas as pd

from surgest.analyses.scaling.curves import resampled_units
from surgest.cohort.splits import fixed_test, split_off
from surgest.core.errors import InputError
from surgest.experiments.trials import case_scores, encoded_variants
from surgest.reports.compare_report import compare_report
from surgest.stats.bootstrap import means_with_intervals
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import training_table
from surgest.workspace.tables.study_data import studied_cases

MEASURES = ["auc", "accuracy", "f1_50"]


def run(workspace: Workspace) -> None:
    params = workspace.params
    methods = {
        title: each for name in params.recognisers for title, each in params.method(name).comparisons(params).items()
    }
    if not methods:
        raise InputError("no recogniser that params.yaml trains has backbones to compare")
    cases = studied_cases(workspace).loc[training_table(workspace, next(iter(methods.values()))).index]
    # A model that cannot be had is better found now than after hours of training the others.
    for backbone in params.compare.backbones:
        backbone.load_backbone()
    chosen = encoded_variants(workspace, methods)

    tested = fixed_test(cases, params.compare.test_share, params.seed)
    if (test := cases[tested & ~cases["model_labelled"]]).empty:
        raise InputError("the comparison has no video to test on whose annotation did not begin as a model's")
    split = split_off(0, test.reset_index(), cases[~tested].reset_index(), params.split, params.seed)
    jobs = list(product(chosen, params.compare.seeds))
    runs = case_scores([(chosen[title], split, seed) for title, seed in jobs], "Comparing")
    scores = pd.concat(runs, keys=jobs, names=["variant", "seed", "case_id"])[MEASURES]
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
