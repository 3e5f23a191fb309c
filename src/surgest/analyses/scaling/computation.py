"""Training on growing shares of the cases, and on more and more of a new site's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from surgest.analyses.scaling.curves import cases_needed, gain, mean_of_cases, means_by_size
from surgest.analyses.scaling.result import (
    CurveGain,
    CurvePoint,
    Curves,
    LearningCurve,
    Mean,
    NoCurves,
    ScalingAudit,
    drawn,
)
from surgest.analyses.scaling.settings import ScalingAuditSettings
from surgest.cohort.splits import Split, fixed_test, nested_share, nested_split, split_off
from surgest.disclosure.small_cells import MIN_SCORED_CASES
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.outcome import OutcomeModelKind
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.trials import case_scores, elsewhere, resampled_units
from surgest.outcomes.cross_validation.outer_loop import MIN_TRAINING_CASES
from surgest.outcomes.dataset.study_data import StudyData
from surgest.stats.results import Skipped
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import main_studies, studied_cases
from surgest.workspace.tables.labels import trainable, training_table

PERCENTS = (10, 25, 50, 75, 100)
OWN_PERCENTS = (0, 10, 25, 50, 100)
MIN_VIDEOS, MIN_OUTCOME_CASES = 8, 40


def audit_scaling(workspace: Workspace) -> ScalingAudit:
    params, everyone = workspace.params, studied_cases(workspace)
    too_few = Skipped(reason=f"it needs {MIN_VIDEOS} annotated videos")
    recognisers: dict[str, LearningCurve | Skipped] = dict.fromkeys(params.recognisers, too_few)
    sites: dict[str, LearningCurve | Skipped] = {}
    if everyone["operation"][training_table(workspace).index].nunique() >= MIN_VIDEOS:
        for name in trainable(workspace, params.recognisers):
            cases = everyone.loc[training_table(workspace, params.method(name)).index]
            recognisers[name] = _recogniser_curve(workspace, name, cases)
            if cases["site"].nunique() > 1 and name == params.recogniser:
                sites = {site: _site_curve(workspace, cases, site) for site in sorted(cases["site"].unique())}
    # Sites are sorted by a figure, since the order of their names would show in a de-identified copy.
    first_aucs = {site: curve.by_percent()["0"] for site, curve in drawn(sites).items()}
    sites = {site: sites[site] for site in sorted(sites, key=lambda site: -first_aucs.get(site, 0))}
    outcomes: dict[str, LearningCurve | Skipped] = dict.fromkeys(params.outcomes, Skipped(reason="it has no model"))
    outcomes |= {data.name: _outcome_curve(workspace, data) for _, data, _ in main_studies(workspace)}
    audit = ScalingAudit(
        recognisers={name: curve.by_percent() for name, curve in drawn(recognisers).items()},
        titles={name: workspace.titles[name] for name in outcomes},
        outcome_model={name: curve.by_percent() for name, curve in drawn(outcomes).items()},
        curves=Curves(recognisers=recognisers, sites=sites, outcomes=outcomes),
        seeds=_settings(workspace).seeds,
        site_recogniser=params.recogniser,
        simulated=bool(everyone["simulated"].any()),
    )
    return (
        audit
        if any(map(drawn, (recognisers, sites, outcomes)))
        else NoCurves(reason="no model has enough cases", **dict(audit))
    )


def _recogniser_curve(workspace: Workspace, name: str, cases: pd.DataFrame) -> LearningCurve | Skipped:
    params = workspace.params
    tested = fixed_test(cases, _settings(workspace).test_share, params.seed)
    test, pool = cases[tested & ~cases["model_labelled"]], cases[~tested]
    if len(test) < MIN_SCORED_CASES:
        return Skipped(reason=f"its test set would have fewer than {MIN_SCORED_CASES} videos")
    share = params.split.validation_share
    splits = [
        nested_split(pool, test.index, percent, share, seed) for percent, seed in product(PERCENTS, _seeds(workspace))
    ]
    sizes = [len({*split.train, *split.validation}) for split in splits]
    return _curve(workspace, name, splits, PERCENTS, sizes, test, pool)


def _site_curve(workspace: Workspace, cases: pd.DataFrame, site: str) -> LearningCurve | Skipped:
    params, here, others = workspace.params, cases[cases["site"] == site], cases[elsewhere(cases, site)]
    tested = fixed_test(here, _settings(workspace).test_share, params.seed)
    test, pool = here[tested & ~here["model_labelled"]], here[~tested]
    if len(test) < MIN_SCORED_CASES or pool.empty or others.empty:
        return Skipped(
            reason=f"it needs {MIN_SCORED_CASES} annotated videos to test on, more to add, and other surgeons' "
            "elsewhere"
        )
    splits, sizes = [], []
    for percent, seed in product(OWN_PERCENTS, _seeds(workspace)):
        # Validation comes from elsewhere, so that every added case trains.
        split = split_off(seed, test.reset_index(), others.reset_index(), params.split, seed)
        added = pool.index[nested_share(pool, percent, seed)]
        splits.append(replace(split, train=(*split.train, *added)))
        sizes.append(len(added))
    curve = _curve(workspace, params.recogniser, splits, OWN_PERCENTS, sizes, test, pool)
    return curve.changed(cases_elsewhere=len(others))


def _curve(
    workspace: Workspace,
    name: str,
    splits: Sequence[Split],
    percents: Sequence[int],
    sizes: Sequence[int],
    test: pd.DataFrame,
    pool: pd.DataFrame,
) -> LearningCurve:
    """Return a recogniser's curve. `splits` and `sizes` run through one percent's seeds, and then the next's."""
    seed, shape = workspace.params.seed, (len(percents), -1)
    kind = RecogniserKind(workspace, name)
    runs = case_scores([(kind, split, split.number) for split in splits], f"Scaling, {name}")
    measures = {
        measure: mean_of_cases(np.reshape([run.loc[test.index, measure] for run in runs], (*shape, len(test))))
        for measure in ("auc", "accuracy", "f1_50")
    }
    counts, (_, groups) = np.reshape(sizes, shape).mean(axis=1), resampled_units(test)
    figures = {title: means_by_size(measure, groups, seed) for title, measure in measures.items()}
    targets = _settings(workspace).target_accuracies
    needed = cases_needed(counts, measures["accuracy"], groups, targets, seed, len(test) + len(pool))
    # A new site's curve starts from none of its cases. The others ask what the second half of the cases brought.
    since = percents.index(0 if 0 in percents else 50)
    curve = _described(percents, counts, figures, gain(measures["accuracy"], since, groups, seed), test, pool)
    accuracies = pd.read_parquet(workspace.case_scores(name))["accuracy"].reindex(test.index.union(pool.index))
    return curve.changed(needed=needed, cross_validated=accuracies.mean())


