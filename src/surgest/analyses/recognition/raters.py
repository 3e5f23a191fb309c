"""How far second raters agree with the first, beside each recogniser; and how far raters agree on skill."""

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.recognition.scores import agreement
from surgest.stats.bootstrap import bootstrap_means
from surgest.stats.estimate import Estimate
from surgest.stats.intraclass_correlation import SkillAgreement, rater_agreement
from surgest.stats.results import Absent, Result
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studied_cases
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.records import load_ratings

SECOND_RATER = "second_rater"


class RaterScores(Result):
    """Agreement with the first rater, as means over cases."""

    accuracy: Estimate
    edit: Estimate
    f1_10: Estimate
    f1_25: Estimate
    f1_50: Estimate
    kappa: Estimate


class RaterAgreement(Result):
    """The content of raters.json."""

    cases: int = 0
    # Those of the second rater, and of each recogniser on the same cases and time.
    scores: dict[str, RaterScores] | None = None
    simulated: bool | None = None
    # It is None unless params.yaml names several raters of skill.
    skill: SkillAgreement | Absent | None = None

    @property
    def second_rater(self) -> RaterScores | None:
        return self.scores[SECOND_RATER] if self.scores else None


def compare_raters(workspace: Workspace) -> RaterAgreement:
    """Return the agreement on the cases that have a second rater, however few they are."""
    params, cases = workspace.params, studied_cases(workspace).query("not model_labelled")
    labelled, originals, second = (
        timelines_from_table(pd.read_parquet(path))
        for path in (workspace.annotations, workspace.original_annotations, workspace.second_annotations)
    )
    # A file is taken as it was before any correction. A case with none was labelled from scratch on the review page.
    first = labelled | originals
    stored = {name: load_timelines(workspace.timelines(name)) for name in params.recognisers}
    predicted = {name: timelines for name, timelines in stored.items() if timelines}
    rated = [case_id for case_id in cases.index if case_id in first and case_id in second]
    # Where some have a video, just those count: the rows must be of the same cases.
    filmed = [case_id for case_id in rated if any(case_id in timelines for timelines in predicted.values())]
    tables = {
        case_id: agreement(
            first[case_id],
            second[case_id],
            {name: timelines[case_id] for name, timelines in predicted.items() if filmed},
            params.taxonomy.gestures,
            params.rate_hz,
        )
        for case_id in filmed or rated
    }
    tables = {case_id: table for case_id, table in tables.items() if len(table)}
    ratings = load_ratings(workspace)
    skill = rater_agreement(ratings[ratings.index.isin(studied_cases(workspace).index)])
    result = RaterAgreement(skill=skill if len(ratings.columns) > 1 else None)
    if not tables:
        return result
    scores, clusters = pd.concat(tables).swaplevel(), cases["cluster"][list(tables)].to_numpy(str)
    by_rater = {name: bootstrap_means(scores.loc[name], clusters, params.seed) for name in scores.index.unique(0)}
    return result.changed(cases=len(tables), scores=by_rater, simulated=bool(cases["simulated"].any()))
