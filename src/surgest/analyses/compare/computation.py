"""Training each variant of a recogniser, and trying them all on one test set."""

from itertools import product

import pandas as pd

from surgest.analyses.compare.result import Variant, VariantComparison
from surgest.cohort.splits import fixed_test, split_off
from surgest.core.errors import InputError
from surgest.experiments.subsets import resampled_units
from surgest.experiments.trials import case_scores, encoded_variants
from surgest.rendering.tables import Tables
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import training_table
from surgest.workspace.tables.study_data import studied_cases

MEASURES = ["auc", "accuracy", "f1_50"]


def compare_variants(workspace: Workspace) -> tuple[VariantComparison, Tables]:
    """Return the comparison, and the table of each variant's scores on each test case."""
    params = workspace.params
    methods = {
        title: method
        for name in params.recognisers
        for title, method in params.method(name).comparisons(params).items()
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
    gains = {name: scores.loc[name].assign(auc_gain=scores.loc[name, "auc"] - baseline) for name in chosen}
    result = VariantComparison(
        variants={name: Variant(**bootstrap_means(table, groups, params.seed)) for name, table in gains.items()},
        seeds=len(params.compare.seeds),
        test_cases=len(split.test),
        test_surgeons=test["cluster"].nunique(),
        unnamed_surgeons=bool((cases["surgeon"] == "").any()),
        resampled=resampled,
        simulated=bool(cases["simulated"].any()),
    )
    return result, {"cases": scores.reset_index()}
