"""Score second raters against the first, and each recogniser on the same cases and time; and skill ratings."""

import pandas as pd

from surgest.analyses.sites.performance import MIN_CASES
from surgest.annotations.timeline_csv import timelines_from_table
from surgest.recognition.raters import agreement
from surgest.stats.bootstrap import means_with_intervals
from surgest.stats.intraclass_correlation import rater_agreement
from surgest.storage.files import write_json
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.predictions import load_timelines
from surgest.workspace.tables.records import load_ratings
from surgest.workspace.tables.study_data import studied_cases


def run(workspace: Workspace) -> None:
    params, cases = workspace.params, studied_cases(workspace).query("not model_labelled")
    labelled, originals, second = (
        timelines_from_table(pd.read_parquet(each))
        for each in (workspace.annotations, workspace.original_annotations, workspace.second_annotations)
    )
    # A file is taken as it was before any correction. A case with none was labelled from scratch on the review page.
    first = labelled | originals
    predicted = {name: own for name in params.recognisers if (own := load_timelines(workspace.timelines(name)))}
    rated = [case_id for case_id in cases.index if case_id in first and case_id in second]
    # Where some have a video, just those count: the rows must be of the same cases.
    filmed = [case_id for case_id in rated if any(case_id in own for own in predicted.values())]
    tables = {
        case_id: agreement(
            first[case_id],
            second[case_id],
            {name: own[case_id] for name, own in predicted.items() if filmed},
            params.taxonomy.gestures,
            params.rate_hz,
        )
        for case_id in filmed or rated
    }
    tables = {case_id: table for case_id, table in tables.items() if len(table)}
    figures = {}
    if tables:
        scores, clusters = pd.concat(tables).swaplevel(), cases["cluster"][list(tables)].to_numpy(str)
        by_judge = {
            name: means_with_intervals(scores.loc[name], clusters, params.seed) for name in scores.index.unique(0)
        }
        figures = {"cases": len(tables), "scores": by_judge, "simulated": bool(cases["simulated"].any())}
    ratings = load_ratings(workspace)
    skill = rater_agreement(ratings[ratings.index.isin(studied_cases(workspace).index)])
    of_skill = {"skill": skill} if len(ratings.columns) > 1 else {}
    write_json(workspace.rater_agreement, figures | of_skill)
    write_json(workspace.rater_metrics, (figures if len(tables) >= MIN_CASES else {"cases": len(tables)}) | of_skill)
