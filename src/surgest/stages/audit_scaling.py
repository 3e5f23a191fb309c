"""Train on growing shares of the cases, and on more and more of a new site's own. `make audit-scaling` runs this."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from surgest.analyses.scaling.curves import cases_needed, gain, mean_of_cases, points, resampled_units
from surgest.analyses.sites.performance import MIN_CASES, elsewhere
from surgest.cohort.splits import Split, fixed_test, nested_share, nested_split, split_off
from surgest.experiments.audit_stamp import audit_stamp, write_audit
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.outcome import OutcomeModelKind
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.trials import case_scores
from surgest.outcomes.cross_validation.outer_loop import MIN_TRAINING_CASES
from surgest.outcomes.dataset.study_data import StudyData
from surgest.reports.scaling_report import scaling_report
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import trainable, training_table
from surgest.workspace.tables.study_data import main_studies, studied_cases

PERCENTS = (10, 25, 50, 75, 100)
OWN_PERCENTS = (0, 10, 25, 50, 100)
MIN_VIDEOS, MIN_OUTCOME_CASES = 8, 40


def run(workspace: Workspace) -> None:
    params, everyone = workspace.params, studied_cases(workspace)
    cases = everyone.loc[training_table(workspace).index]
    curves: dict[str, Any] = dict.fromkeys(params.recognisers, f"it needs {MIN_VIDEOS} annotated videos")
    sites: dict[str, Any] = {}
    if cases["operation"].nunique() >= MIN_VIDEOS:
        for name in trainable(workspace, params.recognisers):
            own = cases.loc[training_table(workspace, params.method(name)).index]
            curves[name] = _recogniser_curve(workspace, name, own)
            if own["site"].nunique() > 1 and name == params.recogniser:
                sites = {site: _site_curve(workspace, own, site) for site in sorted(own["site"].unique())}
    outcomes: dict[str, Any] = dict.fromkeys(params.outcomes, "it has no model")
    outcomes |= {data.name: _outcome_curve(workspace, data) for _, data, _ in main_studies(workspace)}
    facts = {
        "seeds": params.audit_scaling.seeds,
        "site_recogniser": params.recogniser,
        "simulated": bool(everyone["simulated"].any()),
        **audit_stamp(workspace, "scaling"),
    }
    write_audit(workspace, "scaling", scaling_report(curves, sites, outcomes, facts))


def _recogniser_curve(workspace: Workspace, name: str, cases: pd.DataFrame) -> dict[str, Any] | str:
    params = workspace.params
    tested = fixed_test(cases, params.audit_scaling.test_share, params.seed)
    test, pool = cases[tested & ~cases["model_labelled"]], cases[~tested]
    if len(test) < MIN_CASES:
        return f"its test set would have fewer than {MIN_CASES} videos"
    share = params.split.validation_share
    splits = [
        nested_split(pool, test.index, percent, share, seed) for percent, seed in product(PERCENTS, _seeds(workspace))
    ]
    sizes = [len({*split.train, *split.validation}) for split in splits]
    return _curve(workspace, name, splits, PERCENTS, sizes, test, pool)


def _site_curve(workspace: Workspace, cases: pd.DataFrame, site: str) -> dict[str, Any] | str:
    params, own, others = workspace.params, cases[cases["site"] == site], cases[elsewhere(cases, site)]
    tested = fixed_test(own, params.audit_scaling.test_share, params.seed)
    test, pool = own[tested & ~own["model_labelled"]], own[~tested]
    if len(test) < MIN_CASES or pool.empty or others.empty:
        return f"it needs {MIN_CASES} annotated videos to test on, more to add, and other surgeons' elsewhere"
    splits, sizes = [], []
    for percent, seed in product(OWN_PERCENTS, _seeds(workspace)):
        # Validation comes from elsewhere, so that every added case trains.
        split = split_off(seed, test.reset_index(), others.reset_index(), params.split, seed)
        added = pool.index[nested_share(pool, percent, seed)]
        splits.append(replace(split, train=(*split.train, *added)))
        sizes.append(len(added))
    curve = _curve(workspace, params.recogniser, splits, OWN_PERCENTS, sizes, test, pool)
    return curve | {"cases_elsewhere": len(others)}


def _curve(
    workspace: Workspace,
    name: str,
    splits: Sequence[Split],
    percents: Sequence[int],
    sizes: Sequence[int],
    test: pd.DataFrame,
    pool: pd.DataFrame,
) -> dict[str, Any]:
    """`splits` and `sizes` run through the seeds of one percent, then those of the next."""
    seed, shape = workspace.params.seed, (len(percents), -1)
    kind = RecogniserKind(workspace, name)
    runs = case_scores([(kind, split, split.number) for split in splits], f"Scaling, {name}")
    measures = {
        measure: mean_of_cases(np.reshape([run.loc[test.index, measure] for run in runs], (*shape, len(test))))
        for measure in ("auc", "accuracy", "f1_50")
    }
    counts, (_, groups) = np.reshape(sizes, shape).mean(axis=1), resampled_units(test)
    figures = {measure: points(each, groups, seed) for measure, each in measures.items()}
    targets = workspace.params.audit_scaling.target_accuracies
    needed = cases_needed(counts, measures["accuracy"], groups, targets, seed)
    # A new site's curve starts from none of its cases. The others ask what the second half of the cases brought.
    since = percents.index(0 if 0 in percents else 50)
    return _described(percents, counts, figures, test, pool) | {
        "needed": needed,
        "gain": gain(measures["accuracy"], since, groups, seed),
        "cross_validated": _cross_validated(workspace, name, test.index.union(pool.index)),
    }


def _cross_validated(workspace: Workspace, name: str, case_ids: pd.Index) -> float:
    """The accuracy that the other pages give for all these cases, of which a curve tests only some."""
    return float(pd.read_parquet(workspace.case_scores(name))["accuracy"].reindex(case_ids).mean())


def _outcome_curve(workspace: Workspace, data: StudyData) -> dict[str, Any] | str:
    params, cases = workspace.params, data.cases
    if len(cases) < MIN_OUTCOME_CASES:
        return f"it has {len(cases)} cases, and a curve needs {MIN_OUTCOME_CASES}"
    tested = fixed_test(cases, params.audit_scaling.test_share, params.seed)
    test, pool = data.subset(tested), data.subset(~tested)
    if test.kind.deciding_groups(test.values, np.arange(len(test.values))) < MIN_CASES or test.kind.obstacle(
        test.values
    ):
        return "too few of its test cases differ in outcome"
    seeds = _seeds(workspace)
    subsets = {
        percent: [pool.subset(nested_share(pool.cases, percent, seed)) for seed in seeds] for percent in PERCENTS
    }
    subsets = {
        percent: own for percent, own in subsets.items() if min(len(each.values) for each in own) >= MIN_TRAINING_CASES
    }
    kind, test_ids = OutcomeModelKind(workspace, "outcome_model").only(data.name), tuple(test.cases.index)
    folds = [
        Fold(kind, Split(seed, tuple(each.cases.index), (), test_ids), seed, OutcomeModelKind.predict)
        for own in subsets.values()
        for each, seed in zip(own, seeds, strict=True)
    ]
    predicted = np.array([each.evaluation[data.name] for each in run_folds(folds, f"Scaling, {data.name}")])
    ranking, values = data.kind.scoring.ranking, test.values

    def measure(rows: np.ndarray) -> np.ndarray:
        # One prediction for everyone ranks no one.
        figures = [
            ranking(values[rows], each[rows]) if np.ptp(each) else data.kind.headline.chance for each in predicted
        ]
        return np.reshape(figures, (len(subsets), -1))

    counts = np.array([np.mean([len(each.values) for each in own]) for own in subsets.values()])
    groups, since = resampled_units(test.cases)[1], max(0, len(subsets) - 3)
    figures = {data.kind.headline.name: points(measure, groups, params.seed)}
    described = _described(list(subsets), counts, figures, test.cases, pool.cases)
    return described | {"gain": gain(measure, since, groups, params.seed)}


def _described(
    percents: Sequence[int], counts: np.ndarray, figures: dict[Any, Any], test: pd.DataFrame, pool: pd.DataFrame
) -> dict[str, Any]:
    return {
        "points": [
            {"percent": percent, "cases": float(count), **{name: each[place] for name, each in figures.items()}}
            for place, (percent, count) in enumerate(zip(percents, counts, strict=True))
        ],
        "cases": len(test) + len(pool),
        "test_cases": len(test),
        "test_surgeons": test["cluster"].nunique(),
        "test_surgeons_train": bool(test["cluster"].isin(pool["cluster"]).any()),
        "unnamed_surgeons": bool((test["surgeon"] == "").any() or (pool["surgeon"] == "").any()),
        "resampled": resampled_units(test)[0],
    }


def _seeds(workspace: Workspace) -> range:
    return range(workspace.params.seed, workspace.params.seed + workspace.params.audit_scaling.seeds)
