"""How far the raters agree on timelines, beside each recogniser, and on skill."""

import pandas as pd

from surgest.analyses.recognition.agreement import Comparison, Ratings, TimelineAgreement
from surgest.cohort.corrections import GESTURES
from surgest.recognition.scores import agreement
from surgest.stats.bootstrap import bootstrap_means
from surgest.stats.estimate import Estimate
from surgest.stats.intraclass_correlation import SkillAgreement, rater_agreement
from surgest.stats.results import Absent, Result
from surgest.workspace.paths import Workspace
from surgest.workspace.study_data import studied_cases
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.records import load_rater_timelines, load_ratings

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
    # That of all the raters, by kind of timeline.
    timelines: dict[str, TimelineAgreement] | None = None
    simulated: bool | None = None
    # It is None unless params.yaml names several raters of skill.
    skill: SkillAgreement | Absent | None = None

    @property
    def second_rater(self) -> RaterScores | None:
        return self.scores[SECOND_RATER] if self.scores else None


def compare_raters(workspace: Workspace) -> RaterAgreement:
    """Return the agreement on the cases that have several raters, however few they are. It names no rater."""
    params, cases = workspace.params, studied_cases(workspace)
    ratings = load_ratings(workspace)
    skill = rater_agreement(ratings[ratings.index.isin(cases.index)])
    result = RaterAgreement(skill=skill if len(ratings.columns) > 1 else None)
    by_kind = {
        kind: of_studied
        for kind, by_case in load_rater_timelines(workspace).items()
        if (of_studied := {case_id: each for case_id, each in by_case.items() if case_id in cases.index})
    }
    if not by_kind:
        return result
    groups = cases["cluster"].astype(str).to_dict()
    timelines = {
        kind: Comparison(each, groups, params.rate_hz, params.seed).agreement() for kind, each in by_kind.items()
    }
    result = result.changed(timelines=timelines, simulated=bool(cases["simulated"].any()))
    if not (tables := _scored_against_first(workspace, by_kind.get(GESTURES, {}))):
        return result
    scores, clusters = pd.concat(tables).swaplevel(), cases["cluster"][list(tables)].to_numpy(str)
    by_rater = {name: bootstrap_means(scores.loc[name], clusters, params.seed) for name in scores.index.unique(0)}
    return result.changed(cases=len(tables), scores=by_rater)


def _scored_against_first(workspace: Workspace, ratings: Ratings) -> dict[str, pd.DataFrame]:
    """Return by case the scores of its second rater and of each recogniser. A consensus would flatter the rater."""
    params = workspace.params
    stored = {name: load_timelines(workspace.timelines(name)) for name in params.recognisers}
    predicted = {name: timelines for name, timelines in stored.items() if timelines}
    # Where some have a video, just those count: the rows must be of the same cases.
    filmed = [case_id for case_id in sorted(ratings) if any(case_id in timelines for timelines in predicted.values())]
    tables = {}
    for case_id in filmed or sorted(ratings):
        first, second, *_ = ratings[case_id].values()
        models = {name: timelines[case_id] for name, timelines in predicted.items() if filmed}
        tables[case_id] = agreement(first, second, models, params.taxonomy.gestures, params.rate_hz)
    return {case_id: table for case_id, table in tables.items() if len(table)}