def _outcome_curve(workspace: Workspace, data: StudyData) -> LearningCurve | Skipped:
    params, cases = workspace.params, data.cases
    if len(cases) < MIN_OUTCOME_CASES:
        return Skipped(reason=f"it has {len(cases)} cases, and a curve needs {MIN_OUTCOME_CASES}")
    tested = fixed_test(cases, _settings(workspace).test_share, params.seed)
    test, pool = data.subset(tested), data.subset(~tested)
    if test.kind.deciding_groups(test.values, np.arange(len(test.values))) < MIN_SCORED_CASES or test.kind.obstacle(
        test.values
    ):
        return Skipped(reason="too few of its test cases differ in outcome")
    seeds = _seeds(workspace)
    subsets = {
        percent: [pool.subset(nested_share(pool.cases, percent, seed)) for seed in seeds] for percent in PERCENTS
    }
    subsets = {
        percent: draws
        for percent, draws in subsets.items()
        if min(len(draw.values) for draw in draws) >= MIN_TRAINING_CASES
    }
    kind, test_ids = OutcomeModelKind(workspace, "outcome_model").only(data.name), tuple(test.cases.index)
    folds = [
        Fold(kind, Split(seed, tuple(draw.cases.index), (), test_ids), seed, OutcomeModelKind.predict)
        for draws in subsets.values()
        for draw, seed in zip(draws, seeds, strict=True)
    ]
    predicted = np.array([result.evaluation[data.name] for result in run_folds(folds, f"Scaling, {data.name}")])
    ranking, values = data.kind.scoring.ranking, test.values

    def measure(rows: np.ndarray) -> np.ndarray:
        # One prediction for everyone ranks no one.
        figures = [
            ranking(values[rows], scores[rows]) if np.ptp(scores) else data.kind.headline.chance for scores in predicted
        ]
        return np.reshape(figures, (len(subsets), -1))

    counts = np.array([np.mean([len(draw.values) for draw in draws]) for draws in subsets.values()])
    groups, since = resampled_units(test.cases)[1], max(0, len(subsets) - 3)
    figures = {data.kind.headline.name: means_by_size(measure, groups, params.seed)}
    return _described(list(subsets), counts, figures, gain(measure, since, groups, params.seed), test.cases, pool.cases)


def _described(
    percents: Sequence[int],
    counts: np.ndarray,
    means: Mapping[str, list[Mean]],
    change: CurveGain,
    test: pd.DataFrame,
    pool: pd.DataFrame,
) -> LearningCurve:
    """Return a curve. `means` has a list for each measure, with an entry for each percent."""
    return LearningCurve(
        points=[
            CurvePoint(percent=percent, cases=count, means={name: by_size[place] for name, by_size in means.items()})
            for place, (percent, count) in enumerate(zip(percents, counts, strict=True))
        ],
        cases=len(test) + len(pool),
        test_cases=len(test),
        test_surgeons=test["cluster"].nunique(),
        test_surgeons_train=bool(test["cluster"].isin(pool["cluster"]).any()),
        unnamed_surgeons=bool((test["surgeon"] == "").any() or (pool["surgeon"] == "").any()),
        resampled=resampled_units(test)[0],
        gain=change,
    )


def _settings(workspace: Workspace) -> ScalingAuditSettings:
    return workspace.params.of_analysis(ScalingAuditSettings)


def _seeds(workspace: Workspace) -> range:
    return range(workspace.params.seed, workspace.params.seed + _settings(workspace).seeds)
